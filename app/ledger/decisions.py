"""Writes decisions, and reads them back."""

import hashlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import fields
from functools import cache
from itertools import chain
from typing import Any

import sqlalchemy as sa

from app.errors import KeyTakenError
from app.ledger import standing, timestamps, trial
from app.ledger.database import Database, placeholders
from app.ledger.paging import in_order
from app.ledger.records import EarlierCall, Entry, Record
from app.ledger.standing import Earlier
from app.ledger.tables import (
    decided_in,
    decisions,
    erased_keys,
    latest_loss,
    latest_outcome,
    latest_verdict,
)

# One statement for many rows: the driver gives up the GIL once, not once a row.
ROWS_PER_STATEMENT = 64


class Ledger:
    """Every method blocks, and raises `LedgerUnavailableError` if the database fails."""

    def __init__(self, database: Database) -> None:
        self.database = database
        column = decisions.c
        self._by_key: sa.Executable = sa.union_all(
            sa.select(*column["request_key", "request_digest", "reply", "position"]).where(
                column.request_key.in_(sa.bindparam("keys", expanding=True))
            ),
            sa.select(erased_keys.c.digest, sa.null(), sa.null(), sa.null()).where(
                erased_keys.c.digest.in_(sa.bindparam("erased", expanding=True))
            ),
        ).order_by("request_key", "position")
        latest = (
            sa.select(sa.func.max(column.sequence))
            .where(column.application_id.in_(sa.bindparam("ids", expanding=True)))
            .group_by(column.application_id)
            .correlate(None)
        )
        self._last_decided = sa.select(column.application_id, column.model_version).where(
            column.sequence.in_(latest)
        )

    def append(
        self,
        entries: Sequence[Entry],
        revise: Callable[[Earlier], Sequence[Entry]] | None = None,
        confirm: Callable[[], None] | None = None,
    ) -> None:
        """Commit all the entries durably, or none.

        If anything earlier bears on the applications, `revise` gets that and gives the entries
        anew. `confirm` may raise, once every lock is held and only the commit is left.
        """
        database = self.database
        ids = {entry.application_id for entry in entries if entry.application_id}
        with database.transaction(standing.shared_locks(database, ids)) as connection:
            if revise and any(earlier := standing.earlier_on(connection, ids)):
                entries = revise(earlier)
            for start in range(0, len(entries), ROWS_PER_STATEMENT):
                part = entries[start : start + ROWS_PER_STATEMENT]
                statement = _insert(len(part), connection.dialect.paramstyle)
                try:
                    connection.exec_driver_sql(statement, tuple(chain.from_iterable(part)))
                except sa.exc.IntegrityError:
                    if any(entry.request_key for entry in part):
                        raise KeyTakenError from None
                    raise
            if confirm:
                confirm()
        database.note_write()

    def earlier_calls(self, keys: Collection[str]) -> dict[str, EarlierCall]:
        found: dict[str, EarlierCall] = {}
        erased = {tombstone(key): key for key in keys}
        asked = {"keys": list(keys), "erased": list(erased)}
        with self.database.connection() as connection:
            for key, digest, reply, _ in connection.execute(self._by_key, asked).all():
                call = found.setdefault(erased.get(key, key), EarlierCall(set(), []))
                call.digests.add(digest)
                call.replies.append(reply)
        return found

    def latest_versions(self, application_ids: Collection[str]) -> dict[str, str]:
        """The version that last decided each of these applications, if any has."""
        with self.database.connection() as connection:
            found = connection.execute(self._last_decided, {"ids": list(application_ids)})
            return dict(found.all())

    def check_writable(self) -> None:
        """Raises unless a decision could be recorded now."""
        trial.check_writable(self.database)

    def find(self, decision_id: str) -> Record | None:
        if not timestamps.DECISION_ID.fullmatch(decision_id):
            return None
        with self.database.connection() as connection:
            query = _select_records().where(decisions.c.decision_id == decision_id)
            row = connection.execute(query).first()
        return Record(*row) if row else None

    def standing(self, application_id: str) -> Record | None:
        """The last decision on an application."""
        if not application_id or "\0" in application_id:
            return None
        sequence = decisions.c.sequence
        latest = sa.select(sa.func.max(sequence)).where(
            decisions.c.application_id == application_id
        )
        query = _select_records().where(sequence == latest.correlate(None).scalar_subquery())
        with self.database.connection() as connection:
            row = connection.execute(query).first()
        return Record(*row) if row else None

    def of_application(self, application_id: str, after: int, most: int) -> list[Record]:
        """In decision order, from the first whose sequence is past `after`."""
        column = decisions.c
        # Found first, or PostgreSQL may walk the whole ledger in order, hoping for early matches.
        matching = sa.select(column.sequence).where(column.application_id == application_id)
        found = matching.cte().prefix_with("MATERIALIZED", dialect="postgresql").c.sequence
        page = sa.select(found).where(found > after).order_by(found).limit(most)
        query = _select_records().where(column.sequence.in_(page))
        with self.database.connection() as connection:
            rows = connection.execute(query).all()
        return [Record(*row) for row in sorted(rows)]

    def known_applications(self, application_ids: Collection[str]) -> list[str]:
        """Those of these that have a decision."""
        given = decisions.c.application_id
        query = sa.select(given).where(given.in_(application_ids)).distinct().order_by(given)
        with self.database.connection() as connection:
            return list(connection.scalars(query))

    def records(
        self, version: str | None = None, since: int | None = None, until: int | None = None
    ) -> Iterator[Record]:
        """In decision order, from `since` up to but not including `until`."""
        query = _select_records().where(*decided_in(since, until))
        if version is not None:
            query = query.where(decisions.c.model_version == version)
        return (Record(*row) for row in in_order(self.database, query))

    def recent_counts(self, window: int) -> dict[str, int]:
        """How many of the last `window` decisions took each action."""
        newest = sa.select(decisions.c.decision).order_by(decisions.c.sequence.desc())
        recent = newest.limit(window).subquery()
        query = sa.select(recent.c.decision, sa.func.count()).group_by(recent.c.decision)
        with self.database.connection() as connection:
            return dict(connection.execute(query).all())


def tombstone(request_key: str) -> str:
    """What is kept of an erased decision's key."""
    return hashlib.sha256(request_key.encode()).hexdigest()[:20]


def _select_records() -> sa.Select[*tuple[Any, ...]]:
    stored = [decisions.c[field.name] for field in fields(Record) if field.name in decisions.c]
    return sa.select(
        *stored, latest_outcome(), latest_loss(), latest_verdict(), standing.latest_decision()
    )


@cache
def _insert(rows: int, paramstyle: str) -> str:
    """Written out because SQLAlchemy would compile a many-row insert anew on every call."""
    row = f"({placeholders(len(Entry._fields), paramstyle)})"
    return f"INSERT INTO decisions ({', '.join(Entry._fields)}) VALUES {', '.join([row] * rows)}"
