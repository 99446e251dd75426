"""Keeps an application to one standing decision, whoever decides on it at the same moment."""

import time
import zlib
from collections.abc import Collection

import sqlalchemy as sa

from app.errors import LedgerUnavailableError
from app.ledger.database import Database
from app.ledger.tables import decisions, verdicts

_LOCKS = 64  # applications share these, since one each would exhaust the server in a large batch
_IDS_A_STATEMENT = 10_000
_PATIENCE_SECONDS = 4
_KEY = "to_regclass('decisions')::oid::int"  # so that each product has its own locks

_LAST_VERDICTS = (
    sa.select(sa.func.max(verdicts.c.sequence))
    .where(verdicts.c.application_id.in_(sa.bindparam("ids", expanding=True)))
    .group_by(verdicts.c.application_id)
    .correlate(None)
)
_DECLINED = sa.select(verdicts.c.application_id).where(
    verdicts.c.sequence.in_(_LAST_VERDICTS), verdicts.c.verdict == "decline"
)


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


def declined_by_people(connection: sa.Connection, application_ids: Collection[str]) -> set[str]:
    """Those on which a person's last word is a decline."""
    ids, found = list(application_ids), set[str]()
    for start in range(0, len(ids), _IDS_A_STATEMENT):
        found.update(connection.scalars(_DECLINED, {"ids": ids[start : start + _IDS_A_STATEMENT]}))
    return found


def latest_decision() -> sa.ScalarSelect[int]:
    """For a query on `decisions`: the sequence of the last on the same application, or null."""
    other = decisions.alias()
    is_same = other.c.application_id == sa.func.nullif(decisions.c.application_id, "")
    latest = sa.select(other.c.sequence).where(is_same).order_by(other.c.sequence.desc())
    return latest.limit(1).correlate(decisions).scalar_subquery()


def _lock_of(application_id: str) -> int:
    return zlib.crc32(application_id.encode()) % _LOCKS
