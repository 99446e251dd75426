"""Streams the ledger's decisions, a page to a transaction."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa

from app.ledger.booking import MOST_CANDIDATES, booked, find_candidates
from app.ledger.database import Database
from app.ledger.tables import HAS_APPLICATION_ID, decisions, outcomes
from app.portfolio.makers import Maker, Makers

_IDS_A_STEP = 200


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
    if since is not None:
        query = query.where(column.decided_at >= since)
    if until is not None:
        query = query.where(column.decided_at < until)
    superseded = _superseded(database)
    for row in database.in_order(query):
        sequence, at, name, checksum, action, features, text, outcome, loss = row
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
