"""The defaults that young vintages have reported, against older vintages at the same age."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from app.ledger.timestamps import DAY
from app.portfolio.curves import Curve, Curves
from app.portfolio.months import months_of
from app.portfolio.roster import LoanColumns
from app.portfolio.totals import LoanTotals, total
from scarf_core.arrays import Bools, Ints

FAR_ABOVE = 1.5  # times what older vintages showed
EVIDENCE = 5.0  # a log likelihood ratio, after the allowance for the wobble and a short history
WOBBLE = 0.1  # by which a calm book's defaults differ from one season to another

QUICKEST_DEFAULT = 3  # months on book, since most lenders count 90 days past due


class DatedDefaults(NamedTuple):
    """Each default's vintage, and the earliest and latest month on book that its reports allow."""

    vintage: Ints
    earliest: Ints
    latest: Ints
    is_dated: Bools


class Excess(NamedTuple):
    """The defaults of the vintages from `first` to `last`."""

    first: int
    last: int
    seen: int
    expected: float


def date_defaults(
    loans: LoanColumns, reports: Iterable[tuple[int, int | None, int]], now: int
) -> DatedDefaults:
    """An undated default came at some time since the last day on which any was recorded."""
    rows = [(key, -1 if observed is None else observed, at) for key, observed, at in reports]
    sequence, observed, recorded = np.array(rows, np.int64).reshape(-1, 3).T
    vintage = loans.vintage[np.searchsorted(loans.sequence, sequence)]
    days = np.unique(recorded // DAY)
    since = np.append(0, days + 1)[np.searchsorted(days, recorded // DAY)]
    earliest, latest = (
        months_of(np.where(observed < 0, day, observed // DAY).clip(max=now // DAY)) - vintage
        for day in (since, recorded // DAY)
    )
    return DatedDefaults(vintage, earliest.clip(0), latest.clip(0), observed >= 0)


def compare_defaults(
    defaults: DatedDefaults, loans: dict[int, LoanTotals], young: set[int], horizon: int
) -> tuple[Curves, Excess | None]:
    """The curves end with the month of the newest default. `horizon` is in months."""
    if not len(defaults.vintage):
        return Curves({}), None
    end = int((defaults.vintage + defaults.latest).max())
    shares = {
        month: _cumulative(defaults.latest[defaults.vintage == month], end - month) / lent.count
        for month, lent in loans.items()
        if month <= end
    }
    curves = {month: Curve(share) for month, share in shares.items()}
    # A vintage whose defaults were sent late in its life, or never, would make the others look bad.
    first = int((defaults.vintage + defaults.earliest).min()) - QUICKEST_DEFAULT
    aged = {month: lent for month, lent in loans.items() if month >= first and month not in young}
    older = [month for month, lent in aged.items() if lent.status == "mature"]
    older = older or [month for month, lent in aged.items() if lent.defaults]
    is_beyond = defaults.is_dated & (defaults.earliest > horizon)
    ages = defaults.earliest[np.isin(defaults.vintage, older) & ~is_beyond]
    timely, risk = _cumulative(ages, horizon), sum(loans[month].risk for month in older)
    judged = sorted(young & shares.keys())
    if not (timely[-1] and risk and judged):
        return Curves(curves), None
    # An undated one that was recorded past the horizon is taken to be timed like the others.
    weight = len(ages) / timely[-1] / risk
    # A monthly batch with no dates tells of the month before it.
    through = int((defaults.vintage + np.maximum(defaults.earliest, defaults.latest - 1)).max())
    reach = {month: min(max(through - month, 0), horizon) for month in judged}
    for month in judged:
        mean_risk = loans[month].risk / loans[month].count
        curves[month] = Curve(shares[month], float(weight * timely[reach[month]] * mean_risk))
    recent = total(loans[month] for month in judged)
    reference = weight * timely * recent.risk / recent.count
    return Curves(curves, reference), _strongest_excess(loans, reach, timely, weight)


def _strongest_excess(
    loans: dict[int, LoanTotals], reach: dict[int, int], timely: Ints, weight: float
) -> Excess | None:
    """Tries the youngest vintage, then the two youngest, and so on."""
    older_defaults = np.diff(timely, prepend=0)
    older_defaults[0] += 1  # so that a history with no early default does not rule one out
    worth = np.zeros(len(timely))  # what an older default at each age adds to the expectation
    strongest, best, seen = EVIDENCE, None, 0
    for month in reversed(reach):
        worth[: reach[month] + 1] += weight * loans[month].risk
        seen, expected = seen + loans[month].defaults, float(worth @ older_defaults)
        if seen > FAR_ABOVE * expected > 0:
            spread = 1 + WOBBLE**2 * expected + float(worth**2 @ older_defaults) / expected
            evidence = (seen * math.log(seen / expected) - seen + expected) / spread
            if evidence > strongest:
                strongest, best = evidence, Excess(month, max(reach), seen, expected)
    return best


def _cumulative(ages: Ints, last_age: int) -> Ints:
    return np.bincount(ages, minlength=last_age + 1)[: last_age + 1].cumsum()
