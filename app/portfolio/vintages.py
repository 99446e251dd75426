"""Predicted against observed defaults, by the month of approval and by score band."""

import math
from dataclasses import dataclass
from itertools import pairwise

from app.portfolio.book import BAND_EDGES, Book
from app.portfolio.loans import Comparison, Loans, total
from app.portfolio.months import Period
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
    """`by_month` follows the periods, and a spell is a range of them with too many defaults.

    `aged` and `bands` leave out the immature vintages, unless there are no others.
    """

    by_month: list[Loans]
    whole: Loans
    aged: Loans
    bands: dict[str, Loans]
    spells: list[range]

    def is_in_spell(self, place: int) -> bool:
        return any(place in spell for spell in self.spells)


def gather_vintages(book: Book, periods: list[Period]) -> Vintages:
    banded = [book.months[at].bands if at in book.months else {} for at, _ in periods]
    by_month = [total(bands.values()) for bands in banded]
    pairs = zip(banded, by_month, strict=True)
    aged = [bands for bands, own in pairs if own.count and not own.young] or banded
    bands = {name: total(own[at] for own in aged if at in own) for at, name in enumerate(_BANDS)}
    return Vintages(
        by_month,
        total(by_month),
        total(bands.values()),
        {name: loans for name, loans in bands.items() if loans.count},
        find_spells([own.comparison for own in by_month], range(len(periods))),
    )


def pooled(months: list[Loans]) -> Comparison | None:
    """Each month counts as it does in its own row, so that the sum agrees with the table."""
    parts = [found for own in months if (found := own.comparison)]
    if not parts:
        return None
    rows = sum(own.observed.rows for own in parts)
    return Comparison(
        sum(own.expected for own in parts) / rows,
        rate(sum(own.observed.events for own in parts), rows),
        any(own.is_floor for own in parts),
    )


def find_spells(months: list[Comparison | None], within: range) -> list[range]:
    """The run of months with the strongest excess by a Poisson scan, then those beside it."""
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
    return [*find_spells(months, before), best, *find_spells(months, after)]
