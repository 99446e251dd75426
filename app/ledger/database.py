"""One interface to both databases: connections, transactions, migrations and failures."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from app.errors import LedgerUnavailableError, UnstorableValueError
from app.ledger import tables
from app.ledger.sqlite import LedgerFile, sqlite_engine
from app.settings import Settings
from scarf_core.errors import SettingsError

LEDGER_FILE = "ledger.sqlite3"
PAGE_ROWS = 1000
_ADVISORY_LOCK = int.from_bytes(b"scarf")
_CLASSES_THAT_QUOTE_DATA = ("22", "23", "P0")  # of SQLSTATE codes
_UNENCODABLE = ("22P05", "22021")


class Database:
    """Safe to share between threads. Nothing connects until it is used."""

    def __init__(self, engine: sa.Engine, file: LedgerFile | None = None) -> None:
        self._engine, self._file = engine, file
        self.is_sqlite = engine.dialect.name == "sqlite"
        self._prepared = False
        self._preparing = threading.Lock()

    @classmethod
    def configured(cls, store: Path, settings: Settings) -> "Database":
        timeout = settings.ledger_timeout_seconds
        if settings.database_url is None:
            file = LedgerFile(store / LEDGER_FILE)
            return cls(sqlite_engine(file, timeout), file)
        try:
            url = sa.make_url(settings.database_url.get_secret_value())
        except (sa.exc.ArgumentError, ValueError):
            url = None
        if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
            raise SettingsError(
                "SCARF_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/DATABASE. "
                "Leave it unset to keep the ledger in SQLite, inside the store."
            )
        try:
            from app.ledger.postgres import postgres_engine
        except ImportError:
            raise SettingsError(
                "SCARF_DATABASE_URL needs the PostgreSQL driver. Install scarf-decisions[postgres]."
            ) from None
        return cls(postgres_engine(url, timeout))

    def skip_preparing(self) -> None:
        """For a reader that must neither create the tables nor upgrade them."""
        self._prepared = True

    def prepare(self) -> None:
        """Create or upgrade the tables. Of replicas that start together, one does the work."""
        with self._connect() as connection, self._preparing:
            if _revision(connection) != tables.REVISION:
                with self._atomically(connection, exclusive=True):
                    _migrate(connection)
            self._prepared = True

    @contextmanager
    def connection(self) -> Iterator[sa.Connection]:
        """Each statement commits by itself."""
        if not self._prepared:
            self.prepare()
        with self._connect() as connection:
            yield connection

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        with self.connection() as connection, self._atomically(connection, exclusive=False):
            yield connection

    @contextmanager
    def bulk_step(self) -> Iterator[sa.Connection]:
        """One transaction of a long job. No two run at once, and decisions go on between them."""
        with self.connection() as connection, self._atomically(connection, exclusive=True):
            started = time.monotonic()
            yield connection
        if self.is_sqlite:  # whose writers poll for the lock, and would starve
            time.sleep(time.monotonic() - started)

    def in_order(
        self, query: sa.Select[*tuple[Any, ...]], after: int = 0, newest: int | None = None
    ) -> Iterator[sa.Row[*tuple[Any, ...]]]:
        """Streams a query that selects `decisions.sequence`, holding no snapshot between pages.

        It stops at `newest`, by default the decision that was newest when it began.
        """
        sequence = tables.decisions.c.sequence
        if newest is None:
            with self.connection() as connection:
                newest = connection.scalar(sa.select(sa.func.max(sequence))) or 0
        query = query.where(sequence <= newest).order_by(sequence).limit(PAGE_ROWS)
        while True:
            with self.connection() as connection:
                page = connection.execute(query.where(sequence > after)).all()
            yield from page
            if len(page) < PAGE_ROWS:
                return
            after = page[-1].sequence

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
            if self._file:  # after the commit, so that no reply rests on a file that had gone
                self._file.require_in_place()
        except sa.exc.DBAPIError as error:
            if getattr(error.orig, "sqlstate", None) in _UNENCODABLE:
                raise UnstorableValueError from None
            raise LedgerUnavailableError(_cause(error.orig)) from None
        except sa.exc.TimeoutError:
            raise LedgerUnavailableError("every connection is busy") from None
        except OSError as error:
            raise LedgerUnavailableError(f"{error.filename}: {error.strerror}") from None

    @contextmanager
    def _atomically(self, connection: sa.Connection, exclusive: bool) -> Iterator[None]:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else "BEGIN")
        try:
            if exclusive and not self.is_sqlite:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})")
            yield
            connection.exec_driver_sql("COMMIT")
        except BaseException:
            connection.invalidate()  # closing rolls back, and cannot fail or hang
            raise


def _cause(error: BaseException | None) -> str:
    state = getattr(error, "sqlstate", None) or ""
    if state.startswith(_CLASSES_THAT_QUOTE_DATA):
        return f"SQLSTATE {state}"
    return " ".join(str(error).partition("\n")[0].split())


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    return revision


def _migrate(connection: sa.Connection) -> None:
    from alembic import command, config, util

    setup = config.Config(attributes={"connection": connection})
    setup.set_main_option("script_location", "app.ledger:migrations")
    try:
        command.upgrade(setup, "head")
    except util.CommandError:
        raise SettingsError(
            f"The ledger has format {_revision(connection)}, and this release knows up to "
            f"{tables.REVISION}. Upgrade SCARF, or give it a database of its own."
        ) from None
