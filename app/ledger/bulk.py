"""Statements on thousands of values, which take longer to bind one by one than to run."""

from collections.abc import Mapping, Sequence
from typing import Any

import orjson
import sqlalchemy as sa

from app.ledger.database import placeholders


def among(
    connection: sa.Connection, column: sa.ColumnElement[Any], values: Sequence[int] | Sequence[str]
) -> sa.ColumnElement[bool]:
    """As `column.in_(values)`, for an indexed column. The transaction then keeps to indexes."""
    if connection.dialect.name == "sqlite":
        listed = sa.func.json_each(orjson.dumps(values).decode()).table_valued("value")
        return column.in_(sa.select(listed.c.value))
    # Until it has statistics on a table that has just grown, PostgreSQL would scan all of it.
    connection.exec_driver_sql("SET LOCAL enable_seqscan = off; SET LOCAL jit = off")
    # Left untyped, it is read once. Cast from text, it could be read again for every row.
    return column == sa.any_(sa.literal(_array(values), sa.types.NullType()))


def insert_columns(
    connection: sa.Connection,
    table: sa.Table,
    columns: Mapping[str, Sequence[Any]],
    in_every_row: Mapping[str, Any],
) -> None:
    if not any(columns.values()):
        return
    names, same = [*columns, *in_every_row], tuple(in_every_row.values())
    into, style = f"INSERT INTO {table.name} ({', '.join(names)})", connection.dialect.paramstyle
    if connection.dialect.name == "sqlite":
        rows = [row + same for row in zip(*columns.values(), strict=True)]
        connection.exec_driver_sql(f"{into} VALUES ({placeholders(len(names), style)})", rows)
    else:
        types = (table.c[name].type.compile(connection.dialect) for name in columns)
        arrays = ", ".join(f"%s::{name}[]" for name in types)
        connection.exec_driver_sql(
            f"{into} SELECT *, {placeholders(len(same), style)} FROM unnest({arrays})",
            (*same, *map(_array, columns.values())),
        )


def _array(values: Sequence[Any]) -> str:
    """As PostgreSQL writes one. That is JSON in braces, but for how text is escaped."""
    if values and isinstance(values[0], str):
        escaped = (text.replace("\\", "\\\\").replace('"', '\\"') for text in values)
        return '{"' + '","'.join(escaped) + '"}'
    return f"{{{orjson.dumps(values).decode()[1:-1]}}}"
