"""The audit log: who did what, when and why. An event holds none of an applicant's data."""

import hashlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any, Literal, NamedTuple

import orjson
import sqlalchemy as sa

from app.ledger import timestamps
from app.ledger.database import Database
from app.ledger.following import Frontier
from app.ledger.paging import Row
from app.ledger.tables import events, verdicts
from model_store import ModelStore
from model_store.errors import StoreError
from model_store.state import State

Kind = Literal[
    "promote",
    "rollback",
    "challenge",
    "end_challenge",
    "halt",
    "resume",
    "brake",
    "release",
    "stop_offers",
    "resume_offers",
    "warning",
    "warning_cleared",
    "propose",
    "reject",
    "second_approver_on",
    "second_approver_off",
    "verdict",
    "notice",
    "correction",
    "alarm",
    "alarm_cleared",
    "breach",
    "breach_undone",
    "end_sessions",
    "export",
    "erasure",
    "purge",
]


class NewEvent(NamedTuple):
    """`covers` has the sequences of the decisions that it erased or purged."""

    kind: Kind
    by: str
    reason: str | None = None
    details: Mapping[str, Any] = {}
    at: int | None = None
    verdict_sequence: int | None = None
    covers: list[int] | None = None


def add_event(connection: sa.Connection, event: NewEvent, origin: str | None = None) -> None:
    """Within the `bulk_step` that does the deed, so that neither is recorded without the other."""
    row = {
        "at": timestamps.now() if event.at is None else event.at,
        "kind": event.kind,
        "actor": _storable(event.by),
        "reason": _storable(event.reason) if event.reason else None,
        "details": orjson.dumps(event.details).decode(),
        "origin": origin,
        "verdict_sequence": event.verdict_sequence,
        "covers": event.covers and orjson.dumps(event.covers).decode(),
    }
    connection.execute(events.insert(), row)


def log_event(database: Database, event: NewEvent) -> None:
    with database.bulk_step() as connection:
        add_event(connection, event)


def log_once(database: Database, by_origin: Mapping[str, NewEvent]) -> None:
    """For what happened outside the ledger, which any number of processes may report."""
    logged = sa.select(events.c.origin).where(events.c.origin.is_not(None))
    with database.connection() as connection:
        if not by_origin.keys() - set(connection.scalars(logged)):
            return
    with database.bulk_step() as connection:
        known = set(connection.scalars(logged))
        for origin, event in by_origin.items():
            if origin not in known:
                add_event(connection, event, origin)


def log_changes(database: Database, state: State) -> None:
    """The store records its own changes first, so that none of them waits for the ledger."""
    found, seen = {}, Counter[str]()
    for change in state.changes():
        said = repr((change.action, change.version, change.by, change.at))
        seen[said] += 1  # its times are whole seconds
        origin = hashlib.sha256(f"{said}{seen[said]}".encode()).hexdigest()
        details = {
            name: value
            for name, value in asdict(change).items()
            if name in ("version", "share", "accepted")
            or (value and name in ("approved_by", "proposal_id", "terms", "stress"))
        }
        at = timestamps.from_text(change.at)
        found[origin] = NewEvent(change.action, change.by, change.reason, details, at)
    log_once(database, found)


def log_store(database: Database, store: ModelStore) -> None:
    """Before a deed of the ledger's own, so that the log has them in order if it can."""
    with suppress(StoreError):
        log_changes(database, store.state())


def events_after(
    database: Database, after: int, most: int, kinds: Collection[Kind] = ()
) -> list[dict[str, Any]]:
    """In order. A reader who goes on from the last one misses none."""
    sequence = events.c.sequence
    query = _select_events().where(
        sequence > after, sequence <= Frontier(database, events).advance()
    )
    if kinds:
        query = query.where(events.c.kind.in_(kinds))
    with database.connection() as connection:
        return list(map(_described, connection.execute(query.order_by(sequence).limit(most))))


def latest_events(
    database: Database, most: int, before: int, has_verdicts: bool
) -> list[dict[str, Any]]:
    """The newest first. A `before` of 0 sets no bound."""
    query = _select_events().order_by(events.c.sequence.desc()).limit(most)
    if before:
        query = query.where(events.c.sequence < before)
    if not has_verdicts:
        query = query.where(events.c.kind.not_in(("verdict", "notice")))
    with database.connection() as connection:
        return list(map(_described, connection.execute(query)))


def all_events(database: Database, after: int = 0) -> Iterator[dict[str, Any]]:
    while page := events_after(database, after, 1000):
        yield from page
        after = page[-1]["sequence"]


def log_next(
    database: Database, kinds: Collection[Kind], after: Callable[[dict[str, Any]], list[NewEvent]]
) -> None:
    """Logs what `after` makes of the last such event, unless another process was first."""
    with database.connection() as connection:
        last = _last_details(connection, kinds)
    if found := after(last):
        with database.bulk_step() as connection:
            if _last_details(connection, kinds) == last:
                for event in found:
                    add_event(connection, event)


def _last_details(connection: sa.Connection, kinds: Collection[Kind]) -> dict[str, Any]:
    """Those of the newest event of these kinds, or none."""
    newest = sa.select(sa.func.max(events.c.sequence)).where(events.c.kind.in_(kinds))
    query = sa.select(events.c.details).filter_by(sequence=newest.scalar_subquery())
    return dict(orjson.loads(connection.scalar(query) or "{}"))


def _select_events() -> sa.Select[*tuple[Any, ...]]:
    verdict = verdicts.c
    query = sa.select(events, verdict.application_id, verdict.reasons, verdict.note)
    return query.outerjoin_from(events, verdicts, verdict.sequence == events.c.verdict_sequence)


def _described(row: Row) -> dict[str, Any]:
    at = timestamps.to_text(row.at)
    event = {"sequence": row.sequence, "at": at, "kind": row.kind, "by": row.actor}
    event["reason"] = row.reason
    event |= orjson.loads(row.details) | event
    if row.kind == "verdict":  # read from the verdict, so that an erasure takes them from here too
        codes = [given for given, _ in orjson.loads(row.reasons or "[]")]
        event |= {"application_id": row.application_id, "reason": "; ".join(codes) or None}
        event["note"] = row.note
    return event


def _storable(text: str) -> str:
    """Text that the database refused would hold up every later event from the store."""
    return text.replace("\0", " ").encode(errors="replace").decode()
