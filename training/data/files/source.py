"""What every kind of file is read into."""

from collections.abc import Generator
from dataclasses import dataclass, field

import pyarrow as pa

from scarf_core.errors import DataError
from training.data.limits import MAX_COLUMNS
from training.data.loan_table import Ints


@dataclass(frozen=True)
class Batch:
    """Some rows, by column. A row in `problems` could not be split, and its cells are empty."""

    columns: list[pa.Array]
    lines: Ints
    problems: dict[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Source:
    """An open table. `warnings` grows as `batches` is read."""

    names: list[str]
    batches: Generator[Batch, None, None]
    unit: str = "row"
    separator: str | None = None
    warnings: list[str] = field(default_factory=list)


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise DataError(
            f"The table has {width:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Export only the columns that the model needs."
        )


def batch_rows(width: int) -> int:
    return min(20_000, 500_000 // max(width, 1))
