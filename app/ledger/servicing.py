"""Reads and adds the rows of servicing files, a step of loans at a time."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np
import sqlalchemy as sa

from app.ledger import timestamps
from app.ledger.arrears import change_counts
from app.ledger.bulk import among, insert_columns
from app.ledger.database import Database
from app.ledger.events import NewEvent, add_event
from app.ledger.tables import (
    decisions,
    latest_outcome,
    latest_verdict,
    newest_removal,
    outcomes,
    servicing,
    verdicts,
)
from scarf_core.arrays import AnyArray
from scarf_core.drift.arrears import ArrearsCounts
from scarf_core.labels import NOT_BOOKED

Result = TypeVar("Result")
# A row of `servicing` in an array, in which a loss that is not given is NaN.
ROW = np.dtype(
    [
        ("decision_sequence", np.int64),
        ("as_of", np.int32),
        ("days_past_due", np.int32),
        ("closed", np.bool_),
        ("charged_off", np.bool_),
        ("loss", np.float64),
        ("correction", np.bool_),
    ]
)
_FIELDS = tuple(ROW.names or ())
_SCAN = 20_000  # decisions, which keeps each statement well within the ledger's timeout


class Serviced(NamedTuple):
    """A decision, the time of its first verdict, and the report of an outcome that stands."""

    sequence: int
    decision_id: str
    decided_at: int
    version: str
    checksum: str | None
    action: str
    reply: str
    erased_at: int | None
    reviewed_at: int | None
    outcome: str | None
    loss: float | None
    is_corrected: bool | None


class NewOutcome(NamedTuple):
    decision_sequence: int
    outcome: str
    observed_at: int | None
    loss: float | None
    correction: bool


class Change(NamedTuple):
    """All that one step writes. The counts are those of its loans, without and with `rows`."""

    rows: AnyArray
    outcomes: list[NewOutcome]
    events: list[NewEvent]
    counted_before: ArrearsCounts
    counted_after: ArrearsCounts


Plan = Callable[[list[Serviced], AnyArray], tuple[Change, Result]]


def take_step(database: Database, sequences: list[int], plan: Plan[Result], by: str) -> Result:
    """`plan` gets these loans in order, and their stored rows by loan, day and arrival.

    It runs outside the lock, so that decisions go on, and again inside if it may be out of date.
    """
    with database.connection() as connection:
        seen = _newest(connection)
        change, result = plan(*_read(connection, sequences))
        if not (len(change.rows) or change.outcomes) and _newest(connection) == seen:
            return result
    with database.bulk_step() as connection:
        if _newest(connection) != seen:
            change, result = plan(*_read(connection, sequences))
        _write(connection, change, by)
    return result


def rows_on(database: Database, sequences: Sequence[int]) -> dict[int, list[dict[str, Any]]]:
    """Every row on these decisions, by day and then in the order received."""
    found: dict[int, list[dict[str, Any]]] = defaultdict(list)
    names = *_FIELDS, "recorded_at", "recorded_by"
    with database.connection() as connection:
        query = _rows_of(connection, sequences).add_columns(*servicing.c[names[len(_FIELDS) :]])
        for row in connection.execute(query).all():
            shown: dict[str, Any] = dict(zip(names, row, strict=True)) | {
                "as_of": str(np.datetime64(row.as_of, "D")),
                "recorded_at": timestamps.to_text(row.recorded_at),
            }
            found[shown.pop("decision_sequence")].append(shown)
    return found


def last_serviced_day(database: Database) -> int | None:
    with database.connection() as connection:
        day: int | None = connection.scalar(sa.select(sa.func.max(servicing.c.as_of)))
    return day


def open_loans(
    database: Database, month: np.datetime64, still_open: str
) -> Iterator[tuple[int, list[str]]]:
    """By pages, how many loans were open as the month began, and which have no row in it.

    An approval with no row at all is open. One with an outcome is, if the month before has a row.
    """
    before, first, after = (int((month + n).astype("M8[D]").astype(int)) for n in (-1, 0, 1))
    decision, row = decisions.c, servicing.c

    def has_row(*conditions: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
        # Not EXISTS, which PostgreSQL may answer by hashing the whole table.
        found = sa.select(row.as_of).where(row.decision_sequence == decision.sequence, *conditions)
        return found.limit(1).scalar_subquery().is_not(None)

    outcome = sa.func.coalesce(latest_outcome(), still_open)
    name = sa.func.coalesce(sa.func.nullif(decision.application_id, ""), decision.decision_id)
    query = sa.select(sa.case((~has_row(row.as_of >= first, row.as_of < after), name))).where(
        decision.decided_at < first * timestamps.DAY,
        decision.erased_at.is_(None),
        sa.func.coalesce(latest_verdict(), decision.decision) == "approve",
        (outcome == still_open)
        | ((outcome != NOT_BOOKED) & has_row(row.as_of >= before, row.as_of < first)),
        ~has_row(row.as_of < first, row.closed | row.charged_off),
    )
    ends = (
        sa.select(end(decision.sequence)).scalar_subquery() for end in (sa.func.min, sa.func.max)
    )
    with database.connection() as connection:
        oldest, newest = connection.execute(sa.select(*ends)).one()
    for start in range(oldest or 0, (newest or 0) + 1, _SCAN):
        some = query.where(decision.sequence.between(start, start + _SCAN - 1))
        with database.connection() as connection:
            page = connection.scalars(some.order_by(decision.sequence)).all()
        yield len(page), list(filter(None, page))


def _newest(connection: sa.Connection) -> tuple[int | None, ...]:
    """Whatever changes these holds the lock, so they cannot be committed out of order."""
    last = (sa.select(sa.func.max(table.c.sequence)) for table in (servicing, outcomes))
    query = sa.select(*(one.scalar_subquery() for one in (*last, newest_removal())))
    return tuple(connection.execute(query).one())


def _read(connection: sa.Connection, sequences: list[int]) -> tuple[list[Serviced], AnyArray]:
    decision, report = decisions.c, outcomes.alias()
    standing = sa.select(sa.func.max(outcomes.c.sequence)).where(
        outcomes.c.decision_sequence == decision.sequence, ~outcomes.c.outdated
    )
    reviewed_at = sa.select(sa.func.min(verdicts.c.recorded_at)).where(
        verdicts.c.decision_sequence == decision.sequence
    )
    query = sa.select(
        *decision["sequence", "decision_id", "decided_at", "model_version", "model_checksum"],
        *decision["decision", "reply", "erased_at"],
        reviewed_at.scalar_subquery(),
        *report.c["outcome", "loss", "correction"],
    ).outerjoin_from(
        decisions, report, report.c.sequence == standing.correlate(decisions).scalar_subquery()
    )
    query = query.where(among(connection, decision.sequence, sequences))
    loans = list(map(Serviced._make, connection.execute(query.order_by(decision.sequence)).all()))
    # By the loans that were found, since a purge may have come between.
    stored = connection.execute(_rows_of(connection, [loan.sequence for loan in loans]))
    return loans, np.fromiter(map(tuple, chain.from_iterable(stored.partitions(_SCAN))), ROW)


def _rows_of(connection: sa.Connection, sequences: Sequence[int]) -> sa.Select[*tuple[Any, ...]]:
    row = servicing.c
    query = sa.select(*row[_FIELDS]).where(among(connection, row.decision_sequence, sequences))
    return query.order_by(row.decision_sequence, row.as_of, row.sequence)


def _write(connection: sa.Connection, change: Change, by: str) -> None:
    stamp = {"recorded_at": timestamps.now(), "recorded_by": by}
    columns = {name: change.rows[name].tolist() for name in _FIELDS}
    columns["loss"] = [None if math.isnan(loss) else loss for loss in columns["loss"]]
    insert_columns(connection, servicing, columns, stamp)
    columns = dict(zip(NewOutcome._fields, zip(*change.outcomes, strict=True), strict=False))
    insert_columns(connection, outcomes, columns, stamp | {"outdated": False})
    for event in change.events:
        add_event(connection, event)
    change_counts(connection, change.counted_before, change.counted_after)
