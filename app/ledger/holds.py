"""Who has which referral open. A hold steers colleagues elsewhere, and never stops a verdict."""

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from app import limits
from app.ledger import timestamps
from app.ledger.database import Database
from app.ledger.tables import decisions, holds, open_referrals

# A decided case keeps its hold, in case a colleague is just then choosing from an older list.
_IS_OPEN = sa.exists().where(open_referrals.c.decision_sequence == holds.c.decision_sequence)


def take(database: Database, decision_id: str, reviewer: str) -> str:
    """Who holds the case afterwards. Of those who ask at once, one gets it."""
    now = timestamps.now()
    mine = {"reviewer": reviewer, "until": now + limits.HOLD_SECONDS * timestamps.HOUR // 3600}
    insert = (sqlite if database.is_sqlite else postgresql).insert(holds)
    upsert = insert.values(
        decision_sequence=_sequence_of(decision_id), **mine
    ).on_conflict_do_update(
        index_elements=[holds.c.decision_sequence],
        set_=mine,
        where=(holds.c.until < now) | (holds.c.reviewer == reviewer),
    )
    holder = sa.select(holds.c.reviewer).filter_by(decision_sequence=_sequence_of(decision_id))
    with database.connection() as connection:
        connection.execute(upsert)
        return connection.scalar(holder) or reviewer


def release(database: Database, reviewer: str, decision_id: str | None = None) -> None:
    """The reviewer's hold on one open case, or on all. Holds that have lapsed go too."""
    mine = (holds.c.reviewer == reviewer) & _IS_OPEN
    if decision_id:
        mine &= holds.c.decision_sequence == _sequence_of(decision_id)
    with database.connection() as connection:
        connection.execute(holds.delete().where(mine | (holds.c.until < timestamps.now())))


def of_others(database: Database, reviewer: str) -> dict[str, str]:
    """Who else holds each open case, by its decision's id."""
    query = sa.select(decisions.c.decision_id, holds.c.reviewer).join_from(holds, decisions)
    query = query.where(holds.c.until >= timestamps.now(), holds.c.reviewer != reviewer, _IS_OPEN)
    with database.connection() as connection:
        return {row.decision_id: row.reviewer for row in connection.execute(query)}


def _sequence_of(decision_id: str) -> sa.ScalarSelect[int]:
    return sa.select(decisions.c.sequence).filter_by(decision_id=decision_id).scalar_subquery()
