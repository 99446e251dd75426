"""The page's section on what review is worth."""

from collections.abc import Iterator
from dataclasses import dataclass

from app.monitoring.review_outcomes import Catches
from app.portfolio.book import Book, Month
from app.portfolio.totals import LoanTotals, total
from app.portfolio.verdicts import VerdictCounts
from app.portfolio.vintages import Vintages, find_bad_runs
from app.portfolio.wording import how_they_did
from scarf_core.formats import money_in_words

KINDS = {"refer": "referrals", "decline": "automatic declines"}


@dataclass(frozen=True)
class ReviewSection:
    """`loans` are those that a person approved, by the automatic decision, and `whole` is all."""

    verdicts: VerdictCounts
    loans: dict[str, Vintages]
    whole: LoanTotals
    catches: Catches | None
    assumed_catches: list[float]


def gather_review(book: Book, by_month: list[Month]) -> ReviewSection:
    loans = {
        action: vintages_of([month.by_people.get(action, LoanTotals()) for month in by_month])
        for action in KINDS
        if any(action in month.by_people for month in by_month)
    }
    return ReviewSection(
        sum((month.verdicts for month in by_month), VerdictCounts()),
        loans,
        total(vintages.whole for vintages in loans.values()),
        book.trusted_referrals.catches(),
        sorted({v.stored.layer.costs.review_catches for v in book.versions if v.stored}),
    )


def review_points(review: ReviewSection) -> Iterator[str]:
    for action, vintages in review.loans.items():
        yield from how_they_did(f"{KINDS[action]} that people approved", vintages.aged)
    if review.whole.lent:
        floor = "at least " * review.whole.lent_is_floor
        yield f"People approved {floor}{money_in_words(review.whole.lent)} of the money."
    if review.whole.lost:
        lost = money_in_words(review.whole.lost)
        floor = ", and the true figure may be higher" * review.whole.loss_is_floor
        yield f"Reported losses on people's approvals come to {lost}{floor}."


def vintages_of(by_month: list[LoanTotals]) -> Vintages:
    aged = [month for month in by_month if month.count and not month.young] or by_month
    bad_runs = find_bad_runs([month.comparison for month in by_month], range(len(by_month)))
    return Vintages(by_month, total(by_month), total(aged), {}, bad_runs)
