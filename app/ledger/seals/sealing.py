"""Extends the chain over the rows that are complete, and destroys the salts of erased ones."""

import os
import threading
from collections.abc import Collection, Sequence
from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field

from app.ledger import timestamps
from app.ledger.database import Database
from app.ledger.following import Frontier, last_sealed
from app.ledger.paging import Row, pages
from app.ledger.seals import format as form
from app.ledger.seals.format import BEFORE_ALL, FIRST_LINK, LAYOUTS, SALT_BYTES, Layout
from app.ledger.tables import newest_removal, seals


class Checkpoint(BaseModel):
    """The end of the chain. Only a copy that is kept elsewhere can show that it was rebuilt."""

    model_config = ConfigDict(frozen=True)

    format: Literal[1] = 1
    seal: int = Field(ge=0, lt=2**63)
    digest: str = Field(pattern="^[0-9a-f]{64}$")
    sealed_at: str | None


class Sealer:
    """For one thread at a time. Any number of processes may seal one ledger at once."""

    def __init__(self, database: Database) -> None:
        self.stopping = threading.Event()
        self._database = database
        self._frontiers = {name: Frontier(database, at.table) for name, at in LAYOUTS.items()}

    def seal(self, gives_way: bool = False) -> int:
        """Says how many rows it sealed. With `gives_way` it ends when it meets another sealer."""
        count = 0
        for name, layout in LAYOUTS.items():
            newest, is_done = self._frontiers[name].advance(), False
            while not is_done:
                sealed, is_done = self._seal_table(layout, newest)
                count += sealed
                if self.stopping.is_set() or (gives_way and not is_done):
                    return count
        return count

    def _seal_table(self, layout: Layout, newest: int) -> tuple[int, bool]:
        """The rows are hashed outside the lock, and it stops if they have changed meanwhile."""
        database, table, count = self._database, layout.table, 0
        with database.connection() as connection:
            last, removal = last_sealed(connection, table), connection.scalar(newest_removal())
        for page in pages(
            database, layout.query, BEFORE_ALL if last is None else last, newest, table
        ):
            salts = os.urandom(SALT_BYTES * len(page))
            leaves = form.pack_leaves(layout, page, salts)
            with database.bulk_step() as connection:
                now = last_sealed(connection, table), connection.scalar(newest_removal())
                if now != (last, removal) or self.stopping.is_set():
                    return count, False
                last = page[-1].sequence
                _append(connection, table.name, last, leaves, salts)
            count += len(page)
        return count, True


def checkpoint(database: Database, seal: int | None = None) -> Checkpoint | None:
    """The chain at that seal, or at its end. None if it has no such seal."""
    with database.connection() as connection:
        found = _head(connection, seal)
    if found is None:
        return None if seal else Checkpoint(seal=0, digest=FIRST_LINK, sealed_at=None)
    at = timestamps.to_text(found.sealed_at)
    return Checkpoint(seal=found.sequence, digest=found.digest, sealed_at=at)


def destroy_salts(connection: sa.Connection, table: sa.Table, sequences: Collection[int]) -> None:
    column, left = seals.c, sorted(sequences)
    query = sa.select(column.sequence, column.last_row, column.leaves, column.salts)
    query = query.where(column.table_name == table.name).order_by(column.last_row).limit(1)
    while left and (seal := connection.execute(query.where(column.last_row >= left[0])).first()):
        gone = {sequence for sequence in left if sequence <= seal.last_row}
        pairs = zip(form.leaves_in(seal.leaves), form.salts_in(seal.salts), strict=False)
        salts = b"".join(bytes(SALT_BYTES) if leaf[0] in gone else salt for leaf, salt in pairs)
        connection.execute(seals.update().where(column.sequence == seal.sequence), {"salts": salts})
        left = left[len(gone) :]


def _head(connection: sa.Connection, seal: int | None = None) -> Row | None:
    column = seals.c
    query = sa.select(column.sequence, column.sealed_at, column.digest)
    chosen: Sequence[sa.ColumnElement[bool]] = [] if seal is None else [column.sequence == seal]
    return connection.execute(
        query.where(*chosen).order_by(column.sequence.desc()).limit(1)
    ).first()


def _append(connection: sa.Connection, table: str, last: int, leaves: bytes, salts: bytes) -> None:
    head, now = _head(connection), timestamps.now()
    number, before = (head.sequence + 1, head.digest) if head else (1, FIRST_LINK)
    digest = form.link(before, number, now, table, last, leaves)
    row = {"sequence": number, "sealed_at": now, "table_name": table, "last_row": last}
    connection.execute(seals.insert(), row | {"digest": digest, "leaves": leaves, "salts": salts})
