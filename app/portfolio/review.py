"""The page's section on what review is worth."""

from collections.abc import Iterator
from dataclasses import dataclass

from app.monitoring.review_outcomes import Catches
from app.portfolio.book import Book, Month
from app.portfolio.loans import Loans, total
from app.portfolio.verdicts import Verdicts
from app.portfolio.vintages import Vintages, find_spells
from app.portfolio.wording import against
from scarf_core.formats import money_in_words

KINDS = {"refer": "referrals", "decline": "automatic declines"}


@dataclass(frozen=True)
class Review:
    """`loans` are those that a person approved, by the automatic decision, and `whole` is all."""

    verdicts: Verdicts
    loans: dict[str, Vintages]
    whole: Loans
    catches: Catches | None
    assumed_catches: list[float]


def gather_review(book: Book, by_month: list[Month]) -> Review:
    loans = {
        action: _vintages([month.by_people.get(action, Loans()) for month in by_month])
        for action in KINDS
        if any(action in month.by_people for month in by_month)
    }
    return Review(
        sum((month.verdicts for month in by_month), Verdicts()),
        loans,
        total(own.whole for own in loans.values()),
        book.trusted_referrals.catches(),
        sorted({v.stored.layer.costs.review_catches for v in book.versions if v.stored}),
    )


def review_points(review: Review) -> Iterator[str]:
    for action, own in review.loans.items():
        if own.aged.known and (found := own.aged.comparison):
            scope = "so far" if own.aged.young else "in the vintages old enough to judge"
            beyond = " That is more than chance explains." * (found.observed.low > found.predicted)
            yield f"Of the {KINDS[action]} that people approved {scope}, {against(found)}.{beyond}"
    if review.whole.lent:
        yield f"People approved {money_in_words(review.whole.lent)} of the money."
    if review.whole.lost:
        lost = money_in_words(review.whole.lost)
        floor = ", and the true figure may be higher" * review.whole.loss_is_floor
        yield f"Reported losses on people's approvals come to {lost}{floor}."


def _vintages(by_month: list[Loans]) -> Vintages:
    aged = [own for own in by_month if own.count and not own.young] or by_month
    spells = find_spells([own.comparison for own in by_month], range(len(by_month)))
    return Vintages(by_month, total(by_month), total(aged), {}, spells)
