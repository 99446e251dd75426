"""The page's sections on grades and counter-offers."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from app.portfolio.book import Book, Month
from app.portfolio.review import vintages_of
from app.portfolio.totals import LoanTotals, total
from app.portfolio.vintages import Vintages
from app.portfolio.wording import how_they_did
from scarf_core.formats import money_in_words
from scarf_core.metrics.performance import Rate, rate


class GradeRow(NamedTuple):
    name: str
    terms: dict[str, Any]
    matured: LoanTotals
    young: int

    def describe(self) -> dict[str, Any]:
        return self._asdict() | {"matured": self.matured.describe()}


def gather_grades(book: Book) -> list[GradeRow]:
    """From the safest up. A name whose terms have changed has a row for each."""
    alike = defaultdict(list)
    for (_, name), graded in book.grades.items():
        alike[name, json.dumps(graded.terms, sort_keys=True)].append(graded)
    rows = []
    for (name, _), parts in alike.items():
        matured, young = total(p.matured for p in parts), total(p.young for p in parts)
        risk = (matured.risk + young.risk) / (matured.count + young.count)
        rows.append((risk, GradeRow(name, parts[0].terms, matured, young.count)))
    return [row for _, row in sorted(rows, key=lambda pair: pair[0])]


@dataclass(frozen=True)
class OffersSection:
    """`taken_up` is of the applications with an offer, and `loans` are the automatic approvals."""

    taken_up: Rate
    loans: Vintages

    def describe(self) -> dict[str, Any]:
        whole = self.loans.whole
        return {
            "made": self.taken_up.rows,
            "taken_up": asdict(self.taken_up),
            "loans": whole.count,
            "lent": whole.lent,
            "lost": whole.lost,
            "judged": self.loans.aged.describe(),
        }


def gather_offers(book: Book, by_month: list[Month]) -> OffersSection | None:
    offered, taken = book.applications.offers()
    once, loans = book.applications.last(offered), vintages_of([m.offered for m in by_month])
    if not (once.any() or loans.whole.count):
        return None
    return OffersSection(rate(int(np.sum(once & taken)), int(once.sum())), loans)


def offer_points(offers: OffersSection | None) -> Iterator[str]:
    if offers is None:
        return
    yield from how_they_did("loans at an offered amount", offers.loans.aged)
    if lost := offers.loans.whole.lost:
        yield f"Reported losses on loans at an offered amount come to {money_in_words(lost)}."
