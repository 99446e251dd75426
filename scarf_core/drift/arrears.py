"""Counts loans that first fall into arrears, by calendar month and by month on book."""

from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np

from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.arrays.checks import require, require_array

ARREARS_DAYS = 30
RISK_UNIT = 1_000_000  # risks are whole millionths, so that sums are the same in any order
OLDEST_AGE = 600
_LONGEST_MONTH, _TWO_MONTHS = 31, 46  # days, of which weekly files can put 35 into a month


class Reports(NamedTuple):
    """Servicing rows in any order. Days count from 1970, and `risk` is the loan's predicted one."""

    loan: Ints
    decided_day: Ints
    risk: Floats
    day: Ints
    days_past_due: Ints
    closed: Bools
    charged_off: Bools


@dataclass(frozen=True, eq=False)
class ArrearsCounts:
    """One entry for each `month` from January 1970 and `age` in months that has a loan at risk.

    A loan is at risk in a month in which it is reported, until it first reaches 30 days or closes.
    `staying` are those that are still at risk at the month's end.
    """

    month: Ints
    age: Ints
    loans: Ints
    risk: Ints
    arrears: Ints
    staying: Ints
    staying_risk: Ints

    def __post_init__(self) -> None:
        for field in fields(self):
            require_array(field.name, getattr(self, field.name), np.int64, len(self.month))
        require(((self.age >= 0) & (self.age <= OLDEST_AGE)).all(), "no loan has such an age")

    @classmethod
    def summed(cls, table: Ints) -> Self:
        """From rows that hold the fields in order. Those of one month and age are added up."""
        table = table.reshape(-1, len(fields(cls)))
        _, first, place = np.unique(
            table[:, 0] * (OLDEST_AGE + 1) + table[:, 1], return_index=True, return_inverse=True
        )
        sums = np.zeros((len(first), table.shape[1] - 2), np.int64)
        np.add.at(sums, place, table[:, 2:])
        return cls(*np.ascontiguousarray(np.hstack([table[first, :2], sums]).T))

    @property
    def table(self) -> Ints:
        return np.column_stack([getattr(self, field.name) for field in fields(self)])


def month_of(days: Ints) -> Ints:
    return days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def count_arrears(reports: Reports) -> ArrearsCounts:
    """Give it every row of each loan. The counts of different loans then simply add up."""
    is_late = (reports.days_past_due >= ARREARS_DAYS) | reports.charged_off
    ends = is_late | reports.closed
    order = np.lexsort((~is_late, ~ends, reports.day, reports.loan))
    ends_before: Ints = np.cumsum(ends[order]) - ends[order]
    loan_starts = np.searchsorted(reports.loan[order], reports.loan[order])
    order = order[ends_before == ends_before[loan_starts]]
    loan, month = reports.loan[order], month_of(reports.day[order])
    is_last = np.ones(len(order), np.bool_)
    is_last[:-1] = (loan[1:] != loan[:-1]) | (month[1:] != month[:-1])
    # A file that is a day late puts two months' arrears into one, so the loan counts twice there.
    gaps = np.diff(reports.day[order], prepend=0).clip(max=_LONGEST_MONTH)
    gaps[np.flatnonzero(np.diff(loan, prepend=-1))] = 0
    exposed = np.diff(np.cumsum(gaps)[is_last], prepend=0)
    months = np.where(exposed >= _TWO_MONTHS, 2, 1)
    rows, loan, month = order[is_last], loan[is_last], month[is_last]
    # Arrears that began in a month with no report belong to that month, whose loans are unknown.
    was_seen = np.zeros(len(rows), np.bool_)
    was_seen[1:] = (loan[1:] == loan[:-1]) & (month[1:] == month[:-1] + 1)
    is_old = (reports.days_past_due[rows] >= 2 * ARREARS_DAYS) | reports.charged_off[rows]
    rows, month, months = (column[was_seen | ~is_old] for column in (rows, month, months))
    age = (month - month_of(reports.decided_day[rows])).clip(0, OLDEST_AGE)
    risk, stays = np.rint(reports.risk[rows] * RISK_UNIT), ~ends[rows]
    columns = month, age, months, months * risk, is_late[rows], stays, risk * stays
    return ArrearsCounts.summed(np.column_stack(columns).astype(np.int64))
