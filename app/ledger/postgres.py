"""Connections to PostgreSQL that give up on a silent server, and keep nothing in their session.

A pooler such as PgBouncer may run each transaction in another session, which other clients share.
"""

import math
import time
from collections.abc import Generator
from contextlib import suppress
from typing import Any, TypeVar

import psycopg
import sqlalchemy as sa
from psycopg.conninfo import conninfo_to_dict

from scarf_core.errors import SettingsError

Result = TypeVar("Result")
SLOW_STATEMENT_SECONDS = 3600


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
        # A commit that waits for a standby has no timeout, and would keep its session for ever.
        if psycopg.capabilities.has_cancel_safe():
            with suppress(psycopg.Error):
                self.cancel_safe(timeout=0.2)
        self.pgconn.finish()
        raise psycopg.OperationalError("the database did not answer in time")


def begin_statement(timeout: float, schema: str | None) -> str:
    """Opens a transaction with its settings, in one round trip."""
    path = f'SET LOCAL search_path = "{schema}";' if schema else ""
    return (
        f"BEGIN ISOLATION LEVEL READ COMMITTED;{path}"
        f"SET LOCAL statement_timeout = {round(timeout * 1000)};"
        # A replica that freezes in a transaction must not keep its locks for ever.
        "SET LOCAL idle_in_transaction_session_timeout = '60s';"
        "SELECT set_config('synchronous_commit', 'on', true)"
        " WHERE current_setting('synchronous_commit') = 'off'"
    )


def allow_slow_statements(connection: sa.Connection) -> None:
    """For building an index on a large ledger. A wait for a lock keeps its usual timeout."""
    connection.exec_driver_sql(
        "SELECT set_config('lock_timeout', current_setting('statement_timeout'), true);"
        f"SET LOCAL statement_timeout = '{SLOW_STATEMENT_SECONDS}s'"
    )
    driver = connection.connection.driver_connection
    assert isinstance(driver, _TimedConnection)
    driver.patience = SLOW_STATEMENT_SECONDS + 0.5


def postgres_engine(url: str, timeout: float) -> sa.Engine:
    try:
        engine = sa.create_engine(
            _parse(url).set(drivername="postgresql+psycopg"),
            pool_timeout=timeout,
            pool_use_lifo=True,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
        )
    except (sa.exc.ArgumentError, psycopg.ProgrammingError, ValueError):
        raise SettingsError(
            "SCARF_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/DATABASE. "
            "Leave it unset to keep the ledger in SQLite, inside the store."
        ) from None

    @sa.event.listens_for(engine, "do_connect")
    def connect(_dialect: Any, _record: Any, args: Any, given: dict[str, Any]) -> _TimedConnection:
        defaults: dict[str, Any] = {
            "connect_timeout": math.ceil(min(timeout, 10)),
            "application_name": "scarf",
            "client_encoding": "utf8",
        }
        if "," in given.get("host", ""):
            defaults["target_session_attrs"] = "read-write"  # passes over a standby
        connection = _TimedConnection.connect(
            *args, autocommit=True, prepare_threshold=None, **defaults | given
        )
        connection.patience = timeout + 0.5
        return connection

    return engine


def _parse(text: str) -> sa.URL:
    """SQLAlchemy's form of a URL, or libpq's list of hosts, which SQLAlchemy cannot read."""
    scheme, _, rest = text.partition("://")
    if scheme.partition("+")[0] not in ("postgresql", "postgres"):
        raise ValueError(scheme)
    with suppress(ValueError):
        url = sa.make_url(text)
        if "]" not in (url.host or ""):  # it takes a list of IPv6 addresses for one
            return url
    given = {name: str(value) for name, value in conninfo_to_dict(f"postgresql://{rest}").items()}
    return sa.URL.create("postgresql", password=given.pop("password", None), query=given)
