"""Which declines still need a notice, and which are late."""

from typing import NamedTuple

from app.ledger import notices, timestamps
from app.ledger.database import Database
from app.ledger.referrals import Place
from scarf_client import DueNotice

MOST_COUNTED = 1000


class Backlog(NamedTuple):
    """Both stop at a cap. `late` leaves out declines from before the first notice was issued."""

    due: int
    late: int


class DueNotices:
    """Every method blocks. With 0 `days`, none is ever late."""

    def __init__(self, database: Database, days: float) -> None:
        self._database, self._allowed = database, round(days * timestamps.DAY)

    def page(self, size: int, after: Place | None) -> tuple[list[DueNotice], Place | None]:
        """Oldest first, with the place after which the next page starts."""
        found, now = notices.due_page(self._database, size + 1, after), timestamps.now()
        listed = []
        for due in found[:size]:
            due_at = due.since + self._allowed if self._allowed else None
            is_late = due_at is not None and due_at < now
            ids = due.application_id, due.decision_id
            listed.append(DueNotice(*ids, timestamps.to_text(due_at), is_late))
        return listed, Place(*found[size - 1][:2]) if len(found) > size else None

    def count(self, most: int) -> int:
        return notices.count_due(self._database, most)

    def backlog(self) -> Backlog:
        """Until SCARF issues its first notice, the lender is taken to send them by other means."""
        late, started = 0, notices.first_issued_at(self._database)
        if started and self._allowed:
            until = timestamps.now() - self._allowed
            late = notices.count_due(self._database, MOST_COUNTED, started, until)
        return Backlog(self.count(MOST_COUNTED), late)
