"""Keeps reviewers on different cases."""

from contextlib import suppress

from app.errors import LedgerUnavailableError
from app.ledger import holds
from app.ledger.database import Database
from app.ledger.referrals import Place
from app.review.cases import ReviewCases
from app.review.schemas import QueueQuery


class Holding:
    """Every method blocks. Cases can still be read while the ledger takes no writes."""

    def __init__(self, database: Database, cases: ReviewCases) -> None:
        self._database, self._cases = database, cases

    def take(self, decision_id: str, reviewer: str) -> str | None:
        """Holds the case, or else gives the colleague who does."""
        with suppress(LedgerUnavailableError):
            if (holder := holds.take(self._database, decision_id, reviewer)) != reviewer:
                return holder
        return None

    def release(self, reviewer: str, decision_id: str | None = None) -> None:
        with suppress(LedgerUnavailableError):
            holds.release(self._database, reviewer, decision_id)

    def of_others(self, reviewer: str) -> dict[str, str]:
        return holds.of_others(self._database, reviewer)

    def take_next(self, asked: QueueQuery, reviewer: str, left: str, place: Place) -> str | None:
        """The first free case after the one that was `left` at `place`, or else the oldest."""
        self.release(reviewer, left)
        passed = {left, *self.of_others(reviewer)}
        for start in (place, None):
            page: QueueQuery | None = asked.following(start) if start else asked
            while page:
                found, last = self._cases.queue(page, sees_protected=True)
                for decision_id in (case.decision_id for case in found):
                    if decision_id not in passed and not self.take(decision_id, reviewer):
                        return decision_id
                page = asked.following(last) if last else None
        return None
