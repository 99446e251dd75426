"""Questions about people's verdicts. Each reads a bounded number of rows."""

from collections import Counter
from typing import Any, NamedTuple

import sqlalchemy as sa

from app.ledger.database import Database
from app.ledger.tables import decisions, latest_outcome, latest_verdict, once_approved, verdicts


class Stretch(NamedTuple):
    """The last `size` verdicts that were recorded by `until`."""

    until: int
    size: int


class Ruled(NamedTuple):
    """A case with the time of its first verdict, and the verdict that stands."""

    decision: str
    decided_at: int
    reviewed_at: int
    verdict: str


class Followed(NamedTuple):
    """A reviewed case, and what became of it."""

    decision: str
    version: str
    checksum: str | None
    reply: str
    verdict: str
    once_approved: bool
    outcome: str | None


def ruled_cases(database: Database, stretch: Stretch) -> list[Ruled]:
    query, reviewed_at = _cases(stretch)
    column = decisions.c
    query = query.add_columns(column.decision, column.decided_at, reviewed_at, latest_verdict())
    with database.connection() as connection:
        return [Ruled(*row) for row in connection.execute(query).all()]


def followed_cases(database: Database, stretch: Stretch) -> list[Followed]:
    """Referrals and declines, in decision order, so that every process sums them alike."""
    column = decisions.c
    query = _cases(stretch)[0].where(column.decision.in_(("refer", "decline")))
    query = query.add_columns(column.decision, column.model_version, column.model_checksum)
    query = query.add_columns(column.reply, latest_verdict(), once_approved(), latest_outcome())
    with database.connection() as connection:
        rows = connection.execute(query.add_columns(column.sequence)).all()
    return [Followed(*row[:-1]) for row in sorted(rows, key=lambda row: row[-1])]


def fingerprint(database: Database, stretch: Stretch) -> tuple[int | None, ...]:
    """It changes when a case joins the stretch, leaves it or is erased."""
    query, reviewed_at = _cases(stretch)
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


def _cases(stretch: Stretch) -> tuple[sa.Select[*tuple[Any, ...]], sa.ColumnElement[int]]:
    """A query without columns, and the time of each case's first verdict.

    Only a first verdict brings its case in, so a correction neither repeats a case nor moves it.
    """
    column = verdicts.c
    query = sa.select(column.sequence, column.decision_sequence, column.recorded_at)
    query = query.where(column.recorded_at <= stretch.until).limit(stretch.size)
    given = query.order_by(column.recorded_at.desc(), column.sequence.desc()).subquery()
    first = sa.select(sa.func.min(column.sequence))
    first = first.where(column.decision_sequence == given.c.decision_sequence)
    cases = sa.select().join_from(given, decisions)
    return cases.where(given.c.sequence == first.scalar_subquery()), given.c.recorded_at
