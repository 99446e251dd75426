"""Decisions by the value of a protected column, grouped as in the validation report."""

from collections import Counter
from contextlib import suppress
from decimal import ROUND_FLOOR, Context
from functools import lru_cache
from typing import Any

import numpy as np

from app.loans.versions import DecidingVersion
from app.portfolio.months import AxisMonth
from scarf_core.arrays import Ints
from scarf_core.errors import FeatureError
from scarf_core.metrics.diagnostics import FEWEST_ROWS
from scarf_core.metrics.fairness import LONGEST_LABEL, POOLED, compare_counts, shown_groups
from scarf_core.schema import Feature
from scarf_core.spelling import MISSING_WORDS, text_key

MOST_VALUES = 1000  # of a column, past which numbers are rounded and new words are pooled
NUMERIC_SHARE = 0.9
_NUMBER, _COARSE = Feature("", "number"), Context(prec=3, rounding=ROUND_FLOOR)

Value = str | float


@lru_cache(maxsize=256)
def protected_in(version: DecidingVersion) -> list[str]:
    """A derived one is in no stored application."""
    schema = version.schema
    return [name for name in schema.protected if name not in schema.formulas] if schema else []


class SentValues:
    """Numbers the values of one column as they are met."""

    def __init__(self) -> None:
        self._places: dict[Value, int] = {}

    def __len__(self) -> int:
        return len(self._places)

    def place(self, sent: object) -> int:
        value = _read(sent) if isinstance(sent, str | int | float) else ""
        if len(self._places) >= MOST_VALUES and value != "" and value not in self._places:
            value = POOLED if isinstance(value, str) else _coarse(value)
        return self._places.setdefault(value, len(self._places))

    def as_column(self, places: Ints, rows: Ints) -> Any:
        """The values at these places, each of which stands for so many rows, as numbers or text."""
        sent = list(self._places)
        numbers = np.array([np.nan if isinstance(value, str) else value for value in sent])
        given = np.array([value != "" for value in sent])[places]
        if rows[~np.isnan(numbers[places])].sum() < NUMERIC_SHARE * rows[given].sum():
            return np.array([POOLED if v == POOLED else text_key(v) for v in sent], object)[places]
        if len(sent) >= MOST_VALUES:
            numbers = np.array([_coarse(number) for number in numbers.tolist()])
        return numbers[places]


class GroupCounts:
    def __init__(self) -> None:
        self._counts, self._values = Counter[tuple[int, int, str]](), SentValues()

    def add(self, sent: object, month: int, action: str) -> None:
        self._counts[self._values.place(sent), month, action] += 1

    def compare(self, column: str, periods: list[AxisMonth], binary: bool) -> dict[str, Any]:
        """As `compare_counts`, and each group's `by_month`: its approval rate, unless too few."""
        sent, months, actions = zip(*self._counts, strict=True)
        rows = np.array(list(self._counts.values()))
        approved, referred = (rows * (np.array(actions) == name) for name in ("approve", "refer"))
        values = self._values.as_column(np.array(sent), rows)
        found = compare_counts(column, values, rows, approved if binary else None, referred)
        places = np.searchsorted([period.month for period in periods], months)
        members = shown_groups(column, values, rows)[1]
        for group, (_, inside) in zip(found["groups"], members, strict=True):
            sizes, events = (
                np.bincount(places[inside], part[inside], len(periods)) for part in (rows, approved)
            )
            group["by_month"] = events / np.where(sizes >= FEWEST_ROWS, sizes, np.nan)
        return found


@lru_cache(maxsize=4096, typed=True)
def _read(sent: Value) -> Value:
    """A number however it is written, or text as categories are compared, or "" for a gap."""
    text = text_key(sent)
    if not (text.startswith("0") and text[1:2].isdigit()):  # a padded code is no number
        with suppress(FeatureError):
            return _NUMBER.code(text)
    return "" if text in MISSING_WORDS else text[:LONGEST_LABEL]


def _coarse(number: float) -> float:
    """Rounded down, so that it stays on its side of a band's edge."""
    return float(_COARSE.create_decimal(repr(number)))
