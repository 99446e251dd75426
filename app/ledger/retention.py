"""Erasing one applicant's data, and purging old decisions. Neither ever happens by itself."""

import time
from collections.abc import Iterator
from itertools import islice

import orjson
import sqlalchemy as sa

from app.errors import LedgerUnavailableError
from app.ledger import timestamps
from app.ledger.database import PAGE_ROWS, Database
from app.ledger.tables import decisions, outcomes, verdicts

_KEPT_IN_REPLY = ("decision", "abstained", "decision_id", "model_version")


def erase(database: Database, application_ids: list[str], decision_ids: list[str], by: str) -> int:
    """Keeps only what was decided, by whom, and the outcome. Returns how many were erased."""
    column, erased = decisions.c, 0
    chosen = []
    if application_ids:
        chosen.append(column.application_id.in_(application_ids))
    if decision_ids:
        chosen.append(column.decision_id.in_([given.lower() for given in decision_ids]))
    query = sa.select(column.sequence, column.reply)
    query = query.where(sa.or_(sa.false(), *chosen), column.erased_at.is_(None))
    for sequence, reply in database.in_order(query):
        whole = orjson.loads(reply)
        change = decisions.update().values(
            application_id=None,
            features=None,
            request_digest=None,
            reply=orjson.dumps({name: whole[name] for name in _KEPT_IN_REPLY}).decode(),
            erased_at=timestamps.now(),
            erased_by=by,
        )
        # An exact sum could be traced back to its borrower.
        has_loss = (outcomes.c.decision_sequence == sequence) & outcomes.c.loss.is_not(None)
        is_reviewed = verdicts.c.decision_sequence == sequence
        with database.bulk_step() as connection:
            for table, held, blanks in (
                (outcomes, has_loss, {"loss": None}),
                (verdicts, is_reviewed, {"reasons": None, "note": None}),
            ):
                if connection.scalar(sa.select(sa.exists().where(held))):  # an update needs a grant
                    connection.execute(table.update().where(held).values(blanks))
            erased += connection.execute(change.where(column.sequence == sequence)).rowcount
    _empty_write_ahead_log(database)
    return erased


def count_older(database: Database, before: int) -> int:
    return sum(1 for _ in _older(database, before))


def clock_warnings(database: Database, before: int) -> Iterator[str]:
    """A purge goes by stamps. This says where the order of decisions contradicts them."""
    future, ahead, behind, follows_young = timestamps.now() + timestamps.SKEW, 0, 0, False
    for _, stamp in database.in_order(sa.select(decisions.c.sequence, decisions.c.decided_at)):
        ahead += stamp > future
        behind += follows_young and stamp < before
        follows_young |= before + timestamps.SKEW < stamp <= future
    if behind:
        yield (
            f"{behind:,} decision(s) that are stamped as older than that follow one that is not. "
            "A clock was wrong, so they may be younger than they seem."
        )
    if ahead:
        yield (
            f"{ahead:,} decision(s) are stamped in the future, and a purge keeps them however old "
            "they are. Check the clocks of this machine and of the replicas."
        )


def purge(database: Database, before: int) -> int:
    """Deletes decisions older than `before`, with their outcomes, verdicts and idempotency keys."""
    old, purged = _older(database, before), 0
    while step := list(islice(old, PAGE_ROWS)):
        with database.bulk_step() as connection:
            gone = connection.execute(decisions.delete().where(decisions.c.sequence.in_(step)))
            purged += gone.rowcount
    _empty_write_ahead_log(database)
    return purged


def _older(database: Database, before: int) -> Iterator[int]:
    query = sa.select(decisions.c.sequence).where(decisions.c.decided_at < before)
    return (row.sequence for row in database.in_order(query))


def _empty_write_ahead_log(database: Database) -> None:
    """SQLite's log still holds the old pages. Short tries, since decisions wait during each."""
    if not database.is_sqlite:
        return
    with database.connection() as connection:
        try:
            connection.exec_driver_sql("PRAGMA busy_timeout=100")
            for _ in range(50):
                if not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]:
                    return
                time.sleep(0.1)
        finally:
            connection.invalidate()
    raise LedgerUnavailableError(
        "the rows are gone, but a reader keeps old copies in SQLite's log; run this command again"
    )
