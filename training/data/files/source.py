"""What every kind of file is read into."""

from collections.abc import Generator, Mapping
from typing import Any, NamedTuple

import pyarrow as pa

from scarf_core.arrays import Ints
from scarf_core.errors import DataError
from scarf_core.schema import Feature
from training.data.limits import MAX_COLUMNS


class Layout(NamedTuple):
    """What the user says of a file. `legacy` is the encoding to try besides Unicode's.

    `inputs` are those of the version that is to read it, if one is.
    """

    sheet: str | None = None
    encoding: str | None = None
    no_header: bool = False
    legacy: str = "cp1252"
    missing_words: tuple[str, ...] = ()
    inputs: tuple[Feature, ...] = ()
    keeps_times: bool = False  # otherwise a stored timestamp is read as its day

    @classmethod
    def of(cls, flags: Mapping[str, Any]) -> "Layout":
        return cls(flags.get("sheet"), flags.get("encoding"), bool(flags.get("no_header")))


class CellBatch(NamedTuple):
    """Some rows, by column. A row in `problems` could not be split, and its cells are empty."""

    columns: list[pa.Array]
    lines: Ints
    problems: dict[int, str]


class Source(NamedTuple):
    """An open table. `warnings` grows as it is read. `categories` are columns stored as such.

    Unless `has_header`, the names may be a loan's values, and no message may show them.
    """

    names: list[str]
    batches: Generator[CellBatch, None, None]
    warnings: list[str]
    unit: str = "row"
    separator: str | None = None
    categories: frozenset[str] = frozenset()
    sheet: str | None = None
    encoding: str | None = None
    has_header: bool = True

    def cells(self, batch: CellBatch, name: str | None) -> pa.Array:
        """A column of the batch, or empty cells for one that the file lacks."""
        if name is None:
            return pa.nulls(len(batch.lines), pa.large_string())
        return batch.columns[self.names.index(name)]


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise DataError(f"The table has {width:,} columns, and the limit is {MAX_COLUMNS:,}.")


def batch_rows(width: int) -> int:
    return min(20_000, 500_000 // max(width, 1))
