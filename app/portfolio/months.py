"""Calendar months in UTC, as numbers that count from year 0."""

from collections.abc import Iterable
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

from scarf_core.arrays import Ints
from scarf_core.drift import arrears

JANUARY_1970 = 12 * 1970
LONGEST_GAP = 6  # a longer run of empty months takes one place on the page
_NAMES = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


class AxisMonth(NamedTuple):
    """One place on the page's axis: a month, or a long gap that starts with it."""

    month: int
    label: str


@lru_cache(maxsize=1024)
def month_of(days_since_1970: int) -> int:
    day = date(1970, 1, 1) + timedelta(days_since_1970)
    return 12 * day.year + day.month - 1


def months_of(days_since_1970: Ints) -> Ints:
    return arrears.month_of(days_since_1970) + JANUARY_1970


def iso_day(days_since_1970: int) -> str:
    return (date(1970, 1, 1) + timedelta(days_since_1970)).isoformat()


def iso_month(month: int) -> str:
    return f"{month // 12}-{month % 12 + 1:02}"


def label(first: int, last: int | None = None) -> str:
    name = f"{_NAMES[first % 12]} {first // 12}"
    return name if last in (None, first) else f"{name} to {label(last or first)}"


def periods(busy: Iterable[int]) -> list[AxisMonth]:
    found: list[AxisMonth] = []
    for month in sorted(busy):
        gap = range(found[-1].month + 1 if found else month, month)
        if len(gap) > LONGEST_GAP:
            found.append(AxisMonth(gap[0], label(gap[0], gap[-1])))
        else:
            found += [AxisMonth(empty, label(empty)) for empty in gap]
        found.append(AxisMonth(month, label(month)))
    return found
