"""Predicted against observed defaults, by the month of approval and by score band."""

import math
from dataclasses import dataclass
from itertools import pairwise

from app.portfolio.book import BAND_EDGES, Book
from app.portfolio.months import AxisMonth
from app.portfolio.totals import DefaultRates, LoanTotals, total
from scarf_core.formats import share
from scarf_core.metrics.performance import rate

MATERIAL = 1.25  # times the predicted defaults
EVIDENCE = 7.0  # a log likelihood ratio, set high because every run of months is tried

_BANDS = (
    f"under {share(BAND_EDGES[0], 0)}",
    *(f"{100 * low:g}% to {100 * high:g}%" for low, high in pairwise(BAND_EDGES)),
    f"{share(BAND_EDGES[-1], 0)} and over",
)


@dataclass(frozen=True)
class Vintages:
    """`by_month` follows the periods, and a bad run is a range of them with too many defaults.

    `aged` and `bands` leave out the immature vintages, unless there are no others.
    """

    by_month: list[LoanTotals]
    whole: LoanTotals
    aged: LoanTotals
    bands: dict[str, LoanTotals]
    bad_runs: list[range]

    def is_in_bad_run(self, place: int) -> bool:
        return any(place in run for run in self.bad_runs)


def gather_vintages(book: Book, periods: list[AxisMonth]) -> Vintages:
    banded = [book.months[at].bands if at in book.months else {} for at, _ in periods]
    by_month = [total(bands.values()) for bands in banded]
    pairs = zip(banded, by_month, strict=True)
    aged = [bands for bands, month in pairs if month.count and not month.young] or banded
    bands = {name: total(m[at] for m in aged if at in m) for at, name in enumerate(_BANDS)}
    return Vintages(
        by_month,
        total(by_month),
        total(totals for month in aged for totals in month.values()),
        {name: loans for name, loans in bands.items() if loans.count},
        find_bad_runs([month.comparison for month in by_month], range(len(periods))),
    )


def pooled(months: list[LoanTotals]) -> DefaultRates | None:
    """Each month counts as it does in its own row, so that the sum agrees with the table."""
    parts = [found for month in months if (found := month.comparison)]
    if not parts:
        return None
    rows = sum(part.observed.rows for part in parts)
    return DefaultRates(
        sum(part.expected for part in parts) / rows,
        rate(sum(part.observed.events for part in parts), rows),
        any(part.is_floor for part in parts),
    )


def find_bad_runs(months: list[DefaultRates | None], within: range) -> list[range]:
    """The run of months with the strongest excess by a Poisson scan, then those beside it."""
    if not any(month and month.known_prediction for month in months):
        return []
    strongest, best = EVIDENCE, None
    for first in (at for at in within if months[at]):
        seen = expected = 0.0
        for last in range(first, within.stop):
            if month := months[last]:
                seen, expected = seen + month.observed.events, expected + month.expected
            if seen > MATERIAL * expected:
                evidence = seen * math.log(seen / max(expected, 1e-9)) - (seen - expected)
                if evidence > strongest:
                    strongest, best = evidence, range(first, last + 1)
    if best is None:
        return []
    before, after = range(within.start, best.start), range(best.stop, within.stop)
    return [*find_bad_runs(months, before), best, *find_bad_runs(months, after)]
