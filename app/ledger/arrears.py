"""The running sums of first arrears, so that no look at the book has to read its loans."""

import numpy as np
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from app.ledger.database import Database
from app.ledger.tables import arrears_counts
from scarf_core.drift.arrears import ArrearsCounts

_KEY = "month", "age"


def read_counts(database: Database, months: int) -> ArrearsCounts:
    """Those of the latest month that has any, and of the calendar months just before it."""
    column = arrears_counts.c
    held = sa.select(arrears_counts).where(column.loans > 0)  # a late file can empty a row
    latest = held.with_only_columns(column.month).order_by(column.month.desc()).limit(1)
    query = held.where(column.month > latest.correlate(None).scalar_subquery() - months)
    with database.connection() as connection:
        rows = connection.execute(query).all()
    return ArrearsCounts.summed(np.array(list(map(tuple, rows)), np.int64))


def counts_mark(database: Database, months: int) -> tuple[int, ...]:
    """It changes when `read_counts` would, and costs far less."""
    column = arrears_counts.c
    latest = sa.select(sa.func.max(column.month)).correlate(None).scalar_subquery()
    sums = (sa.func.sum(column[name] * (column.month % 97 + 1)) for name in column.keys()[1:])
    with database.connection() as connection:
        return tuple(
            connection.execute(sa.select(*sums).where(column.month > latest - 2 * months)).one()
        )


def change_counts(connection: sa.Connection, before: ArrearsCounts, after: ArrearsCounts) -> None:
    """Both count the same loans. It belongs in the transaction that adds their rows."""
    taken = before.table
    taken[:, len(_KEY) :] *= -1
    change = ArrearsCounts.summed(np.vstack([taken, after.table])).table
    names = arrears_counts.c.keys()
    rows = [dict(zip(names, row, strict=True)) for row in change.tolist() if any(row[len(_KEY) :])]
    if rows:
        insert = sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert
        adding = insert(arrears_counts)
        sums = {name: arrears_counts.c[name] + adding.excluded[name] for name in names[len(_KEY) :]}
        connection.execute(adding.on_conflict_do_update(index_elements=_KEY, set_=sums), rows)
