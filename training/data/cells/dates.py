"""A column read as days since 1970. Times of day and time zones are left out."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import numpy as np

from training.data.cells.column import Column
from training.data.loan_table import Floats

_EPOCH = date(1970, 1, 1).toordinal()
_SPREADSHEET_EPOCH = 25_569
_MONTHS = "january february march april may june july august september october november december"
_TIME = re.compile(r"[t ,:]+\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|[+-]\d\d(:?\d\d)?)?$")
_YEAR_FIRST = re.compile(r"(\d{4})(?:([-/.])(\d\d?)\2(\d\d?)|[-/](\d\d?))")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)")
_MONTH_AND_YEAR = re.compile(r"(\d\d?)[-/](\d{4})")
_MONTH_NAME = re.compile(
    r"(?:(\d\d?)(?:st|nd|rd|th)?[-/. ]*)?([a-z]{3,9})[-/., ]*"
    r"(?:(\d\d?)(?:st|nd|rd|th)?[-/, ]+)?(\d{4}|\d\d)"
)


@dataclass(frozen=True)
class DateCells:
    """Each distinct cell's day under either order of day and month: NaN if it is no date."""

    day_first: Floats
    month_first: Floats

    @property
    def either(self) -> Floats:
        return np.asarray(np.fmax(self.day_first, self.month_first))

    def days(self, day_first: bool | None) -> Floats | None:
        """None if the cells fit both orders, or some fit only one and some only the other."""
        if day_first is None:
            if np.array_equal(self.day_first, self.month_first, equal_nan=True):
                return self.day_first
            only_day = (np.isnan(self.month_first) & ~np.isnan(self.day_first)).any()
            only_month = (np.isnan(self.day_first) & ~np.isnan(self.month_first)).any()
            if only_day == only_month:
                return None
            day_first = bool(only_day)
        return self.day_first if day_first else self.month_first


def read_dates(column: Column) -> DateCells:
    days = np.array([parse_date(text) for text in column.texts]).reshape(-1, 2)
    return DateCells(days[:, 0], days[:, 1])


def parse_date(cell: str) -> tuple[float, float]:
    text = _TIME.sub("", cell[:60].casefold())
    day = np.nan
    if found := _YEAR_FIRST.fullmatch(text):
        day = _day(found[1], found[3] or found[5], found[4] or 1)
    elif found := _YEAR_LAST.fullmatch(text):
        day = _day(found[4], found[3], found[1])
        if found[2] != ".":
            return day, _day(found[4], found[1], found[3])
    elif found := _MONTH_AND_YEAR.fullmatch(text):
        day = _day(found[2], found[1], 1)
    elif found := _MONTH_NAME.fullmatch(text):
        for month, name in enumerate(_MONTHS.split(), 1):
            if name.startswith(found[2]):
                day = _day(found[4], month, found[1] or found[3] or 1)
    return day, day


def numbers_as_days(numbers: Floats, *, years: bool) -> Floats:
    """Reads 20180501, 201805, a spreadsheet's serial number, Unix seconds and, if asked, 2018."""
    days = np.full(len(numbers), np.nan)
    serial = (numbers >= 10_000) & (numbers < 60_000)
    days[serial] = np.floor(numbers[serial]) - _SPREADSHEET_EPOCH
    seconds = (numbers >= 5e8) & (numbers < 4e9)
    days[seconds] = numbers[seconds] // 86_400
    for scale in (10_000, 100, 1) if years else (10_000, 100):
        for place in np.flatnonzero((numbers >= 1900 * scale) & (numbers < 2100 * scale)):
            digits = str(int(numbers[place]))
            days[place] = _day(digits[:4], digits[4:6] or 1, digits[6:] or 1)
    return days


def _day(year: str, month: str | int, day: str | int) -> float:
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    if century + int(year) >= 1800:
        with suppress(ValueError):
            return date(century + int(year), int(month), int(day)).toordinal() - _EPOCH
    return np.nan
