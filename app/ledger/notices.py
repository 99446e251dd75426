"""Notices as they were issued, and the declines that still need one."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa

from app.errors import NoNoticeError
from app.ledger import timestamps
from app.ledger.database import Database
from app.ledger.events import NewEvent, add_event
from app.ledger.records import Record
from app.ledger.referrals import Place
from app.ledger.standing import is_latest, latest_decision, lock_for_verdict
from app.ledger.tables import decisions, due_notices, events, notices, verdicts
from scarf_client import Notice

_VERDICTS = (
    sa.select(sa.func.count())
    .where(verdicts.c.decision_sequence == decisions.c.sequence)
    .scalar_subquery()
)


class Due(NamedTuple):
    """The days for its notice count from `since`."""

    since: int
    sequence: int
    decision_id: str
    application_id: str


def record_notice(
    database: Database, decline: Record, verdict_number: int, content: Mapping[str, Any], by: str
) -> tuple[Notice, bool]:
    """The notice of that answer, and whether this call added it."""
    sequence = decline.sequence
    answer = {"decision_sequence": sequence, "verdict_number": verdict_number}
    with database.bulk_step() as connection:
        lock_for_verdict(connection, decline.application_id or "")
        current = sa.select(latest_decision(), _VERDICTS).where(decisions.c.sequence == sequence)
        if connection.execute(current).first() != (sequence, verdict_number):
            raise NoNoticeError(
                "The application was decided again or erased meanwhile, so no notice was issued. "
                "Try again.",
                "application_id",
            )
        if is_new := not connection.scalar(sa.select(notices.c.sequence).filter_by(**answer)):
            now, written = timestamps.now(), orjson.dumps(content).decode()
            row = answer | {"issued_at": now, "issued_by": by, "content": written}
            connection.execute(notices.insert(), row)
            details = {"decision_id": decline.decision_id, "template": content["template"]}
            add_event(connection, NewEvent("notice", by, None, details, now))
        return _read(connection, decisions.c.sequence == sequence)[sequence][-1], is_new


def notices_on(database: Database, sequences: Collection[int]) -> dict[int, list[Notice]]:
    """Each of these decisions' notices, in order. An erased one is left out."""
    with database.connection() as connection:
        return _read(connection, notices.c.decision_sequence.in_(sequences))


def last_notice(database: Database, application_id: str) -> Notice | None:
    with database.connection() as connection:
        found = _read(connection, decisions.c.application_id == application_id)
    return found[max(found)][-1] if found else None


def first_issued_at(database: Database) -> int | None:
    """From the audit log, which outlasts a purge."""
    query = sa.select(events.c.at).filter_by(kind="notice").order_by(events.c.sequence).limit(1)
    with database.connection() as connection:
        at: int | None = connection.scalar(query)
    return at


def due_page(database: Database, size: int, after: Place | None) -> list[Due]:
    """Oldest first."""
    due = _due(after, None).limit(size).subquery()
    query = sa.select(*due.c, decisions.c.decision_id, decisions.c.application_id)
    query = query.join_from(due, decisions, due.c.decision_sequence == decisions.c.sequence)
    with database.connection() as connection:
        return list(map(Due._make, connection.execute(query.order_by(*due.c))))


def count_due(
    database: Database, most: int, since: int | None = None, until: int | None = None
) -> int:
    """It stops at `most`, since the list is endless for a lender who sends notices elsewhere."""
    due = _due(None if since is None else Place(since, 0), until).limit(most).subquery()
    with database.connection() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(due)) or 0


def _due(after: Place | None, until: int | None) -> sa.Select[*tuple[Any, ...]]:
    since, sequence = place = due_notices.c.since, due_notices.c.decision_sequence
    query = sa.select(*place).where(is_latest(sequence)).order_by(*place)
    if after:
        query = query.where(sa.tuple_(*place) > tuple(after))
    return query if until is None else query.where(since < until)


def _read(connection: sa.Connection, chosen: sa.ColumnElement[bool]) -> dict[int, list[Notice]]:
    is_superseded = (latest_decision() != decisions.c.sequence) | (
        notices.c.verdict_number != _VERDICTS
    )
    query = sa.select(notices, *decisions.c["decision_id", "application_id"])
    query = query.add_columns(is_superseded.label("superseded")).join_from(notices, decisions)
    rows = connection.execute(query.where(chosen, notices.c.content.is_not(None))).all()
    found: dict[int, list[Notice]] = defaultdict(list)
    for row in sorted(rows):
        stored = row._asdict() | {"issued_at": timestamps.to_text(row.issued_at)}
        found[row.decision_sequence].append(Notice.read(orjson.loads(row.content) | stored))
    return found
