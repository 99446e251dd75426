"""Reads a table in order, a page at a time. A page is bounded in rows and in bytes."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import sqlalchemy as sa

from app.ledger.database import Database
from app.ledger.tables import decisions

PAGE_ROWS, PAGE_BYTES = 1000, 4 * 2**20

Query = sa.Select[*tuple[Any, ...]]
Row = sa.Row[*tuple[Any, ...]]


def pages(
    database: Database,
    query: Query,
    after: int = 0,
    newest: int | None = None,
    table: sa.Table = decisions,
) -> Iterator[Sequence[Row]]:
    """Of a query that selects the table's `sequence`. No snapshot is held between pages.

    It stops at `newest`, by default the row that was newest when it began.
    """
    sequence, most = table.c.sequence, PAGE_ROWS
    if newest is None:
        with database.connection() as connection:
            newest = connection.scalar(sa.select(sa.func.max(sequence))) or 0
    query = query.where(sequence <= newest).order_by(sequence)
    while after < newest:
        rest = query.where(sequence > after)
        with database.connection() as connection:
            most = rows_that_fit(connection, rest, min(2 * most, PAGE_ROWS))
            page = connection.execute(rest.limit(most)).all()
        if page:
            yield page
        after = page[-1].sequence if len(page) == most else newest


def in_order(
    database: Database, query: Query, after: int = 0, newest: int | None = None
) -> Iterator[Row]:
    return chain.from_iterable(pages(database, query, after, newest))


def rows_that_fit(connection: sa.Connection, query: Query, most: int) -> int:
    """Only the features can be large, so the database adds up their sizes first."""
    features = decisions.c.features
    if not query.selected_columns.contains_column(features):
        return most
    is_sqlite = connection.dialect.name == "sqlite"
    size = (
        sa.func.length(sa.cast(features, sa.BLOB)) if is_sqlite else sa.func.octet_length(features)
    )
    sizes = query.with_only_columns(size.label("size"))
    while most > 1:
        total = connection.scalar(sa.select(sa.func.sum(sizes.limit(most).subquery().c.size))) or 0
        if total <= PAGE_BYTES:
            break
        most = max(min(most * PAGE_BYTES // total, most // 2), 1)
    return most
