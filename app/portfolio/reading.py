"""Streams the ledger's decisions, a page to a transaction."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa

from app.ledger.booking import MOST_CANDIDATES, booked, find_candidates
from app.ledger.database import Database
from app.ledger.tables import HAS_APPLICATION_ID, decisions, once_approved, outcomes, verdicts
from app.monitoring.review_outcomes import Fate, fate_of
from app.portfolio.makers import Maker, Makers

_IDS_A_STEP = 200


class Ruling(NamedTuple):
    """The verdict that stands, and the time of the first."""

    verdict: str
    first_at: int
    once_approved: bool


class Decision(NamedTuple):
    """An erased one has no `features`, and little of its `reply`.

    An approval is `superseded` if it has no outcome, and its loan is on another decision.
    """

    decided_at: int
    maker: Maker
    action: str
    features: dict[str, Any] | None
    reply: dict[str, Any]
    outcome: str | None
    loss: float | None
    superseded: bool
    ruling: Ruling | None

    @property
    def fate(self) -> Fate | None:
        """What came of a person's verdict, if there is one."""
        if self.ruling is None:
            return None
        return fate_of(
            self.ruling.verdict, self.ruling.once_approved, self.outcome, self.maker.schema
        )

    @property
    def is_approved(self) -> bool:
        """Automatically, or by a person."""
        return self.action == "approve" or self.fate not in (None, "declined")

    @property
    def is_withdrawn(self) -> bool:
        """An automatic approval that a person declined is no loan, until it has an outcome."""
        is_declined = self.ruling is not None and self.ruling.verdict == "decline"
        return is_declined and self.action == "approve" and self.outcome is None

    @property
    def halted(self) -> bool:
        return "halted" in self.reply.get("referral_causes", ())


def read_decisions(
    database: Database, makers: Makers, since: int | None, until: int | None
) -> Iterator[Decision]:
    column, report = decisions.c, outcomes.alias()
    latest = sa.select(sa.func.max(outcomes.c.sequence)).where(
        outcomes.c.decision_sequence == column.sequence, ~outcomes.c.outdated
    )
    query = sa.select(
        column.sequence,
        column.decided_at,
        column.model_version,
        column.model_checksum,
        column.decision,
        column.features,
        column.reply,
        report.c.outcome,
        report.c.loss,
    ).outerjoin_from(decisions, report, report.c.sequence == latest.scalar_subquery())
    query = _with_rulings(query)
    if since is not None:
        query = query.where(column.decided_at >= since)
    if until is not None:
        query = query.where(column.decided_at < until)
    superseded = _superseded(database)
    for row in database.in_order(query):
        (
            sequence,
            at,
            name,
            checksum,
            action,
            features,
            text,
            outcome,
            loss,
            verdict,
            first,
            once,
        ) = row
        reply = orjson.loads(text)
        yield Decision(
            at,
            makers.of(name, checksum, reply),
            action,
            None if features is None else orjson.loads(features),
            reply,
            outcome,
            loss,
            outcome is None and sequence in superseded,
            None if verdict is None else Ruling(verdict, first, bool(once)),
        )


def _with_rulings(query: sa.Select[*tuple[Any, ...]]) -> sa.Select[*tuple[Any, ...]]:
    """A decision that has no verdict costs one look in an index."""
    own, standing = verdicts.c.decision_sequence == decisions.c.sequence, verdicts.alias()
    latest = sa.select(sa.func.max(verdicts.c.sequence)).where(own).scalar_subquery()
    first_at = sa.select(verdicts.c.recorded_at).where(own).order_by(verdicts.c.sequence).limit(1)
    is_ruled = standing.c.verdict.is_not(None)
    return query.outerjoin(standing, standing.c.sequence == latest).add_columns(
        standing.c.verdict,
        sa.case((is_ruled, first_at.scalar_subquery())),
        sa.case((is_ruled, once_approved())),
    )


def _superseded(database: Database) -> set[int]:
    """The approvals that an outcome sent by application id would pass over.

    Where it is unclear which was booked there are none, so that no missing outcome is hidden.
    """
    given = decisions.c.application_id
    query = sa.select(given).where(HAS_APPLICATION_ID).group_by(given)
    with database.connection() as connection:
        ids = connection.scalars(query.having(sa.func.count().between(2, MOST_CANDIDATES))).all()
    found: set[int] = set()
    for start in range(0, len(ids), _IDS_A_STEP):
        for every in find_candidates(database, ids[start : start + _IDS_A_STEP]).values():
            if loan := booked(every, None, is_loan=True):
                found.update(own.sequence for own in every if own.books and own is not loan)
    return found
