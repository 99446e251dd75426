"""Connections to PostgreSQL that give up on a silent server."""

import math
import time
from collections.abc import Generator
from typing import Any, TypeVar

import psycopg
import sqlalchemy as sa

Result = TypeVar("Result")


class _TimedConnection(psycopg.Connection[Any]):
    """A frozen server enforces no `statement_timeout`, so the client keeps the clock too."""

    patience: float = math.inf

    def wait(self, gen: Generator[Any, Any, Result], *args: Any, **kwargs: Any) -> Result:
        return super().wait(self._timed(gen), *args, **kwargs)

    def _timed(self, exchange: Generator[Any, Any, Result]) -> Generator[Any, Any, Result]:
        deadline = time.monotonic() + self.patience
        try:
            wanted = next(exchange)
            while (ready := (yield wanted)) or time.monotonic() < deadline:
                wanted = exchange.send(ready)
        except StopIteration as done:
            result: Result = done.value
            return result
        self.pgconn.finish()
        raise psycopg.OperationalError("the database did not answer in time")


def postgres_engine(url: sa.URL, timeout: float) -> sa.Engine:
    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg"),
        pool_pre_ping=True,
        pool_timeout=timeout,
        pool_use_lifo=True,
        isolation_level="AUTOCOMMIT",
        hide_parameters=True,
    )

    @sa.event.listens_for(engine, "do_connect")
    def connect(_dialect: Any, _record: Any, args: Any, given: dict[str, Any]) -> _TimedConnection:
        defaults: dict[str, Any] = {
            "connect_timeout": math.ceil(min(timeout, 10)),
            "application_name": "scarf",
            "client_encoding": "utf8",
        }
        connection = _TimedConnection.connect(*args, autocommit=True, **defaults | given)
        connection.patience = timeout + 0.5
        try:
            connection.execute(
                "SELECT set_config('statement_timeout', %(limit)s, false),"
                # A replica that freezes in a transaction must not keep its locks for ever.
                " set_config('idle_in_transaction_session_timeout', '60s', false),"
                " CASE current_setting('synchronous_commit') WHEN 'off'"
                " THEN set_config('synchronous_commit', 'on', false) END",
                {"limit": str(round(timeout * 1000))},
            )
        except psycopg.Error:
            connection.close()
            raise
        return connection

    return engine
