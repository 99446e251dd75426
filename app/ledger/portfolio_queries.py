"""The histories of given loans, for the portfolio's curves."""

from collections.abc import Iterator, Mapping
from itertools import chain

import numpy as np
import sqlalchemy as sa

from app.ledger.database import Database
from app.ledger.tables import outcomes, servicing, servicing_stands
from scarf_core.arrays import Ints

PAGE_LOANS = 500


def servicing_pages(database: Database, sequences: Ints) -> Iterator[Ints]:
    """The rows that stand on these sorted decisions. A page holds all the rows of its loans.

    The columns are the decision's sequence, `as_of`, `days_past_due`, `closed` and `charged_off`.
    """
    loan = servicing.c.decision_sequence
    flags = (sa.cast(flag, sa.Integer) for flag in servicing.c["closed", "charged_off"])
    query = sa.select(loan, *servicing.c["as_of", "days_past_due"], *flags)
    query = query.where(servicing_stands()).order_by(loan, servicing.c.as_of)
    for start in range(0, len(sequences), PAGE_LOANS):
        some = loan.in_(sequences[start : start + PAGE_LOANS].tolist())
        with database.connection() as connection:
            rows = connection.execute(query.where(some)).all()
        if rows:
            yield np.fromiter(chain.from_iterable(rows), np.int64).reshape(len(rows), -1)


def first_reports(
    database: Database, labels: Mapping[int, str | None]
) -> Iterator[tuple[int, int | None, int]]:
    """Each decision's sequence, and when its given outcome was first observed and recorded."""
    loan, sequences = outcomes.c.decision_sequence, sorted(labels)
    times = (sa.func.min(column) for column in outcomes.c["observed_at", "recorded_at"])
    query = sa.select(loan, outcomes.c.outcome, *times).group_by(loan, outcomes.c.outcome)
    for start in range(0, len(sequences), PAGE_LOANS):
        some = loan.in_(sequences[start : start + PAGE_LOANS])
        with database.connection() as connection:
            rows = connection.execute(query.where(some)).all()
        for sequence, outcome, observed_at, recorded_at in rows:
            if outcome == labels[sequence]:
                yield sequence, observed_at, recorded_at
