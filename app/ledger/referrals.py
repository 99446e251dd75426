"""The queue of open referrals. A page costs the same however long the ledger or the queue is."""

from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa

from app.ledger import timestamps
from app.ledger.database import Database
from app.ledger.standing import is_latest
from app.ledger.tables import decisions, open_referrals
from scarf_client import Referral


class Place(NamedTuple):
    """Where a case stands in the queue, which is in this order."""

    decided_at: int
    sequence: int


class Selection(NamedTuple):
    """Open cases with this cause, referred from `since` up to `until`. None sets no bound."""

    cause: str | None = None
    since: int | None = None
    until: int | None = None


class QueuePage(NamedTuple):
    """`last` is the place after which the next page starts, or None if there is none."""

    referrals: list[Referral]
    last: Place | None


def open_page(
    database: Database, chosen: Selection, size: int, after: Place | None = None
) -> QueuePage:
    """Oldest first. Cases that close meanwhile do not shift the pages."""
    queue, column = _places(chosen, after).limit(size + 1).subquery(), decisions.c
    query = sa.select(
        column.decided_at, column.sequence, column.decision_id, column.application_id, column.reply
    )
    query = query.join_from(queue, decisions, queue.c.decision_sequence == column.sequence)
    with database.connection() as connection:
        rows = connection.execute(query.order_by(*queue.c)).all()
    now = timestamps.now()
    last = Place(*rows[size - 1][:2]) if len(rows) > size else None
    return QueuePage([_referral(row, now) for row in rows[:size]], last)


def count_open(database: Database, chosen: Selection, most: int) -> int:
    """It stops counting at `most`, since a lender who records no verdicts has an endless queue."""
    query = sa.select(sa.func.count()).select_from(_places(chosen).limit(most).subquery())
    with database.connection() as connection:
        return connection.scalar(query) or 0


def open_among(database: Database, sequences: list[int], since: int | None) -> set[int]:
    query = _places(Selection(since=since)).where(open_referrals.c.decision_sequence.in_(sequences))
    with database.connection() as connection:
        return {sequence for _, sequence in connection.execute(query)}


def _places(chosen: Selection, after: Place | None = None) -> sa.Select[*tuple[Any, ...]]:
    column = open_referrals.c
    place = column.decided_at, column.decision_sequence
    query = sa.select(*place).distinct().order_by(*place)
    query = query.where(is_latest(column.decision_sequence))
    if chosen.cause is not None:
        query = query.where(column.cause == chosen.cause)
    # One lower bound, since SQLite would seek by only one of two.
    starts = [start for start in (after, chosen.since and Place(chosen.since, 0)) if start]
    if starts:
        query = query.where(sa.tuple_(*place) > tuple(max(starts)))
    if chosen.until is not None:
        query = query.where(column.decided_at <= chosen.until)
    return query


def _referral(row: sa.Row[*tuple[Any, ...]], now: int) -> Referral:
    return Referral.read(
        orjson.loads(row.reply)
        | {
            "decision_id": row.decision_id,
            "application_id": row.application_id,
            "decided_at": timestamps.to_text(row.decided_at),
            "age_hours": max(now - row.decided_at, 0) / timestamps.HOUR,
        }
    )
