"""A column read as numbers, and the decimal mark that settles cells such as 1,234."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from scarf_core.schema import text_key
from training.data.cells.column import Column
from training.data.cells.number_text import MISSING_WORDS, parse_number
from training.data.loan_table import Floats, Mask

_PLAIN = r"-?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
_POINT_OR_THOUSANDS = r"-?[1-9][0-9]{0,2}\.[0-9]{3}"
AMBIGUITY = (
    "a number whose point or comma could mark either decimals or thousands. "
    "Say which is the decimal mark with --decimal . or --decimal ,"
)


@dataclass
class NumberCells:
    """Each distinct cell's value under either decimal mark: NaN if it is not a number.

    `unit` is the word that follows most of the numbers, if there is one.
    """

    by_point: Floats
    by_comma: Floats
    missing: Mask
    markers: set[str] = field(default_factory=set)
    symbols: set[str] = field(default_factory=set)
    marks: Counter[str] = field(default_factory=Counter)
    unit: str = ""

    @property
    def readable(self) -> Mask:
        return np.asarray(np.isfinite(self.by_point))

    @property
    def unreadable(self) -> Mask:
        return ~self.readable & ~self.missing

    @property
    def ambiguous(self) -> Mask:
        return np.asarray(self.readable & (self.by_point != self.by_comma))

    def values(self, mark: str | None) -> Floats:
        return np.where(self.readable, self.by_comma if mark == "," else self.by_point, np.nan)


def read_numbers(column: Column, markers: Collection[str] = ()) -> NumberCells:
    if not column.is_text:
        stored = column.distinct.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return NumberCells(stored, stored, np.isnan(stored))
    plain = column.matches(_PLAIN) & ~column.matches(_POINT_OR_THOUSANDS)
    values = np.full(len(plain), np.nan)
    values[plain] = column.distinct.filter(pa.array(plain)).cast(pa.float64()).to_numpy()
    cells = NumberCells(values, values.copy(), np.zeros(len(plain), dtype=bool))
    cells.marks["."] = int((plain & column.matches(r".*\..*")).sum())
    _read_written(column, np.flatnonzero(~plain).tolist(), cells, {*MISSING_WORDS, *markers})
    return cells


def _read_written(
    column: Column, places: list[int], cells: NumberCells, markers: Collection[str]
) -> None:
    units: dict[str, list[int]] = {}
    texts = column.distinct.take(pa.array(places, pa.int64())).to_pylist()
    for place, text in zip(places, texts, strict=True):
        number = parse_number(text)
        if number is None:
            key = text_key(text)
            cells.missing[place] = not key or key in markers
            if key in markers:
                cells.markers.add(key)
            continue
        by_point, by_comma, symbol, unit = number
        if by_point is None or by_comma is None:
            cells.marks["," if by_point is None else "."] += 1
        cells.by_point[place] = by_comma if by_point is None else by_point
        cells.by_comma[place] = by_point if by_comma is None else by_comma
        if symbol:
            cells.symbols.add(symbol)
        if unit:
            units.setdefault(unit.removesuffix("s") or unit, []).append(place)
    numbers = column.counts[cells.readable].sum()
    for unit, followed in units.items():
        if 2 * column.counts[followed].sum() > numbers:
            cells.unit = unit
        else:
            cells.by_point[followed] = np.nan


class DecimalEvidence:
    """Which decimal mark a table's unambiguous cells show, column by column and as a whole."""

    def __init__(self, given: str | None, separator: str | None) -> None:
        self._given, self._separator = given, separator
        self._columns: dict[str, Counter[str]] = {}
        self._table: Counter[str] = Counter()

    def add(self, name: str, cells: NumberCells) -> None:
        self._columns.setdefault(name, Counter()).update(cells.marks)
        self._table.update(cells.marks)

    def mark(self, name: str, cells: NumberCells) -> str | None:
        """The mark to read a column with, or None if it has cells that only the user can settle."""
        if self._given or not cells.ambiguous.any():
            return self._given or "."
        for marks in (self._columns[name], self._table):
            if marks.total():
                mark, count = marks.most_common(1)[0]
                if count >= 0.9 * marks.total():
                    return mark
                if marks is not self._table:
                    return None
        if self._separator == "," or cells.symbols & {"$", "£"}:
            return "."
        # 1.234 is a plain number unless something suggests a continental export.
        continental = self._separator == ";" or self._table[","] or cells.symbols - {"%"}
        return "." if not continental and _has_decimal_points(cells) else None


def _has_decimal_points(cells: NumberCells) -> bool:
    """Not if the marks are commas, nor for 950 beside 12.500: no format pads only some decimals."""
    by_point, by_comma = cells.by_point[cells.ambiguous], cells.by_comma[cells.ambiguous]
    has_hundreds = (abs(cells.by_point[cells.readable & ~cells.ambiguous]) >= 100).any()
    is_padded = (by_comma % 10 == 0).any()
    return bool((abs(by_point) < abs(by_comma)).all() and not (has_hundreds and is_padded))
