"""Decisions with the outcome and the verdict that stand, for `app.loans` to interpret."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from app.ledger import timestamps
from app.ledger.database import Database
from app.ledger.paging import in_order, pages
from app.ledger.review_queries import VerdictWindow, reviewed_cases
from app.ledger.tables import (
    IS_APPROVAL,
    TOOK_OFFER,
    decided_in,
    decisions,
    lower_amount,
    made_by,
    outcomes,
    verdicts,
)
from model_store.version import Summary

LoanRow = sa.Row[*tuple[Any, ...]]  # with the columns of `_select`


def decision_pages(
    database: Database, since: int | None, until: int | None
) -> Iterator[Sequence[LoanRow]]:
    return pages(database, _select().where(*decided_in(since, until)))


class Stamps(NamedTuple):
    """The sequences of the first decision that is clearly younger than a cutoff, and of the last
    before it that is believably older. `ahead` counts those that are stamped in the future.
    """

    first_young: int | None
    last_old: int | None
    ahead: int


def survey_stamps(database: Database, cutoff: int, now: int) -> Stamps:
    sequence, stamp, future = decisions.c.sequence, decisions.c.decided_at, now + timestamps.SKEW
    young = sa.func.min(sequence).filter(stamp.between(cutoff + timestamps.SKEW, future))
    old = sa.select(sa.func.max(sequence)).where(stamp.between(timestamps.EARLIEST, cutoff))
    with database.connection() as connection:
        first, ahead = connection.execute(
            sa.select(young, sa.func.count().filter(stamp > future))
        ).one()
        return Stamps(
            first, connection.scalar(old.where(sequence < first) if first else old), ahead
        )


def approvals(database: Database, version: Summary, up_to: int) -> Iterator[LoanRow]:
    """One version's automatic approvals as asked for, in order, with those stamped `up_to`."""
    query = _select().where(IS_APPROVAL, made_by(version), decisions.c.decided_at <= up_to)
    return in_order(database, query.where(~TOOK_OFFER))


def count_approvals_after(database: Database, version: Summary, moment: int) -> int:
    query = sa.select(sa.func.count()).where(IS_APPROVAL, made_by(version))
    with database.connection() as connection:
        return connection.scalar(query.where(decisions.c.decided_at > moment)) or 0


def reviewed(database: Database, window: VerdictWindow) -> list[LoanRow]:
    """Referrals and declines with a first verdict in the window. Their features are not read."""
    query = _select(reviewed_cases(window)[0], with_features=False)
    with database.connection() as connection:
        rows = connection.execute(query.where(decisions.c.decision.in_(("refer", "decline"))))
        return sorted(rows, key=lambda row: row[0])  # so that every process sums them alike


def _select(
    source: sa.Select[*tuple[Any, ...]] | None = None, with_features: bool = True
) -> sa.Select[*tuple[Any, ...]]:
    """Joins, so that a decision with no report or verdict costs one look in each index."""
    column, report, standing = decisions.c, outcomes.alias(), verdicts.alias()
    reports = (outcomes.c.decision_sequence == column.sequence) & ~outcomes.c.outdated
    given = verdicts.c.decision_sequence == column.sequence

    def one(query: sa.Select[Any]) -> sa.ScalarSelect[Any]:
        return query.correlate(decisions).scalar_subquery()

    last_report = one(sa.select(sa.func.max(outcomes.c.sequence)).where(reports))
    last_verdict = one(sa.select(sa.func.max(verdicts.c.sequence)).where(given))
    first_at = sa.select(verdicts.c.recorded_at).where(given).order_by(verdicts.c.sequence).limit(1)
    # Not EXISTS, which PostgreSQL may answer by hashing the whole table.
    approving = sa.select(sa.func.count()).where(given, verdicts.c.verdict == "approve")
    is_reviewed = standing.c.verdict.is_not(None)
    query = (sa.select() if source is None else source).add_columns(
        column.sequence,
        column.decided_at,
        column.model_version,
        column.model_checksum,
        column.decision,
        column.features if with_features else sa.null(),
        column.reply,
        report.c.outcome,
        report.c.loss,
        standing.c.verdict,
        sa.case((is_reviewed, one(first_at))),
        sa.case((is_reviewed, one(approving) > 0)),
        sa.case((is_reviewed, lower_amount())),
    )
    query = query.outerjoin_from(decisions, report, report.c.sequence == last_report)
    return query.outerjoin_from(decisions, standing, standing.c.sequence == last_verdict)
