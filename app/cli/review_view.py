"""What review is worth, for the terminal."""

from collections.abc import Iterator

from rich.console import Console

from app.ledger.timestamps import duration_text
from app.monitoring.monitor import Snapshot
from app.monitoring.review import MaturedReviews, Review
from app.monitoring.review_outcomes import ApprovedLoans, Estimate
from scarf_core.formats import share, share_and_interval


def show_review(console: Console, snapshot: Snapshot) -> None:
    if (review := snapshot.review) is None:
        return
    queue, matured = review.queue, review.matured
    waiting = f"Review: {'over ' * queue.capped}{queue.open:,} open referral(s)"
    if queue.oldest_at:
        waited = duration_text(snapshot.hours_since(queue.oldest_at))
        waiting += f", and the oldest has waited {waited}"
    console.print()
    console.print(waiting)
    for line in _verdict_lines(review):
        console.print(f"  {line}")
    if matured:
        for name, loans in (("referrals", matured.referrals), ("declines", matured.declines)):
            for line in _loan_lines(name, loans):
                console.print(f"  {line}", style="red" if loans.above_prediction else None)
        for line in _catch_lines(matured):
            console.print(f"  {line}")
    elif review.verdicts and snapshot.outcome_horizon_days is None:
        console.print("  To see how reviewers' approvals did, set SCARF_OUTCOME_HORIZON_DAYS.")


def _verdict_lines(review: Review) -> Iterator[str]:
    if verdicts := review.verdicts:
        yield (
            f"Of the last {verdicts.referrals:,} reviewed, half waited up to "
            f"{duration_text(verdicts.median_wait_hours)}, and 90% up to "
            f"{duration_text(verdicts.p90_wait_hours)}."
        )
        if verdicts.approved.estimate is not None:
            yield f"Reviewers approved {share(verdicts.approved.estimate)} of them."
    else:
        yield "No referral has a verdict."
    high, low = review.overrides.approvals_declined, review.overrides.declines_approved
    if high.events or low.events or (verdicts and high.rows + low.rows):
        yield (
            f"Reversed in the last {review.overrides.decisions:,} decisions: {high.events:,} of "
            f"{high.rows:,} approvals, and {low.events:,} of {low.rows:,} declines."
        )


def _loan_lines(name: str, loans: ApprovedLoans) -> Iterator[str]:
    if loans.bad_rate:
        count = loans.repaid + loans.defaulted + loans.unknown
        missing = f", of which {loans.unknown:,} have no outcome" * bool(loans.unknown)
        yield f"Approved {name}: {count:,} matured loan(s){missing}."
        alarm = " That is more than chance explains." * loans.above_prediction
        found = f"{_with_interval(loans.bad_rate)}, against {share(loans.predicted)} predicted"
        yield f"  Bad rate {found}.{alarm}"
    if loans.erased:
        yield (
            f"{loans.erased:,} erased loan(s) among the approved {name}, with "
            f"{loans.erased_defaults:,} default(s), are left out."
        )


def _catch_lines(matured: MaturedReviews) -> Iterator[str]:
    if catches := matured.catches:
        yield (
            f"If the model is right, review caught {_with_interval(catches.share)} of bad loans by "
            f"declining {share(catches.declined)} of {catches.referrals:,} referrals. The costs "
            f"assume that it catches {share(matured.assumed_catches, 0)}."
        )
    if matured.referrals.bad_rate:
        yield "Outcomes cannot show how many good applicants reviewers turn away."


def _with_interval(found: Estimate) -> str:
    return share_and_interval(found.estimate, found.low, found.high)
