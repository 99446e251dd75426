"""A column read as numbers, and the decimal mark that settles cells such as 1,234."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from scarf_core.arrays import Bools, Floats
from scarf_core.schema import DecimalMark
from scarf_core.spelling import MISSING_WORDS, TRUTHS, text_key
from training.data.cells.column import Column
from training.data.cells.number_text import parse_number

_PLAIN = r"-?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
_POINT_OR_THOUSANDS = r"-?[1-9][0-9]{0,2}\.[0-9]{3}"
AMBIGUITY = (
    "a number whose point or comma could mark either decimals or thousands. "
    "Say which is the decimal mark with --decimal . or --decimal ,"
)
OTHER_MARK = (
    "a number that the given decimal mark would read a thousand times too high or too low, "
    "since the column's other cells have the other mark. Correct or remove the setting decimal."
)


@dataclass
class NumberCells:
    """Each distinct cell's value under either decimal mark: NaN if it is not a number.

    `unit` is the word that follows every number but 0, and `with_unit` the cells that have a word.
    Where only some have one, they are not read, since it may multiply them.
    """

    by_point: Floats
    by_comma: Floats
    missing: Bools
    with_unit: Bools
    with_percent: Bools
    markers: set[str] = field(default_factory=set)
    symbols: dict[str, list[int]] = field(default_factory=dict)  # the cells that have each
    marks: Counter[DecimalMark] = field(default_factory=Counter)
    unit: str = ""

    @property
    def readable(self) -> Bools:
        return np.asarray(np.isfinite(self.by_point))

    @property
    def unreadable(self) -> Bools:
        return ~self.readable & ~self.missing

    @property
    def ambiguous(self) -> Bools:
        return np.asarray(self.readable & (self.by_point != self.by_comma))

    def values(self, mark: str | None) -> Floats:
        return np.where(self.readable, self.by_comma if mark == "," else self.by_point, np.nan)

    def contradict(self, mark: DecimalMark) -> bool:
        """Whether some cells depend on the mark, and most of those that show one show the other."""
        return bool(self.ambiguous.any()) and 2 * self.marks[mark] < self.marks.total()

    def with_truths(self, column: Column) -> "NumberCells":
        """With 1 for each spelling of true, and 0 for each of false."""
        truths = np.array([TRUTHS.get(key, np.nan) for key in column.keys], float)
        by_point, by_comma = (np.fmax(values, truths) for values in (self.by_point, self.by_comma))
        return replace(self, by_point=by_point, by_comma=by_comma)


def read_numbers(
    column: Column, markers: Collection[str] = (), unit: str | None = None
) -> NumberCells:
    """`unit` is the word that followed these numbers in training, or "". No other is read."""
    if not column.is_text:
        stored = column.distinct.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return NumberCells(stored, stored, np.isnan(stored), *np.zeros((2, len(stored)), bool))
    plain = column.matches(_PLAIN) & ~column.matches(_POINT_OR_THOUSANDS)
    values = np.full(len(plain), np.nan)
    values[plain] = column.distinct.filter(pa.array(plain)).cast(pa.float64()).to_numpy()
    cells = NumberCells(values, values.copy(), *np.zeros((3, len(plain)), dtype=bool))
    cells.marks["."] = int((plain & column.matches(r".*\..*")).sum())
    _read_written(column, np.flatnonzero(~plain).tolist(), cells, {*MISSING_WORDS, *markers}, unit)
    return cells


def _read_written(
    column: Column,
    places: list[int],
    cells: NumberCells,
    markers: Collection[str],
    known: str | None,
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
            cells.symbols.setdefault(symbol, []).append(place)
            cells.with_percent[place] = symbol == "%"
        if unit:
            units.setdefault(unit.removesuffix("s") or unit, []).append(place)
            cells.with_unit[place] = True
    has_bare = (cells.readable & ~cells.with_unit & (cells.by_point != 0)).any()
    for unit, followed in units.items():
        is_usual = 2 * column.counts[followed].sum() > column.counts[cells.readable].sum()
        if unit == known or (known is None and len(units) == 1 and is_usual and not has_bare):
            cells.unit = unit
        else:
            cells.by_point[followed] = np.nan


class DecimalEvidence:
    """Which decimal mark a table's unambiguous cells show, column by column and as a whole.

    `trained` has the marks of a version's training table. They hold until a column shows another.
    """

    def __init__(
        self,
        given: DecimalMark | None,
        separator: str | None,
        trained: Mapping[str, DecimalMark | None] | None = None,
    ) -> None:
        self._given, self._separator, self._trained = given, separator, trained or {}
        self._columns: dict[str, Counter[DecimalMark]] = {}
        self._table: Counter[DecimalMark] = Counter()

    def add(self, name: str, cells: NumberCells) -> None:
        self._columns.setdefault(name, Counter()).update(cells.marks)
        self._table.update(cells.marks)
        if (trained := self._trained.get(name)) and _prevailing(cells.marks) not in (trained, None):
            self._trained = {}

    def mark(self, name: str, cells: NumberCells) -> DecimalMark | None:
        """The mark to read a column with, or None if it has cells that only the user can settle."""
        if self._given or not cells.ambiguous.any():
            return self._given or "."
        return self._trained.get(name) or self.shown(name, cells)

    def shown(self, name: str, cells: NumberCells) -> DecimalMark | None:
        """The mark that this file by itself suggests."""
        if self._columns[name].total():
            return _prevailing(self._columns[name])
        if mark := _prevailing(self._table):
            return mark
        if self._separator == "," or cells.symbols.keys() & {"$", "£"}:
            return "."
        # 1.234 is a plain number unless something suggests a continental export.
        continental = self._separator == ";" or self._table[","] or cells.symbols.keys() - {"%"}
        return "." if not continental and _has_decimal_points(cells) else None

    def contradicts(self, name: str, mark: DecimalMark) -> bool:
        """Whether the column, or failing that the table, mostly has the other mark."""
        marks = self._columns[name] if self._columns[name].total() else self._table
        return 2 * marks[mark] < marks.total()

    def to_remember(self, name: str, cells: NumberCells) -> DecimalMark | None:
        """The mark to store. Whole numbers inherit only a comma, since any table has points."""
        if cells.ambiguous.any():
            return self.mark(name, cells)
        whole: DecimalMark | None = (
            "," if (self._given or _prevailing(self._table)) == "," else None
        )
        return _prevailing(cells.marks) or whole


def _prevailing(marks: Counter[DecimalMark]) -> DecimalMark | None:
    return next((mark for mark, count in (+marks).items() if count >= 0.9 * marks.total()), None)


def _has_decimal_points(cells: NumberCells) -> bool:
    """Whether 12.500 means 12.5. Not beside 950, since no format pads only some numbers."""
    by_point, by_comma = cells.by_point[cells.ambiguous], cells.by_comma[cells.ambiguous]
    has_hundreds = (abs(cells.by_point[cells.readable & ~cells.ambiguous]) >= 100).any()
    is_padded = (by_comma % 10 == 0).any()
    return bool((abs(by_point) < abs(by_comma)).all() and not (has_hundreds and is_padded))
