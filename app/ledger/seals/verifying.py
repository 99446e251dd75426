"""Checks the chain, and every row against it. It writes nothing."""

import struct
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np
import orjson
import sqlalchemy as sa

from app.ledger.database import Database
from app.ledger.erasure import blanks
from app.ledger.paging import Row, pages
from app.ledger.seals import format as form
from app.ledger.seals.format import BEFORE_ALL, FIRST_LINK, LAYOUTS, Layout, Leaf
from app.ledger.seals.sealing import Checkpoint
from app.ledger.tables import IS_REMOVAL, decisions, events, seals

MOST_LISTED = 100


class Fault(NamedTuple):
    """`place` is the kind of row, which has this `sequence`."""

    place: str
    sequence: int
    problem: str


@dataclass
class Verification:
    """`sealed` and `unsealed` count rows by table. Only the first `faults` are listed."""

    sealed: Counter[str] = field(default_factory=Counter)
    unsealed: Counter[str] = field(default_factory=Counter)
    erased: int = 0
    purged: int = 0
    fault_count: int = 0
    faults: list[Fault] = field(default_factory=list)

    def add(self, faults: list[Fault]) -> None:
        self.fault_count += len(faults)
        self.faults += faults[: MOST_LISTED - len(self.faults)]


class _Removals:
    """The decisions that the audit log says were erased, with when and by whom, or purged."""

    def __init__(self, database: Database) -> None:
        self.erased: dict[int, tuple[int, str]] = {}
        self.purged = np.empty(0, np.int64)
        self._database, self._last = database, 0

    def read_on(self) -> bool:
        """Says whether there were more."""
        column, before, purged = events.c, self._last, [self.purged]
        query = sa.select(*column["sequence", "kind", "at", "actor", "covers", "details"])
        query = query.where(IS_REMOVAL, column.covers.is_not(None))
        for event in chain.from_iterable(pages(self._database, query, before, table=events)):
            self._last = event.sequence
            try:
                covered = np.array(orjson.loads(event.covers), np.int64).ravel()
                shown = orjson.loads(event.details)
                count = shown["decisions"] if event.kind == "purge" else len(shown["decision_ids"])
            except (ValueError, TypeError, OverflowError, KeyError):
                continue
            if count != len(covered):  # an event excuses no more than the log shows
                continue
            if event.kind == "purge":
                purged.append(covered)
            else:
                self.erased |= dict.fromkeys(covered.tolist(), (event.at, event.actor))
        if len(purged) > 1:
            self.purged = np.sort(np.concatenate(purged))
        return self._last != before

    def was_purged(self, decision: int) -> bool:
        if not (len(self.purged) and decision <= self.purged[-1]):
            return False
        return bool(self.purged[self.purged.searchsorted(decision)] == decision)


def verify(database: Database, kept: Checkpoint | None = None) -> Verification:
    found, removals = Verification(), _Removals(database)
    removals.read_on()
    ends = dict.fromkeys(LAYOUTS, BEFORE_ALL)
    number, digest, is_reached = 0, FIRST_LINK, kept is None or kept.seal == 0
    while seal := _seal_after(database, number):
        if kept and seal.sequence == kept.seal:
            is_reached = True
            if seal.digest != kept.digest:
                differs = "differs from the checkpoint, so the chain was rebuilt or is another's"
                found.add([Fault("seal", seal.sequence, differs)])
        if problem := _broken_link(seal, number, digest):
            found.add([Fault("seal", number + 1, problem)])
        number, digest = seal.sequence, seal.digest
        if seal.table_name not in LAYOUTS or not isinstance(seal.last_row, int):
            continue
        layout, after = LAYOUTS[seal.table_name], ends[seal.table_name]
        ends[seal.table_name] = seal.last_row
        if not problem:
            faults = list(_faults_under(database, seal, layout, after, removals))
            while faults and removals.read_on():  # an erasure or a purge is running meanwhile
                faults = list(_faults_under(database, seal, layout, after, removals))
            found.add(faults)
            found.sealed[seal.table_name] += len(seal.salts) // form.SALT_BYTES
    if kept and not is_reached:
        problem = "is in the checkpoint and not in the ledger, which was cut short or is another"
        found.add([Fault("seal", kept.seal, problem)])
    for name, layout in LAYOUTS.items():
        rest = sa.select(sa.func.count()).where(layout.table.c.sequence > ends[name])
        lowest = sa.select(sa.func.count()).where(layout.table.c.sequence == BEFORE_ALL)
        with database.connection() as connection:
            found.unsealed[name] = connection.scalar(rest) or 0
            if connection.scalar(lowest):
                found.add([Fault(layout.noun, BEFORE_ALL, "was added before all sealed rows")])
    found.erased, found.purged = len(removals.erased), len(removals.purged)
    return found


def _seal_after(database: Database, number: int) -> Row | None:
    query = sa.select(seals).where(seals.c.sequence > number).order_by(seals.c.sequence).limit(1)
    with database.connection() as connection:
        return connection.execute(query).first()


def _broken_link(seal: Row, number: int, before: str) -> str | None:
    if seal.sequence != number + 1:
        return "was removed"
    parts = seal.sequence, seal.sealed_at, seal.table_name, seal.last_row, seal.leaves
    try:
        is_whole = len([*form.leaves_in(seal.leaves)]) * form.SALT_BYTES == len(bytes(seal.salts))
        return None if is_whole and form.link(before, *parts) == seal.digest else "was changed"
    except (struct.error, TypeError):
        return "was changed"


def _faults_under(
    database: Database, seal: Row, layout: Layout, after: int, removals: _Removals
) -> Iterator[Fault]:
    pairs = zip(form.leaves_in(seal.leaves), form.salts_in(seal.salts), strict=True)
    left = {leaf.sequence: (leaf, salt) for leaf, salt in pairs}
    is_personal = layout.table is not events
    for row in chain.from_iterable(
        pages(database, layout.query, after, seal.last_row, layout.table)
    ):
        if (sealed := left.pop(row[0], None)) is None:
            yield Fault(layout.noun, row[0], "was added among sealed rows")
        elif layout.table is decisions and removals.was_purged(row[0]):
            yield Fault(layout.noun, row[0], "is still there, although a purge names it")
        elif not _is_true(layout, row, *sealed, removals.erased if is_personal else {}):
            yield Fault(layout.noun, row[0], "was changed, or is another row in its place")
    for leaf, _ in left.values():
        if not (is_personal and removals.was_purged(leaf.decision)):
            yield Fault(layout.noun, leaf.sequence, "was removed, and no purge names it")


def _is_true(
    layout: Layout, row: Row, leaf: Leaf, salt: bytes, erased: dict[int, tuple[int, str]]
) -> bool:
    now = layout.leaf(row, salt)
    if leaf.decision not in erased:
        return now == leaf
    left = blanks(row, *erased[leaf.decision]) if layout.table is decisions else {}
    values = row[-len(layout.personal) :]
    return now[:3] == leaf[:3] and values == tuple(map(left.get, layout.personal))
