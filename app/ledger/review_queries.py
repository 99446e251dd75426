"""Questions about people's verdicts. Each reads a bounded number of rows."""

from collections import Counter
from typing import Any, NamedTuple

import sqlalchemy as sa

from app.ledger.database import Database
from app.ledger.tables import decisions, latest_verdict, verdicts


class VerdictWindow(NamedTuple):
    """The last `size` verdicts that were recorded by `until`."""

    until: int
    size: int


class ReviewedReferral(NamedTuple):
    """A referral with the time of its first verdict, and the verdict that stands."""

    decided_at: int
    reviewed_at: int
    verdict: str


def reviewed_referrals(database: Database, window: VerdictWindow) -> list[ReviewedReferral]:
    query, reviewed_at = reviewed_cases(window)
    query = query.where(decisions.c.decision == "refer")
    query = query.add_columns(decisions.c.decided_at, reviewed_at, latest_verdict())
    with database.connection() as connection:
        return [ReviewedReferral(*row) for row in connection.execute(query).all()]


def fingerprint(database: Database, window: VerdictWindow) -> tuple[int | None, ...]:
    """It changes when a case joins the window, leaves it or is erased."""
    query, reviewed_at = reviewed_cases(window)
    counts = sa.func.count(), sa.func.count(decisions.c.erased_at), sa.func.max(reviewed_at)
    with database.connection() as connection:
        return tuple(connection.execute(query.add_columns(*counts)).one())


def standing_verdicts(database: Database, size: int) -> Counter[tuple[str, str | None]]:
    """The latest decisions, counted by what was decided and by the verdict that stands."""
    query = sa.select(decisions.c.decision, latest_verdict())
    recent = query.order_by(decisions.c.sequence.desc()).limit(size).subquery().c
    pair = recent.decision, recent.verdict
    with database.connection() as connection:
        rows = connection.execute(sa.select(*pair, sa.func.count()).group_by(*pair)).all()
    return Counter({(decision, verdict): count for decision, verdict, count in rows})


def reviewed_cases(
    window: VerdictWindow,
) -> tuple[sa.Select[*tuple[Any, ...]], sa.ColumnElement[int]]:
    """A query without columns, and the time of each case's first verdict.

    Only a first verdict brings its case in, so a correction neither repeats a case nor moves it.
    """
    column = verdicts.c
    query = sa.select(column.sequence, column.decision_sequence, column.recorded_at)
    query = query.where(column.recorded_at <= window.until).limit(window.size)
    given = query.order_by(column.recorded_at.desc(), column.sequence.desc()).subquery()
    first = sa.select(sa.func.min(column.sequence))
    first = first.where(column.decision_sequence == given.c.decision_sequence)
    cases = sa.select().join_from(given, decisions)
    return cases.where(given.c.sequence == first.scalar_subquery()), given.c.recorded_at
