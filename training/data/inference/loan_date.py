"""The date that orders the loans."""

from dataclasses import dataclass, replace

import numpy as np

from scarf_core.arrays import Bools, Floats
from scarf_core.errors import DataError
from scarf_core.spelling import name_words
from training.data.cells.column import Column, Places
from training.data.cells.dates import (
    PLACEHOLDER,
    DateCells,
    compact_dates,
    counts_from_1960,
    numbers_as_days,
    read_dates,
)
from training.data.cells.numbers import NumberCells
from training.data.rules import ColumnRules, OpenQuestionError

_START_WORDS = frozenset(
    {"issue", "issued", "application", "applied", "origination", "originated", "booked"}
    | {"funded", "disbursed", "disbursement", "decision", "approval", "loan", "vintage"}
)
_OTHER_WORDS = frozenset(
    {"birth", "birthdate", "birthday", "born", "dob", "geburtsdatum", "nacimiento", "hire"}
    | {"last", "next", "earliest", "oldest", "since", "employment", "employed", "updated"}
    | {"default", "closed", "close", "end", "maturity", "due", "expiry", "payment", "paid"}
)
_YEAR_1995, _TEN_YEARS = 9_131, 3_650


@dataclass(frozen=True)
class LoanDates:
    days: Floats
    detail: str
    warnings: list[str]
    day_first: bool | None  # None where the order does not matter


def read_loan_dates(
    column: Column,
    numbers: NumberCells,
    rules: ColumnRules,
    places: Places,
    usual_order: bool | None = None,
) -> LoanDates | None:
    """None if the user did not name the column and it does not look like the loans' own date."""
    name, warnings = column.name, []
    written, days = read_dates(column.texts), numbers_as_days(numbers.values("."), years=True)
    counted, form = compact_dates(numbers.values(".")) or (DateCells(days, days), "")
    cells = replace(
        written,
        day_first=np.fmax(written.day_first, counted.day_first),
        month_first=np.fmax(written.month_first, counted.month_first),
    )
    if rules.date is None and not _is_plausible(name, cells.either[column.index]):
        return None
    day_first, order_matters = cells.order(rules.day_first, usual_order), cells.two_ways.any()
    if order_matters and (rules.day_first, cells.shown_order, usual_order) == (None, None, None):
        doubt = (
            f"Column {name!r}, {places.describe(cells.two_ways[column.index])}, has dates that do "
            "not show whether the day or the month comes first."
        )
        if day_first is None:
            raise OpenQuestionError(
                f"{doubt} Set day_first to true or false in the --config file, write them as "
                "year-month-day, or --drop the column.",
                name,
                day_first=True,
            )
        warnings.append(f"{doubt} The day was taken first; day_first = false says otherwise.")
    if form:
        warnings.append(
            f"Column {name!r} was read as dates in the form {form}. If that is wrong, write them "
            "as year-month-day."
        )
    elif counts_from_1960(numbers.values(".")):
        warnings.append(
            f"Column {name!r} was read as days since 1960, as SAS and Stata count them. If it "
            "counts from another day, write it as year-month-day."
        )
    days = cells.days(bool(day_first))
    unreadable = (np.isnan(days) & ~numbers.missing)[column.index]
    if (is_placeholder := _placeholders(days)).any():
        warnings.append(
            f"Column {name!r} has placeholders, far from its other dates, read as unknown: "
            f"{places.describe(is_placeholder[column.index])}."
        )
    days = np.where(is_placeholder, np.nan, days)[column.index]
    if np.isnan(days).all() or unreadable.mean() > 0.2:
        where = f": {places.describe(unreadable)}" if unreadable.any() else ""
        raise DataError(
            f"Column {column.name!r} should order the loans, but it lacks dates{where}. "
            "Write them as year-month-day, check day_first, or give --date another column."
        )
    if unreadable.any():
        warnings.append(
            f"Column {column.name!r} has {unreadable.sum():,} cell(s) that are not dates, read as "
            f"unknown: {places.describe(unreadable)}."
        )
    first, last = (np.datetime64(int(day), "D") for day in (np.nanmin(days), np.nanmax(days)))
    if last > np.datetime64("today") + 1:
        warnings.append(
            f"Column {name!r} was read as dates from {first} to {last}, which is in the future. "
            "If that is wrong, write them as year-month-day with all four digits of the year."
        )
    chosen = "" if rules.date else "; taken for the loan's date, as --date names none"
    detail = f"orders the loans, {first} to {last}{chosen}"
    return LoanDates(days, detail, warnings, day_first if order_matters else None)


def _placeholders(days: Floats) -> Bools:
    """9999-12-31, and up to three dates that lie over ten years from the rest."""
    known = np.unique(days[days > PLACEHOLDER])
    runs = np.split(known, np.flatnonzero(np.diff(known) > _TEN_YEARS) + 1)
    longest = max(map(len, runs))
    lone = [day for run in runs if len(run) <= min(3, longest / 4) for day in run]
    return np.isin(days, [PLACEHOLDER, *lone])


def names_a_start(name: str) -> bool:
    words = name_words(name)
    return not _START_WORDS.isdisjoint(words) and _OTHER_WORDS.isdisjoint(words)


def likely_loan_dates(names: list[str]) -> list[str]:
    """Of date columns, those named for a loan's start, or else those named for no other event."""
    others = [name for name in names if _OTHER_WORDS.isdisjoint(name_words(name))]
    return [*filter(names_a_start, others)] or others


def _is_plausible(name: str, days: Floats) -> bool:
    known = days[~np.isnan(days)]
    if _OTHER_WORDS.intersection(name_words(name)) or len(np.unique(known)) < 2:
        return False
    if names_a_start(name):
        return len(known) >= 0.5 * len(days)
    return len(known) >= 0.95 * len(days) and bool(np.median(known) > _YEAR_1995)
