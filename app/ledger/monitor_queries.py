"""The monitor's queries. Those that it repeats cost the same however large the ledger is."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from app.ledger.database import Database
from app.ledger.paging import Query, Row, in_order, pages, rows_that_fit
from app.ledger.tables import (
    IS_APPROVAL,
    TOOK_OFFER,
    decisions,
    events,
    latest_loss,
    latest_outcome,
    latest_verdict,
    lower_amount,
    made_by,
    newest_removal,
    outcomes,
    verdicts,
)
from model_store.version import Summary

_FURTHEST_BACK = 50_000  # decisions


class Span(NamedTuple):
    """The latest decisions. Any append, late commit, erasure or purge among them changes it."""

    first: int
    last: int
    size: int
    erased: int


class Bookmark(NamedTuple):
    """An erasure or a purge moves `newest_removal`."""

    oldest_decision: int
    newest_removal: int
    newest_outcome: int
    newest_verdict: int


class Request(NamedTuple):
    """A decision that is not erased: who made it, and its features' JSON."""

    sequence: int
    version: str
    checksum: str | None
    features: str


class Reported(NamedTuple):
    sequence: int
    version: str
    checksum: str | None
    decision: int
    outcome: str | None
    loss: float | None
    verdict: str | None = None
    lower_amount: float | None = None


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


def routed_since(database: Database, since: int, version: str, window: int) -> dict[str, int]:
    """Of the last `window` decisions, those made since then."""
    newest = sa.select(*decisions.c["decided_at", "model_version", "application_id", "erased_at"])
    column = newest.order_by(decisions.c.sequence.desc()).limit(window).subquery().c
    has_no_id = (sa.func.coalesce(column.application_id, "") == "") & column.erased_at.is_(None)
    query = sa.select(
        sa.func.count().label("decisions"),
        sa.func.count().filter(column.model_version == version).label("by_challenger"),
        sa.func.count().filter(has_no_id).label("without_id"),
    )
    with database.connection() as connection:
        return connection.execute(query.where(column.decided_at >= since)).one()._asdict()


def requests_in(database: Database, span: Span) -> Iterator[Request]:
    return (Request(*row) for row in in_order(database, _requests(), span.first - 1, span.last))


def requests_at(database: Database, sequences: Sequence[int]) -> Iterator[Request]:
    query = _requests().where(decisions.c.sequence.in_(sequences))
    return (Request(*row) for row in in_order(database, query, newest=max(sequences, default=0)))


def requests_before(database: Database, champion: Summary, count: int) -> list[str]:
    """The features' JSON of other versions' latest decisions, in a ledger of any format."""
    column = decisions.c
    newest = sa.select(sa.func.max(column.sequence)).scalar_subquery()
    query = sa.select(column.features).where(
        column.sequence > newest - _FURTHEST_BACK, column.features.is_not(None)
    )
    with database.connection() as connection:
        if not (stored := sa.inspect(connection)).has_table(decisions.name):
            return []
        by_champion = column.model_version == champion.name
        if any(found["name"] == "model_checksum" for found in stored.get_columns(decisions.name)):
            by_champion = made_by(champion)
        query = query.where(by_champion.is_not(True)).order_by(column.sequence.desc())
        return list(connection.scalars(query.limit(rows_that_fit(connection, query, count))))


def stamps_at(database: Database, sequences: Sequence[int]) -> dict[int, int]:
    """When each of these decisions was made, if it exists, in decision order."""
    column = decisions.c
    query = sa.select(column.sequence, column.decided_at).where(column.sequence.in_(sequences))
    with database.connection() as connection:
        return dict(connection.execute(query.order_by(column.sequence)).all())


def bookmark(database: Database) -> Bookmark:
    query = sa.select(
        sa.select(sa.func.min(decisions.c.sequence)).scalar_subquery(),
        newest_removal().scalar_subquery(),
        sa.select(sa.func.max(outcomes.c.sequence)).scalar_subquery(),
        sa.select(sa.func.max(verdicts.c.sequence)).scalar_subquery(),
    )
    with database.connection() as connection:
        return Bookmark(*(value or 0 for value in connection.execute(query).one()))


def new_reports(database: Database, after: int, up_to: int) -> Iterator[list[Reported]]:
    """Pages of the reports on automatic approvals that are not outdated, as they came."""
    report = outcomes.c
    query = _on_approvals(outcomes).add_columns(report.outcome, report.loss).where(~report.outdated)
    return _reported(database, query, after, up_to, outcomes)


def reports_in(database: Database, after: int, up_to: int) -> Sequence[Row]:
    """The decision, outcome and loss of every report that ever stood on those decisions."""
    report = outcomes.c
    query = sa.select(report.decision_sequence, report.outcome, report.loss).where(~report.outdated)
    with database.connection() as connection:
        return connection.execute(
            query.where(report.decision_sequence.between(after + 1, up_to))
        ).all()


def new_overrides(database: Database, after: int, up_to: int) -> Iterator[list[Reported]]:
    """Pages of the verdicts on automatic approvals, each as its decision now stands."""
    query = _on_approvals(verdicts).add_columns(latest_outcome(), latest_loss(), latest_verdict())
    query = query.add_columns(lower_amount())
    return _reported(database, query, after, up_to, verdicts)


def has_purged(database: Database) -> bool:
    with database.connection() as connection:
        return bool(connection.scalar(sa.select(sa.exists().where(events.c.kind == "purge"))))


def last_reported(database: Database, versions: Sequence[Summary]) -> int:
    """The sequence of these versions' latest approval that has an outcome, or 0."""
    approval = sa.exists().where(
        decisions.c.sequence == outcomes.c.decision_sequence,
        sa.or_(*map(made_by, versions)),
        IS_APPROVAL,
    )
    query = sa.select(outcomes.c.decision_sequence).where(approval)
    with database.connection() as connection:
        latest = query.order_by(outcomes.c.decision_sequence.desc()).limit(1)
        return connection.scalar(latest) or 0


def approval_pages(
    database: Database, versions: Sequence[Summary], after: int, up_to: int, with_money: bool
) -> Iterator[Sequence[Sequence[Any]]]:
    """These versions' automatic approvals, in decision order.

    Each has its sequence, stamp, outcome, verdict, the start of its reply and its version, and
    `with_money` its loss, its features and any lower amount that a person approved.
    """
    column = decisions.c
    query = sa.select(column.sequence, column.decided_at, latest_outcome(), latest_verdict())
    query = query.add_columns(sa.func.substr(column.reply, 1, 40), column.model_version)
    if with_money:
        query = query.add_columns(latest_loss(), column.features, lower_amount())
    query = query.where(IS_APPROVAL, ~TOOK_OFFER, sa.or_(*map(made_by, versions)))
    return pages(database, query, after, up_to)


def taken_offer_pages(database: Database, after: int, up_to: int) -> Iterator[Sequence[Row]]:
    """Automatic approvals at an offered amount, of any version, in decision order."""
    names = "sequence", "decided_at", "model_version", "model_checksum", "reply"
    query = sa.select(*decisions.c[names], latest_outcome(), latest_verdict())
    return pages(database, query.where(IS_APPROVAL, TOOK_OFFER), after, up_to)


def _on_approvals(table: sa.Table) -> Query:
    decision = decisions.c
    version = decision.model_version, decision.model_checksum
    query = sa.select(table.c.sequence, *version, decision.sequence.label("decision_sequence"))
    return query.join_from(table, decisions).where(IS_APPROVAL)


def _reported(
    database: Database, query: Query, after: int, up_to: int, table: sa.Table
) -> Iterator[list[Reported]]:
    found = pages(database, query, after, up_to, table)
    return ([Reported(*row) for row in page] for page in found)


def _requests() -> sa.Select[*tuple[Any, ...]]:
    column = decisions.c
    query = sa.select(column.sequence, column.model_version, column.model_checksum, column.features)
    return query.where(column.features.is_not(None))
