"""Keeps an application to one standing decision, whoever decides on it at the same moment."""

import time
import zlib
from collections.abc import Callable, Collection
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import sqlalchemy as sa

from app.errors import LedgerUnavailableError
from app.ledger.candidates import MOST_CANDIDATES
from app.ledger.database import Database, placeholders
from app.ledger.tables import decisions, latest_verdict, notices, verdicts

_LOCKS = 64  # applications share these, since one each would exhaust the server in a large batch
_IDS_A_STATEMENT = 10_000
_PATIENCE_SECONDS = 4
_KEY = "to_regclass('decisions')::oid::int"  # so that each product has its own locks

# Written out, since SQLAlchemy takes longer to expand the list than the database to answer.
_EARLIER = (
    "SELECT application_id, coalesce(amount, 0), NULL FROM verdicts"
    " WHERE (verdict = 'decline' OR amount IS NOT NULL) AND sequence IN"
    " (SELECT max(sequence) FROM verdicts WHERE application_id IN ({}) GROUP BY application_id)"
    " UNION ALL SELECT application_id, NULL, reply FROM decisions WHERE sequence IN (SELECT (SELECT"
    " sequence FROM decisions WHERE application_id = asked.column1 ORDER BY sequence DESC LIMIT 1)"
    " FROM (VALUES ({})) asked)"
)
_ANY_OFFER = 'offer":{'  # whether made, taken or handed on


class Earlier(NamedTuple):
    """What bears on some applications, by their ids.

    `ceilings` has the lower amount of a person's last verdict, or 0 for a decline. `replies` has
    each last reply that names an offer.
    """

    ceilings: dict[str, float]
    replies: dict[str, str]


def shared_locks(database: Database, application_ids: Collection[str]) -> str:
    """A statement after which no verdict is given on these until the transaction ends."""
    if database.is_sqlite or not application_ids:  # SQLite has one writer at a time
        return ""
    locks = ",".join(map(str, set(map(_lock_of, application_ids))))
    return f"SELECT pg_advisory_xact_lock_shared({_KEY}, n) FROM unnest(ARRAY[{locks}]) n"


def lock_for_verdict(connection: sa.Connection, application_id: str) -> None:
    """It polls, since decisions would queue behind a lock that it waited for."""
    if connection.dialect.name == "sqlite":
        return
    attempt = sa.text(f"SELECT pg_try_advisory_xact_lock({_KEY}, {_lock_of(application_id)})")
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not connection.scalar(attempt):
        if time.monotonic() > deadline:
            raise LedgerUnavailableError("a decision is still being recorded")
        time.sleep(0.005)


def earlier_on(connection: sa.Connection, application_ids: Collection[str]) -> Earlier:
    """In one statement, since every call pays for it."""
    ids, found = tuple(application_ids), Earlier({}, {})
    for start in range(0, len(ids), _IDS_A_STATEMENT):
        part = ids[start : start + _IDS_A_STATEMENT]
        places = placeholders(len(part), connection.dialect.paramstyle)
        query = _EARLIER.format(places, places.replace(",", "),("))
        for application_id, ceiling, reply in connection.exec_driver_sql(query, part * 2).all():
            if reply is None:
                found.ceilings[application_id] = ceiling
            elif _ANY_OFFER in reply:
                found.replies[application_id] = reply
    return found


def last_word(
    connection: sa.Connection, application_id: str, besides: str
) -> sa.Row[str, str, float | None] | None:
    """The last verdict of anyone else on any decision of the application."""
    column = verdicts.c
    query = sa.select(column.verdict, column.reviewer, column.amount)
    query = query.filter_by(application_id=application_id).where(column.reviewer != besides)
    return connection.execute(query.order_by(column.sequence.desc()).limit(1)).first()


def latest_decision() -> sa.ScalarSelect[int]:
    """For a query on `decisions`: the sequence of the last on the same application, or null."""
    other = decisions.alias()
    is_same = other.c.application_id == sa.func.nullif(decisions.c.application_id, "")
    latest = sa.select(other.c.sequence).where(is_same).order_by(other.c.sequence.desc())
    return latest.limit(1).correlate(decisions).scalar_subquery()


def is_latest(sequence: sa.ColumnElement[int]) -> sa.ColumnElement[bool]:
    """For a list that triggers keep. They miss a row that commits along with a later decision."""
    latest = sa.select(latest_decision()).select_from(decisions)
    latest = latest.where(decisions.c.sequence == sequence)
    return sa.func.coalesce(latest.scalar_subquery(), 0) <= sequence


def answered_since(database: Database, moment: int) -> set[int]:
    """The decisions with a verdict or a notice since then."""
    query = sa.union(
        sa.select(verdicts.c.decision_sequence).where(verdicts.c.recorded_at >= moment),
        sa.select(notices.c.decision_sequence).where(notices.c.issued_at >= moment),
    )
    with database.connection() as connection:
        return set(connection.scalars(query))


def upholding(
    database: Database, sequences: Collection[int], goes: Callable[[int], bool]
) -> set[int]:
    """Those that must stay as long as any decision on their application does.

    Without its latest decision, or a person's decline or lower amount, another answer would stand.
    """
    column, found = decisions.c, set[int]()
    given = column.application_id
    theirs = sa.select(given).where(column.sequence.in_(sequences), given != "").correlate(None)
    shared = sa.select(given).where(given.in_(theirs)).group_by(given).correlate(None)
    shared = shared.having(sa.func.count().between(2, MOST_CANDIDATES))
    is_lowered = sa.exists().where(
        verdicts.c.decision_sequence == column.sequence, verdicts.c.amount.is_not(None)
    )
    query = sa.select(given, column.sequence, column.decision, latest_verdict())
    query = query.add_columns(is_lowered.label("is_lowered"))
    query = query.where(given.in_(shared))
    with database.connection() as connection:
        rows = connection.execute(query.order_by(given, column.sequence)).all()
    for _, group in groupby(rows, itemgetter(0)):
        every = list(group)
        if not all(goes(row.sequence) for row in every):
            found.update(
                row.sequence for row in every if row.verdict == "decline" or row.is_lowered
            )
            if len({row.verdict or row.decision for row in every}) > 1:
                found.add(every[-1].sequence)
    return found.intersection(sequences)


def _lock_of(application_id: str) -> int:
    return zlib.crc32(application_id.encode()) % _LOCKS
