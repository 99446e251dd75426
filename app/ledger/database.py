"""One interface to both databases: connections, transactions, migrations and failures."""

import math
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

import sqlalchemy as sa

from app.errors import LedgerUnavailableError, UnstorableValueError, WrongLedgerError
from app.ledger import tables
from app.ledger.ownership import LEDGER_FILE, Intent, Link, Ownership, read_link
from app.ledger.sqlite import LedgerFile, sqlite_engine
from app.settings import Settings
from scarf_core.errors import SettingsError

_ADVISORY_LOCK = int.from_bytes(b"scarf")
_CLASSES_THAT_QUOTE_DATA = ("22", "23", "P0")  # of SQLSTATE codes
_UNENCODABLE = ("22P05", "22021")
_NOT_GRANTED = "42501"
_MIGRATING = threading.Lock()  # Alembic keeps its connection in globals, which all ledgers share


class Database:
    """Safe to share between threads. Nothing connects until it is used."""

    def __init__(
        self,
        engine: sa.Engine,
        file: LedgerFile | None = None,
        begin: str = "BEGIN IMMEDIATE",
        ownership: Ownership | None = None,
        refusal: str | None = None,
    ) -> None:
        self._engine, self._file, self._begin_statement = engine, file, begin
        self._ownership, self._refusal = ownership, refusal
        self.written_at = -math.inf  # when a write last succeeded, if nothing has failed since
        self.is_sqlite = engine.dialect.name == "sqlite"
        self._prepared = self._is_closed = False

    @classmethod
    def configured(
        cls, store: Path, settings: Settings, intent: Intent = "use", link: Link | None = None
    ) -> "Database":
        """The store's own ledger, or the one that `link` proposes for it."""
        timeout, url = settings.ledger_timeout_seconds, settings.database_url
        try:
            link = link or read_link(store) or Link(database="postgresql" if url else "sqlite")
        except WrongLedgerError as error:
            return cls._refusing(str(error))
        if link.database == "sqlite":
            file = LedgerFile(store / LEDGER_FILE)
            return cls(sqlite_engine(file, timeout), file)
        if url is None:
            return cls._refusing(
                f"The store {store} keeps its ledger in PostgreSQL, so nothing was done. "
                "Set SCARF_DATABASE_URL as the service has it."
            )
        try:
            from app.ledger.postgres import begin_statement, postgres_engine
        except ImportError:
            raise SettingsError(
                "SCARF_DATABASE_URL needs the PostgreSQL driver. Install scarf-decisions[postgres]."
            ) from None
        engine = postgres_engine(url.get_secret_value(), timeout)
        begin = begin_statement(timeout, link.postgres_schema)
        return cls(engine, None, begin, Ownership(store, link, intent))

    @classmethod
    def _refusing(cls, why: str) -> "Database":
        """It fails when it is used, so that a service's other products can go on."""
        return cls(sa.create_engine("sqlite://"), refusal=why)

    @property
    def path(self) -> Path | None:
        """Of a SQLite file."""
        return self._file.path if self._file else None

    @property
    def is_absent(self) -> bool:
        """Whether it is a SQLite file that nothing has made yet."""
        return self._file is not None and not self._file.path.exists()

    def holds_decisions(self) -> bool:
        """Whether the store has recorded any here. It creates and upgrades nothing."""
        if self.is_absent:
            return False
        with self._connect(atomic=not self.is_sqlite) as connection:
            if self._ownership:
                return self._ownership.has_made_decisions(connection)
            first = sa.select(tables.decisions.c.sequence).limit(1)
            return bool(_revision(connection) and connection.scalar(first))

    def skip_preparing(self) -> None:
        """For a reader that must neither create the tables nor upgrade them."""
        if self._ownership:
            with self._connect(atomic=True) as connection:
                self._ownership.check(connection)
        self._prepared = True

    def require_current(self) -> None:
        """For a reader that needs today's tables, and must write nothing."""
        self.skip_preparing()
        with self.connection() as connection:
            found = _revision(connection)
        if found != tables.REVISION:
            raise SettingsError(
                f"This ledger has format {found}, and this command reads only {tables.REVISION}. "
                "It was left as it is. `scarf ledger migrate` upgrades an older one."
            )

    def prepare(self) -> None:
        """Create or upgrade the tables. Of replicas that start together, one does the work."""
        ownership = self._ownership
        with self._connect(atomic=not self.is_sqlite) as connection:
            try:
                is_unclaimed = ownership and ownership.check(connection)
            except WrongLedgerError:  # unless another replica is in the middle of its claim
                is_unclaimed = True
            is_current = _revision(connection) == tables.REVISION
        if is_unclaimed or not is_current:
            with self._connect(atomic=True, exclusive=True) as connection:
                if ownership:
                    from app.ledger.postgres import allow_slow_statements

                    allow_slow_statements(connection)
                    is_unclaimed = ownership.check(connection)  # again, now that none can race
                    ownership.create_schema(connection)
                if not is_current:
                    _migrate(connection)
                if ownership and is_unclaimed:
                    ownership.claim(connection)
            self.disconnect()  # so that no connection stays so patient
        self._prepared = True

    def connection(self) -> AbstractContextManager[sa.Connection]:
        """For reading, or for one write, which is committed by the end of the block."""
        # PostgreSQL's settings last for one transaction, so nothing runs outside one.
        return self._use(atomic=not self.is_sqlite)

    def transaction(self, opening: str = "") -> AbstractContextManager[sa.Connection]:
        """`opening` is a statement for PostgreSQL, sent in the same round trip as the BEGIN."""
        return self._use(atomic=True, opening=opening)

    @contextmanager
    def bulk_step(self) -> Iterator[sa.Connection]:
        """One transaction of a long job. No two run at once, and decisions go on between them."""
        with self._use(atomic=True, exclusive=True) as connection:
            started = time.monotonic()
            yield connection
        if self.is_sqlite:  # whose writers poll for the lock, and would starve
            time.sleep(time.monotonic() - started)

    def require_room(self) -> None:
        if self._file:
            self._file.require_room()

    def note_write(self) -> None:
        self.written_at = time.monotonic()

    def disconnect(self) -> None:
        """It connects anew when it is next used."""
        self._engine.dispose()

    def close(self) -> None:
        self._is_closed = True
        self.disconnect()

    def _use(
        self, atomic: bool, exclusive: bool = False, opening: str = ""
    ) -> AbstractContextManager[sa.Connection]:
        if not self._prepared:
            self.prepare()
        return self._connect(atomic, exclusive, opening)

    @contextmanager
    def _connect(
        self, atomic: bool = False, exclusive: bool = False, opening: str = ""
    ) -> Iterator[sa.Connection]:
        if self._refusal:
            raise WrongLedgerError(self._refusal)
        try:
            with (
                self._borrowed() as connection,
                self._file.staying_in_place(connection) if self._file else nullcontext(),
                self._atomically(connection, exclusive, opening) if atomic else nullcontext(),
            ):
                yield connection
        except (sa.exc.DBAPIError, sa.exc.TimeoutError, OSError) as error:
            if getattr(getattr(error, "orig", None), "sqlstate", None) in _UNENCODABLE:
                raise UnstorableValueError from None
            self.written_at = -math.inf
            raise LedgerUnavailableError(_cause(error)) from None

    @contextmanager
    def _borrowed(self) -> Iterator[sa.Connection]:
        pool = self._engine.pool
        try:
            with self._engine.connect() as connection:
                yield connection
        finally:
            # Background work may outlive its pool, which would then keep this connection open.
            if self._is_closed or pool is not self._engine.pool:
                pool.dispose()

    @contextmanager
    def _atomically(
        self, connection: sa.Connection, exclusive: bool, opening: str
    ) -> Iterator[None]:
        try:
            _begin(connection, f"{self._begin_statement};{opening}")
            if exclusive and self._ownership:
                # Advisory locks span a database, so each product's schema has its own key.
                schema = self._ownership.link.postgres_schema or ""
                key = _ADVISORY_LOCK + zlib.crc32(schema.encode())
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({key})")
            yield
            connection.exec_driver_sql("COMMIT")
        except BaseException:
            connection.invalidate()  # closing rolls back, and cannot fail or hang
            raise


def placeholders(count: int, paramstyle: str) -> str:
    """For a statement that goes straight to the driver."""
    return ", ".join(["?" if paramstyle == "qmark" else "%s"] * count)


def _begin(connection: sa.Connection, statement: str) -> None:
    """Doubles as the ping that finds a pooled connection dead, which saves a round trip."""
    try:
        connection.exec_driver_sql(statement)
    except sa.exc.DBAPIError as error:
        if not error.connection_invalidated:
            raise
        connection.rollback()  # lets it connect again
        connection.exec_driver_sql(statement)


def _cause(error: sa.exc.DBAPIError | sa.exc.TimeoutError | OSError) -> str:
    if isinstance(error, sa.exc.TimeoutError):
        return "every connection is busy"
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}"
    state = getattr(error.orig, "sqlstate", None) or ""
    if state.startswith(_CLASSES_THAT_QUOTE_DATA):
        return f"SQLSTATE {state}"
    cause = " ".join(str(error.orig).partition("\n")[0].split())
    return f"{cause}; docs/reference/ledger.md lists the grants" if state == _NOT_GRANTED else cause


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
        with _MIGRATING:
            command.upgrade(setup, "head")
    except util.CommandError:
        raise SettingsError(
            f"The ledger has format {_revision(connection)}, and this release knows up to "
            f"{tables.REVISION}. Upgrade SCARF, or give it a database of its own."
        ) from None
