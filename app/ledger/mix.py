"""How many decisions took each action over time, at a cost that the ledger's size hardly moves."""

import random
from bisect import bisect_left
from collections import Counter
from typing import NamedTuple

import sqlalchemy as sa

from app.ledger.database import Database
from app.ledger.tables import decisions

SAMPLE = 5000


class Mix(NamedTuple):
    """Counts by action for each step. Each stands for `weight` decisions, 1 unless sampled."""

    steps: list[Counter[str]]
    weight: float


def oldest_stamp(database: Database) -> int | None:
    query = sa.select(decisions.c.decided_at).order_by(decisions.c.sequence).limit(1)
    with database.connection() as connection:
        stamp: int | None = connection.scalar(query)
    return stamp


def decision_mix(database: Database, since: int, step: int, steps: int) -> Mix:
    """Time has no index, but rises with the sequence, so the period's start is found by halving."""
    column = decisions.c
    following = sa.select(column.decided_at).where(column.sequence >= sa.bindparam("at"))
    following = following.order_by(column.sequence).limit(1)
    with database.connection() as connection:
        end = (connection.scalar(sa.select(sa.func.max(column.sequence))) or 0) + 1
        first = bisect_left(
            range(end), since, lo=1, key=lambda at: connection.scalar(following, {"at": at}) or 0
        )
        period = range(first, end)
        # Seeded, so that every worker draws the same chart.
        drawn = random.Random(0).sample(period, min(len(period), SAMPLE))
        query = sa.select(column.decided_at, column.decision).where(column.sequence.in_(drawn))
        rows = connection.execute(query).all()
    mix = Mix([Counter() for _ in range(steps)], len(period) / len(drawn) if drawn else 1)
    for decided_at, action in rows:
        if 0 <= (place := (decided_at - since) // step) < steps:
            mix.steps[place][action] += 1
    return mix
