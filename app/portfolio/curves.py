"""Vintage curves: the share of a vintage that has gone wrong, by month on book."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.portfolio.months import JANUARY_1970
from app.portfolio.totals import LoanTotals, total
from scarf_core.arrays import Bools, Floats
from scarf_core.drift.arrears import ArrearsCounts


class Curve(NamedTuple):
    """`shares` are by month on book, and NaN in a month with no report.

    `expected` is what older vintages had reached by the last month, for the same predicted risk.
    From the month `floor_from`, an earlier month is missing, so the true share may be higher.
    """

    shares: Floats
    expected: float | None = None
    floor_from: int | None = None

    @property
    def age(self) -> int:
        return len(self.shares) - 1

    @property
    def latest(self) -> float:
        return float(self.shares[-1])


@dataclass(frozen=True)
class Curves:
    """`reference` is the older vintages' curve, at the predicted risk of the young ones."""

    by_vintage: dict[int, Curve]
    reference: Floats | None = None

    @property
    def has_lines(self) -> bool:
        return any(np.isfinite(curve.shares).sum() > 1 for curve in self.by_vintage.values())


def arrears_curves(counts: ArrearsCounts, loans: dict[int, LoanTotals], young: set[int]) -> Curves:
    """Cumulative incidence, in which an absent loan is taken to fare like those reported."""
    vintage = counts.month + JANUARY_1970 - counts.age
    is_older = ~np.isin(vintage, list(young))
    older = total(loans[month] for month in np.unique(vintage[is_older]).tolist() if month in loans)
    usual = _increments(counts, is_older)
    usual[0] = np.nan_to_num(usual[0])  # many files leave out the month's new loans
    usual *= older.count / older.risk if older.risk else np.nan  # for each unit of risk
    curves = {}
    for month, lent in loans.items():
        steps = _increments(counts, vintage == month)
        ages = np.flatnonzero(np.isfinite(steps))
        if not len(ages) or ages[0] > 1:  # its first arrears were never seen
            continue
        shares = np.full(ages[-1] + 1, np.nan)
        shares[ages] = np.cumsum(steps[ages])
        expected = float(usual[ages].sum()) * lent.risk / lent.count
        resumed = ages[1:][np.diff(ages) > 1]
        curves[month] = Curve(
            shares,
            expected if month in young and np.isfinite(expected) else None,
            int(resumed[0]) if len(resumed) else None,
        )
    recent, reference = total(loans[month] for month in young), np.cumsum(usual)
    if not recent.count or np.isfinite(reference).sum() < 2:
        return Curves(curves)
    return Curves(curves, reference * recent.risk / recent.count)


def _increments(counts: ArrearsCounts, rows: Bools) -> Floats:
    """The share of all these loans that first fell behind at each age, or NaN if none was seen."""
    loans, arrears, staying = (
        np.bincount(counts.age[rows], column[rows], counts.age.max(initial=0) + 1)
        for column in (counts.loans, counts.arrears, counts.staying)
    )
    seen = np.where(loans > 0, loans, np.nan)
    left: Floats = np.nancumprod(np.append(1, staying / seen))[:-1]
    return left * arrears / seen
