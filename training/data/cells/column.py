"""A column held as its distinct cells, so that each is parsed once however often it occurs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scarf_core.arrays import Bools, Ints
from scarf_core.spelling import text_key


@dataclass(frozen=True)
class Places:
    """Where each row stands in its file, for messages."""

    lines: Ints
    unit: str = "line"

    def describe(self, rows: Bools) -> str:
        lines = self.lines[rows]
        shown = ", ".join(map(str, lines[:5]))
        more = f" and {len(lines) - 5:,} more" if len(lines) > 5 else ""
        return f"{self.unit}{'s' if len(lines) > 1 else ''} {shown}{more}"


@dataclass(frozen=True)
class Column:
    """Row `i` holds `distinct[index[i]]`. The cells are text, or numbers stored as such."""

    name: str
    distinct: pa.Array
    index: NDArray[np.int32]

    @classmethod
    def of(cls, name: str, cells: pa.Array) -> "Column":
        if pa.types.is_large_string(cells.type):
            cells = pc.utf8_trim(cells.fill_null(""), " \t\r\n\xa0")
        encoded = cells.dictionary_encode(null_encoding="encode")
        return cls(name, encoded.dictionary, encoded.indices.to_numpy())

    @classmethod
    def joined(cls, parts: Sequence["Column"]) -> "Column":
        cells = [part.distinct for part in parts]
        if len({some.type for some in cells}) > 1:  # pandas reads whole numbers with gaps as floats
            cells = [some.cast(pa.float64()) for some in cells]
        whole = cls.of(parts[0].name, pa.concat_arrays(cells))
        starts = np.cumsum([0, *(len(part.distinct) for part in parts[:-1])])
        index = [whole.index[start:][part.index] for start, part in zip(starts, parts, strict=True)]
        return cls(whole.name, whole.distinct, np.concatenate(index))

    def where(self, rows: Bools) -> "Column":
        if rows.all():
            return self
        index = self.index[rows]
        used = np.bincount(index, minlength=len(self.distinct)) > 0
        renumbered = np.cumsum(used, dtype=np.int32) - 1
        return Column(self.name, self.distinct.filter(pa.array(used)), renumbered[index])

    @property
    def is_text(self) -> bool:
        return bool(pa.types.is_large_string(self.distinct.type))

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.index, minlength=len(self.distinct))

    @cached_property
    def texts(self) -> list[str]:
        cells = self.distinct.to_pylist()
        return ["" if cell is None else str(cell).strip() for cell in cells]

    @cached_property
    def keys(self) -> list[str]:
        return [text_key(text) for text in self.texts]

    def matches(self, pattern: str) -> Bools:
        """Which distinct cells of a text column match a pattern from end to end."""
        found = pc.match_substring_regex(self.distinct, f"^(?:{pattern})$")
        return np.array(found.to_numpy(zero_copy_only=False), dtype=bool)
