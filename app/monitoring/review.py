"""What review is worth: the queue, the verdicts, and how the loans that people approved did."""

import logging
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
from pydantic import BaseModel, Field

from app.errors import log_fault
from app.ledger import monitor_queries, referrals, review_queries, timestamps
from app.ledger.database import Database
from app.ledger.review_queries import VerdictWindow
from app.loans.maturity import horizon_of, maturity_cutoff
from app.loans.reading import Loan, matured_reviews
from app.loans.versions import DecidingVersions, horizons_in_use
from app.monitoring.review_outcomes import ApprovedLoans, Catches, ReviewTally, is_trusted
from app.settings import Settings
from model_store import ModelStore, Version
from scarf_core.errors import ScarfError
from scarf_core.metrics.performance import Rate, rate

MOST_OPEN = 10_000
RECENT_VERDICTS = 1000
RECENT_DECISIONS = 10_000
MATURED_VERDICTS = 5000


class Queue(BaseModel):
    open: int = Field(description="Referrals that wait for a verdict, without those that lapsed.")
    capped: bool = Field(description="Whether there are more, which were not counted.")
    oldest_at: str | None


class Verdicts(BaseModel):
    """Of the referrals among the latest verdicts. A wait ends with the first verdict."""

    referrals: int
    latest_at: str
    median_wait_hours: float
    p90_wait_hours: float
    approved: Rate = Field(description="Of those whose standing verdict approves or declines.")


class Overrides(BaseModel):
    """Standing verdicts that reverse an automatic decision, among the latest `decisions`."""

    decisions: int
    approvals_declined: Rate = Field(description="Of all the automatic approvals among them.")
    declines_approved: Rate = Field(description="Of all the automatic declines among them.")


class MaturedReviews(BaseModel):
    """Loans that a person approved, from the latest verdicts that are past the horizon.

    Outcomes cannot show how many good applicants reviewers turn away.
    """

    referrals: ApprovedLoans
    declines: ApprovedLoans = Field(description="Automatic declines that a person reversed.")
    catches: Catches | None
    assumed_catches: float = Field(description="`review_catches` in the champion's costs.")


class Review(BaseModel):
    queue: Queue
    verdicts: Verdicts | None = Field(description="Null until a referral has a verdict.")
    overrides: Overrides
    matured: MaturedReviews | None = Field(
        description="Null without a horizon or with over two classes."
    )


class ReviewMonitor:
    """Measures on a thread of its own. `latest` is None until it has, and after a fault."""

    def __init__(self, database: Database, store: ModelStore, settings: Settings) -> None:
        self.latest: Review | None = None
        self._database, self._store, self._settings = database, store, settings
        self._thread = ThreadPoolExecutor(1, "review")
        self._measuring: Future[None] | None = None
        self._counted: tuple[object, MaturedReviews] | None = None
        self._problem = ""

    def refresh(self, champion: Version) -> Future[None]:
        """It never blocks, and callers share the measurement in flight."""
        if self._measuring is None or self._measuring.done():
            self._measuring = self._thread.submit(self._try_measuring, champion)
        return self._measuring

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _try_measuring(self, champion: Version) -> None:
        """Logs a fault once, and does not raise, so that the monitor's other figures are given."""
        try:
            now = timestamps.now()
            self.latest = Review(
                queue=self._queue(now),
                verdicts=self._verdicts(now),
                overrides=self._overrides(),
                matured=self._matured(champion, now),
            )
            self._problem = ""
        except Exception as error:
            self.latest, known, self._problem = None, self._problem, repr(error)
            if self._problem == known:
                return
            if isinstance(error, ScarfError):
                logging.getLogger("scarf").error("Review is not measured. %s", error)
            else:
                log_fault("measuring review", error)

    def _queue(self, now: int) -> Queue:
        days = self._settings.referral_lapse_days
        chosen = referrals.Selection(since=now - round(days * timestamps.DAY) if days else None)
        count = referrals.count_open(self._database, chosen, MOST_OPEN + 1)
        first = referrals.open_page(self._database, chosen, 1).referrals
        oldest_at = first[0].decided_at if first else None
        return Queue(open=min(count, MOST_OPEN), capped=count > MOST_OPEN, oldest_at=oldest_at)

    def _verdicts(self, now: int) -> Verdicts | None:
        window = VerdictWindow(now + timestamps.SKEW, RECENT_VERDICTS)
        if not (cases := review_queries.reviewed_referrals(self._database, window)):
            return None
        waits = [max(case.reviewed_at - case.decided_at, 0) / timestamps.HOUR for case in cases]
        median, p90 = np.quantile(waits, (0.5, 0.9)).tolist()
        given = [case.verdict for case in cases]
        return Verdicts(
            referrals=len(cases),
            latest_at=str(timestamps.to_text(max(case.reviewed_at for case in cases))),
            median_wait_hours=median,
            p90_wait_hours=p90,
            approved=rate(given.count("approve"), given.count("approve") + given.count("decline")),
        )

    def _overrides(self) -> Overrides:
        counts = review_queries.standing_verdicts(self._database, RECENT_DECISIONS)

        def reversed_by(verdict: str, action: str) -> Rate:
            made = sum(count for (decided, _), count in counts.items() if decided == action)
            return rate(counts[action, verdict], made)

        return Overrides(
            decisions=counts.total(),
            approvals_declined=reversed_by("decline", "approve"),
            declines_approved=reversed_by("approve", "decline"),
        )

    def _matured(self, champion: Version, now: int) -> MaturedReviews | None:
        chosen_days = self._settings.outcome_horizon_days
        if horizon_of(champion.summary, chosen_days) is None or not champion.model.schema.is_binary:
            return None
        cutoffs = {maturity_cutoff(now, days) for days in horizons_in_use(self._store, chosen_days)}
        windows = [VerdictWindow(cutoff, MATURED_VERDICTS) for cutoff in sorted(cutoffs)]
        state = (
            champion.summary.checksum,
            monitor_queries.bookmark(self._database),
            [review_queries.fingerprint(self._database, window) for window in windows],
        )
        if self._counted is None or self._counted[0] != state:
            versions = DecidingVersions(self._store, now, chosen_days)
            loans = matured_reviews(self._database, versions, windows)
            self._counted = state, _count(loans, champion)
        return self._counted[1]


def _count(loans: Iterable[Loan], champion: Version) -> MaturedReviews:
    tallies, trusted = {"refer": ReviewTally(), "decline": ReviewTally()}, ReviewTally()
    for loan in loans:
        if loan.version.is_binary:
            risk = loan.reply.get("probability_of_default")
            tallies[loan.action].add(loan.status, risk)
            if loan.action == "refer" and is_trusted(loan.reply):
                trusted.add(loan.status, risk)
    return MaturedReviews(
        referrals=tallies["refer"].loans(),
        declines=tallies["decline"].loans(),
        catches=trusted.catches(),
        assumed_catches=champion.model.layer.costs.review_catches,
    )
