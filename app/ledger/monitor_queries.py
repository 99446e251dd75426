"""The monitor's questions. None that is repeated costs more as the ledger grows."""

from collections.abc import Iterator
from typing import NamedTuple

import sqlalchemy as sa

from app.ledger.database import PAGE_ROWS, Database
from app.ledger.tables import IS_APPROVAL, decisions, latest_outcome, made_by, outcomes
from model_store.version import Summary


class Span(NamedTuple):
    """The latest decisions. Any append, late commit, erasure or purge among them changes it."""

    first: int
    last: int
    size: int
    erased: int


class Bookmark(NamedTuple):
    """A purge moves the first number, and a report the second."""

    oldest_decision: int
    newest_outcome: int


class Booking(NamedTuple):
    sequence: int
    decided_at: int
    outcome: str | None


class Reported(NamedTuple):
    sequence: int
    version: str
    checksum: str | None
    decision: int
    outcome: str


def latest_span(database: Database, window: int) -> Span:
    newest = sa.select(decisions.c.sequence, decisions.c.erased_at)
    column = newest.order_by(decisions.c.sequence.desc()).limit(window).subquery().c
    query = sa.select(
        sa.func.min(column.sequence),
        sa.func.max(column.sequence),
        sa.func.count(),
        sa.func.count(column.erased_at),
    )
    with database.connection() as connection:
        return Span(*(value or 0 for value in connection.execute(query).one()))


def requests_in(database: Database, span: Span) -> Iterator[tuple[int, str, str]]:
    """The sequence, version and features' JSON of each decision that is not erased."""
    column = decisions.c
    query = sa.select(column.sequence, column.model_version, column.features)
    for sequence, version, features in database.in_order(query, span.first - 1, span.last):
        if features is not None:
            yield sequence, version, features


def bookmark(database: Database) -> Bookmark:
    query = sa.select(
        sa.select(sa.func.min(decisions.c.sequence)).scalar_subquery(),
        sa.select(sa.func.max(outcomes.c.sequence)).scalar_subquery(),
    )
    with database.connection() as connection:
        return Bookmark(*(value or 0 for value in connection.execute(query).one()))


def next_reports(database: Database, after: int, up_to: int) -> list[Reported]:
    """One page of the reports on automatic approvals that are not outdated, as they came."""
    report, decision = outcomes.c, decisions.c
    version = decision.model_version, decision.model_checksum
    query = sa.select(report.sequence, *version, decision.sequence, report.outcome)
    query = query.join_from(outcomes, decisions).where(
        report.sequence.between(after + 1, up_to), ~report.outdated, IS_APPROVAL
    )
    with database.connection() as connection:
        page = connection.execute(query.order_by(report.sequence).limit(PAGE_ROWS)).all()
    return [Reported(*row) for row in page]


def last_reported(database: Database, version: Summary) -> int:
    """The sequence of a version's latest approval that has an outcome, or 0."""
    approval = sa.exists().where(
        decisions.c.sequence == outcomes.c.decision_sequence,
        made_by(version),
        IS_APPROVAL,
    )
    query = sa.select(outcomes.c.decision_sequence).where(approval)
    with database.connection() as connection:
        latest = query.order_by(outcomes.c.decision_sequence.desc()).limit(1)
        return connection.scalar(latest) or 0


def next_approvals(database: Database, version: Summary, after: int) -> list[Booking]:
    """One page of a version's automatic approvals, in decision order."""
    column = decisions.c
    query = sa.select(column.sequence, column.decided_at, latest_outcome())
    query = query.where(IS_APPROVAL, made_by(version), column.sequence > after)
    with database.connection() as connection:
        page = connection.execute(query.order_by(column.sequence).limit(PAGE_ROWS)).all()
    return [Booking(*row) for row in page]
