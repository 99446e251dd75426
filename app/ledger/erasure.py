"""Erases the personal data of decisions, or purges them whole. Each step logs itself."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa

from app.ledger import timestamps
from app.ledger.candidates import MOST_CANDIDATES
from app.ledger.database import Database
from app.ledger.decisions import tombstone
from app.ledger.events import NewEvent, add_event
from app.ledger.paging import Row, pages
from app.ledger.records import TAKES_OFFER, stress_in, takes_offer
from app.ledger.seals.sealing import destroy_salts
from app.ledger.tables import decisions, erased_keys, notices, outcomes, servicing, verdicts

# An exact sum could be traced back to its borrower.
_PERSONAL = {
    outcomes: ("loss",),
    servicing: ("loss",),
    verdicts: ("application_id", "reasons", "note", "amount"),
    notices: ("content",),
}
_IDS_A_STEP = 1000


class Owner(NamedTuple):
    application_id: str | None
    customer_id: str | None


def find_decisions(database: Database, column: str, ids: Collection[str]) -> dict[int, Owner]:
    """Those that are not erased and have one of the ids, by sequence."""
    given, found = sorted(one for one in ids if one and "\0" not in one), dict[int, Owner]()
    query = sa.select(*decisions.c["sequence", *Owner._fields])
    query = query.where(decisions.c.erased_at.is_(None))
    with database.connection() as connection:
        for start in range(0, len(given), _IDS_A_STEP):
            is_named = decisions.c[column].in_(given[start : start + _IDS_A_STEP])
            rows = connection.execute(query.where(is_named))
            found |= {sequence: Owner(*ids) for sequence, *ids in rows}
    return found


def without_customer(
    database: Database, application_id: str, customer_ids: Collection[str]
) -> list[int]:
    """An application's decisions that name no customer, unless they may be somebody else's."""
    query = sa.select(decisions.c.sequence, decisions.c.customer_id).limit(MOST_CANDIDATES + 1)
    with database.connection() as connection:
        rows = connection.execute(query.where(decisions.c.application_id == application_id)).all()
    is_theirs = len(rows) <= MOST_CANDIDATES and all(c in customer_ids for _, c in rows if c)
    return [sequence for sequence, customer in rows if is_theirs and not customer]


def blanks(decision: Row, at: int, by: str) -> dict[str, Any]:
    """What an erased decision holds in place of its personal fields."""
    reply = {
        "decision": decision.decision,
        "abstained": decision.decision == "refer",
        "decision_id": decision.decision_id,
        "model_version": decision.model_version,
    }
    if takes_offer(decision.reply):  # or its outcome would count for the certificate
        reply = {TAKES_OFFER: {}} | reply
    if stress := stress_in(decision.reply):  # or its outcome would count for a looser policy
        reply = {"brake": stress} | reply
    gone = ("application_id", "customer_id", "request_key", "request_digest", "features")
    marks = {"reply": orjson.dumps(reply, default=repr).decode(), "erased_at": at, "erased_by": by}
    return dict.fromkeys(gone) | marks


def erase(database: Database, sequences: Collection[int], by: str, reason: str | None) -> int:
    """Keeps only what was decided, by whom, and the outcome. Says how many were erased."""
    ordered, erased = sorted(sequences), 0
    for start in range(0, len(ordered), _IDS_A_STEP):
        is_chosen = decisions.c.sequence.in_(ordered[start : start + _IDS_A_STEP])
        sized = sa.select(decisions.c.sequence, decisions.c.features).where(is_chosen)
        for page in pages(database, sized):
            with database.bulk_step() as connection:
                erased += _erase(connection, [row.sequence for row in page], by, reason)
    return erased


def purge(database: Database, sequences: Sequence[int], by: str, reason: str | None) -> int:
    """One step, with all that was recorded of them. Says how many were deleted."""
    is_chosen = decisions.c.sequence.in_(sequences)
    with database.bulk_step() as connection:
        if found := sorted(connection.scalars(sa.select(decisions.c.sequence).where(is_chosen))):
            _destroy_salts(connection, found)
            connection.execute(decisions.delete().where(is_chosen))
            details = {"decisions": len(found)}
            add_event(connection, NewEvent("purge", by, reason, details, covers=found))
    return len(found)


def _erase(connection: sa.Connection, sequences: list[int], by: str, reason: str | None) -> int:
    column, now = decisions.c, timestamps.now()
    names = "sequence", "decision_id", "decision", "model_version", "request_key", "reply"
    query = sa.select(*column[names]).where(column.sequence.in_(sequences))
    if not (rows := connection.execute(query.where(column.erased_at.is_(None))).all()):
        return 0
    found = sorted(row.sequence for row in rows)
    _destroy_salts(connection, found)
    for table, personal in _PERSONAL.items():
        change = table.update().where(table.c.decision_sequence.in_(found))
        connection.execute(change.values(dict.fromkeys(personal)))
    connection.execute(
        decisions.update().where(column.sequence == sa.bindparam("place")),
        [blanks(row, now, by) | {"place": row.sequence} for row in rows],
    )
    keys = {tombstone(row.request_key) for row in rows if row.request_key}
    known = sa.select(erased_keys.c.digest).where(erased_keys.c.digest.in_(keys))
    if keys := keys - set(connection.scalars(known)):
        connection.execute(erased_keys.insert(), [{"digest": key} for key in sorted(keys)])
    details = {"decision_ids": [row.decision_id for row in rows]}
    add_event(connection, NewEvent("erasure", by, reason, details, now, covers=found))
    return len(rows)


def _destroy_salts(connection: sa.Connection, sequences: list[int]) -> None:
    destroy_salts(connection, decisions, sequences)
    for table in _PERSONAL:
        theirs = sa.select(table.c.sequence).where(table.c.decision_sequence.in_(sequences))
        destroy_salts(connection, table, connection.scalars(theirs).all())
