"""Divides a table's matured loans into calendar periods, each with the loans known at its start."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from scarf_core.arrays import Floats, Ints
from scarf_core.errors import SettingsError
from training.data import LoanTable

MOST_PERIODS = 24
MONTHS = {"month": 1, "quarter": 3, "half-year": 6, "year": 12}
WANTED_LOANS = 1000  # if half are approved, a bad rate of 5% is then known to two points


@dataclass(frozen=True, eq=False)
class Period:
    """`loans` and `known` are row numbers. `end` is the day of the period's last matured loan."""

    name: str
    start: date
    end: date
    loans: Ints
    known: Ints


@dataclass(frozen=True)
class Calendar:
    """How many periods to judge. Without a `length`, one is chosen to suit the table."""

    count: int
    length: str | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.count <= MOST_PERIODS:
            raise SettingsError(
                f"--periods must be from 1 to {MOST_PERIODS}, since each trains a model. "
                "To reach further back, give a longer --period-length."
            )
        if self.length is not None and self.length not in MONTHS:
            raise SettingsError(f"--period-length must be one of {', '.join(MONTHS)}.")

    def periods(self, table: LoanTable, horizon_days: float) -> list[Period]:
        """The latest, oldest first, and as short as they can be while each has enough loans."""
        assert table.dates is not None
        chosen: list[Period] = []
        for months in [MONTHS[self.length]] if self.length else MONTHS.values():
            periods = _latest(table.dates, months, self.count, horizon_days)
            size = np.median([_independent(table, period.loans) for period in periods])
            if chosen and len(periods[0].known) < size:
                break  # longer periods would use up the history that the first must learn from
            chosen = periods
            if size >= WANTED_LOANS:
                break
        return chosen


def _latest(dates: Floats, months: int, count: int, horizon_days: float) -> list[Period]:
    dated = np.flatnonzero(np.isfinite(dates))
    days = np.floor(dates[dated]).astype(np.int64).astype("datetime64[D]")
    firsts = days.astype("datetime64[M]").astype(np.int64) // months * months
    found, sizes = np.unique(firsts, return_counts=True)
    if sizes[-1] < np.median(sizes[-count - 1 :]) / 2:
        found = found[:-1]  # it has only begun, or little of it has matured
    periods = []
    for first in found[-count:]:
        start, inside = np.datetime64(int(first), "M").astype("datetime64[D]"), firsts == first
        ages = start.astype(np.int64) - dates
        known = np.flatnonzero((ages > 0) & (ages >= horizon_days))
        name = _name(start.item(), months)
        periods.append(Period(name, start.item(), days[inside].max().item(), dated[inside], known))
    return periods


def _independent(table: LoanTable, loans: Ints) -> int:
    return len(loans if table.groups is None else np.unique(table.groups[loans]))


def _name(start: date, months: int) -> str:
    number = (start.month - 1) // months + 1
    return (
        f"{start.year}" + {1: f"-{number:02}", 3: f"-Q{number}", 6: f"-H{number}", 12: ""}[months]
    )
