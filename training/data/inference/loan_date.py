"""The date that orders the loans."""

from dataclasses import dataclass

import numpy as np

from scarf_core.errors import DataError
from training.data.cells.column import Column, Places
from training.data.cells.dates import DateCells, numbers_as_days, read_dates
from training.data.cells.numbers import NumberCells
from training.data.loan_table import Floats
from training.data.names import name_words
from training.data.rules import ColumnRules

_START_WORDS = frozenset(
    {"issue", "issued", "application", "applied", "origination", "originated", "booked"}
    | {"funded", "disbursed", "disbursement", "decision", "approval", "loan", "vintage"}
)
_OTHER_WORDS = frozenset(
    {"birth", "birthdate", "birthday", "born", "dob", "geburtsdatum", "nacimiento", "hire"}
    | {"last", "next", "earliest", "oldest", "since", "employment", "employed", "updated"}
    | {"default", "closed", "close", "end", "maturity", "due", "expiry", "payment", "paid"}
)
_YEAR_1995 = 9_131


@dataclass(frozen=True)
class LoanDates:
    days: Floats
    detail: str
    warnings: list[str]


def read_loan_dates(
    column: Column, numbers: NumberCells, rules: ColumnRules, places: Places
) -> LoanDates | None:
    """None if the user did not name the column and it does not look like the loans' own date."""
    written, counted = read_dates(column), numbers_as_days(numbers.values("."), years=True)
    cells = DateCells(np.fmax(written.day_first, counted), np.fmax(written.month_first, counted))
    if rules.date is None and not _is_plausible(column.name, cells.either[column.index]):
        return None
    if (days := cells.days(rules.day_first)) is None:
        doubtful = ~np.isnan(cells.either) & (cells.day_first != cells.month_first)
        raise DataError(
            f"Column {column.name!r}, {places.describe(doubtful[column.index])}, has dates that "
            "do not show whether the day or the month comes first. Set day_first to true or false "
            "in the --config file, write them as year-month-day, or --drop the column."
        )
    unreadable = (np.isnan(days) & ~numbers.missing)[column.index]
    days = days[column.index]
    if np.isnan(days).all() or unreadable.mean() > 0.2:
        where = f": {places.describe(unreadable)}" if unreadable.any() else ""
        raise DataError(
            f"Column {column.name!r} should order the loans, but it lacks dates{where}. "
            "Write them as year-month-day, check day_first, or give --date another column."
        )
    warnings = []
    if unreadable.any():
        warnings.append(
            f"Column {column.name!r} has {unreadable.sum():,} cell(s) that are not dates, read as "
            f"unknown: {places.describe(unreadable)}."
        )
    first, last = (np.datetime64(int(day), "D") for day in (np.nanmin(days), np.nanmax(days)))
    chosen = "" if rules.date else "; taken for the loan's date, as --date names none"
    return LoanDates(days, f"orders the loans, {first} to {last}{chosen}", warnings)


def names_a_start(name: str) -> bool:
    words = name_words(name)
    return not _START_WORDS.isdisjoint(words) and _OTHER_WORDS.isdisjoint(words)


def _is_plausible(name: str, days: Floats) -> bool:
    known = days[~np.isnan(days)]
    if _OTHER_WORDS.intersection(name_words(name)) or len(np.unique(known)) < 2:
        return False
    if names_a_start(name):
        return len(known) >= 0.5 * len(days)
    return len(known) >= 0.95 * len(days) and bool(np.median(known) > _YEAR_1995)
