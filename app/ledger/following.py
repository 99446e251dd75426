"""How far a table can be followed without skipping a row that is yet to be committed.

PostgreSQL numbers a row before its commit, so a slow writer may fill a gap behind a reader. Such a
writer took its lock on the table before its number, and keeps it until it ends. The rows up to the
newest are therefore complete once all who held that lock at the time have gone.
"""

import time
from typing import NamedTuple

import sqlalchemy as sa

from app.ledger.database import Database
from app.ledger.tables import seals

PATIENCE_SECONDS = 0.25
_WRITERS = sa.text(
    "SELECT virtualtransaction FROM pg_locks"
    " WHERE relation = to_regclass(:name) AND mode = 'RowExclusiveLock' AND granted"
    " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)


class _Sighting(NamedTuple):
    newest: int
    writers: frozenset[str]


class Frontier:
    """For one thread at a time. SQLite has one writer, so its commits are always in order."""

    def __init__(self, database: Database, table: sa.Table) -> None:
        self._database, self._table = database, table
        self._settled = 0
        self._awaited: _Sighting | None = None

    def advance(self) -> int:
        """A sequence up to which no row is still to come. It waits briefly for the writers."""
        first = now = self._look()
        deadline = time.monotonic() + PATIENCE_SECONDS
        while first.writers & now.writers and time.monotonic() < deadline:
            time.sleep(0.005)
            now = self._look()
        if not first.writers & now.writers:
            self._settled, self._awaited = first.newest, None
        elif self._awaited is None:
            self._settled, self._awaited = max(self._settled, self._last_sealed()), first
        elif (
            not self._awaited.writers & now.writers
        ):  # so that slow writers in turn cannot stall it
            self._settled, self._awaited = self._awaited.newest, first
        return self._settled

    def _look(self) -> _Sighting:
        with self._database.connection() as connection:
            newest = connection.scalar(sa.select(sa.func.max(self._table.c.sequence))) or 0
            if self._database.is_sqlite:
                return _Sighting(newest, frozenset())
            writers = connection.scalars(_WRITERS, {"name": self._table.name})
            return _Sighting(newest, frozenset(writers))

    def _last_sealed(self) -> int:
        with self._database.connection() as connection:
            return last_sealed(connection, self._table) or 0


def last_sealed(connection: sa.Connection, table: sa.Table) -> int | None:
    query = sa.select(sa.func.max(seals.c.last_row)).where(seals.c.table_name == table.name)
    last: int | None = connection.scalar(query)
    return last
