"""Which events the webhook has yet to deliver, and who may send the next."""

import secrets
from collections.abc import Collection
from typing import Any, NamedTuple

import sqlalchemy as sa

from app.ledger import timestamps
from app.ledger.database import Database
from app.ledger.events import Kind, events_after
from app.ledger.tables import events
from app.ledger.tables import webhook_cursor as cursor
from app.ledger.tables import webhook_retries as retries
from app.ledger.timestamps import SECOND

# A time that is further ahead than any lease or pause was written before the clock went back.
_FURTHEST_AHEAD = 600 * SECOND


class Lease(NamedTuple):
    """The right to send one event. The counts are of its earlier attempts, until it is deferred."""

    holder: str
    cursor_id: str
    event: dict[str, Any]
    is_deferred: bool
    failures: int
    refusals: int


class Outbox:
    """The events of these kinds. Any number of processes may share one ledger's."""

    def __init__(self, database: Database, kinds: Collection[Kind]) -> None:
        self._database, self._kinds = database, kinds
        is_waiting = events.c.kind.in_(kinds) & (events.c.sequence > cursor.c.event_sequence)
        self._next = sa.select(sa.func.min(events.c.sequence)).where(is_waiting).scalar_subquery()

    def start(self, since: int) -> None:
        """Puts the cursor before the events since then, unless the ledger already has one."""
        sequence = events.c.sequence
        with self._database.bulk_step() as connection:
            if connection.scalar(sa.select(cursor.c.id)):
                return
            # Bounded above, since a wrong clock may have stamped an old event in the future.
            is_new = events.c.at.between(since, timestamps.now() + 60 * SECOND)
            first = connection.scalar(sa.select(sa.func.min(sequence)).where(is_new))
            passed = first - 1 if first else connection.scalar(sa.select(sa.func.max(sequence)))
            row = {"id": secrets.token_hex(16), "event_sequence": passed or 0}
            connection.execute(cursor.insert().values(failures=0, refusals=0, until=0), row)

    def take(self, seconds: float) -> Lease | None:
        """None if nothing is due, or if another sender has the lease. That costs only a read."""
        now = self._clock()
        first_due = sa.select(sa.func.min(retries.c.event_sequence))
        due = first_due.where(_has_passed(retries.c.due_at, now)).scalar_subquery()
        query = sa.select(cursor, self._next.label("next"), due.label("due"))
        with self._database.connection() as connection:
            row = connection.execute(query.where(_has_passed(cursor.c.until, now))).first()
        if row is None or not (row.next or row.due):
            return None
        after = row.event_sequence if row.next else row.due - 1
        if not (found := events_after(self._database, after, 1, self._kinds)):
            return None
        holder = secrets.token_hex(8)
        unchanged = cursor.update().filter_by(until=row.until, holder=row.holder)
        with self._database.connection() as connection:
            change = unchanged.values(holder=holder, until=self._clock(seconds))
            if not connection.execute(change).rowcount:
                return None
        return Lease(holder, row.id, found[0], not row.next, row.failures, row.refusals)

    def renew(self, lease: Lease, seconds: float) -> None:
        with self._database.connection() as connection:
            self._hold(connection, lease, seconds)

    def delivered(self, lease: Lease) -> None:
        with self._database.transaction() as connection:
            if self._pass(connection, lease, 0):
                sequence = lease.event["sequence"]
                connection.execute(retries.delete().filter_by(event_sequence=sequence))

    def failed(self, lease: Lease, is_refusal: bool, pause: float) -> None:
        """The event stays the next, and nobody sends during the pause."""
        counts = {"failures": lease.failures + 1, "refusals": lease.refusals + is_refusal}
        with self._database.connection() as connection:
            self._hold(connection, lease, pause, **counts)

    def defer(self, lease: Lease, seconds: float, pause: float) -> None:
        """Later events go ahead after the pause, and this one is due again after `seconds`."""
        sequence = lease.event["sequence"]
        with self._database.transaction() as connection:
            if self._pass(connection, lease, pause):
                connection.execute(retries.delete().filter_by(event_sequence=sequence))
                row = {"event_sequence": sequence, "due_at": self._clock(seconds)}
                connection.execute(retries.insert().values(row))

    def backlog_seconds(self) -> float:
        """The age of the first event that is not delivered, or 0 without one."""
        deferred = sa.select(sa.func.min(retries.c.event_sequence)).scalar_subquery()
        with self._database.connection() as connection:
            first = sa.select(sa.func.coalesce(deferred, self._next)).select_from(cursor)
            query = sa.select(events.c.at).filter_by(sequence=connection.scalar(first))
            at: int | None = connection.scalar(query)
        return 0 if at is None else max(timestamps.now() - at, 0) / SECOND

    def _pass(self, connection: sa.Connection, lease: Lease, pause: float) -> bool:
        moved = {"event_sequence": lease.event["sequence"], "failures": 0, "refusals": 0}
        return self._hold(connection, lease, pause, **({} if lease.is_deferred else moved))

    def _hold(self, connection: sa.Connection, lease: Lease, seconds: float, **values: int) -> bool:
        """False if another sender has taken over, who then sends the event again."""
        change = cursor.update().filter_by(holder=lease.holder)
        return connection.execute(change.values(until=self._clock(seconds), **values)).rowcount > 0

    def _clock(self, seconds_ahead: float = 0) -> sa.ColumnElement[int]:
        """PostgreSQL's own, since the clocks of replicas may differ."""
        ahead = round(seconds_ahead * SECOND)
        if self._database.is_sqlite:
            return sa.literal(timestamps.now() + ahead)
        return sa.cast(sa.extract("epoch", sa.func.now()) * SECOND, sa.BigInteger) + ahead


def _has_passed(moment: sa.Column[int], now: sa.ColumnElement[int]) -> sa.ColumnElement[bool]:
    return (moment <= now) | (moment > now + _FURTHEST_AHEAD)
