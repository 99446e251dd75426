"""Connections to a ledger file, on which every commit is synced to disk."""

import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa

from app.errors import LedgerUnavailableError
from model_store.files import ensure_file

SPARE_BYTES = 2**20


class LedgerFile:
    """The file that this process first opened, and its write-ahead log.

    SQLite goes on writing to one that was deleted or replaced, where nobody will ever read it.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._log = path, Path(f"{path.resolve()}-wal")
        self._has_lost_log = False
        self._identity: os.stat_result | None = None

    def connect(self, timeout: float) -> sqlite3.Connection:
        if self._identity is None:
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            # Never open an existing file here: closing it would drop this process's SQLite locks.
            ensure_file(self.path)
            self._identity = self.path.stat()
        self._require_in_place()
        self._require_log()
        address = f"{self.path.absolute().as_uri()}?mode=rw"  # which never creates the file
        return sqlite3.connect(address, timeout, check_same_thread=False, uri=True)

    @contextmanager
    def staying_in_place(self, connection: sa.Connection) -> Iterator[None]:
        """Raises after the block, so that no reply rests on a file that had gone."""
        self._require_log()
        if "log" not in connection.info:  # SQLite keeps its log for as long as any connection
            connection.info["log"] = self._log_inode()
        log = connection.info["log"]
        yield
        self._require_in_place()
        if not connection.invalidated and self._log_inode() != log:
            self._has_lost_log = True
            # The log is still open here, so the decisions in it can be saved.
            connection.exec_driver_sql("PRAGMA wal_checkpoint(FULL)").all()
        self._require_log()

    def _log_inode(self) -> int | None:
        with suppress(FileNotFoundError):
            return self._log.stat().st_ino
        return None

    def _require_log(self) -> None:
        """For good, since a new connection would start a second log beside the lost one."""
        if self._has_lost_log:
            raise LedgerUnavailableError(
                f"{self._log} was deleted or replaced while in use; restart the service"
            )

    def _require_in_place(self) -> None:
        with suppress(FileNotFoundError):
            if self._identity is None or os.path.samestat(self.path.stat(), self._identity):
                return
        raise LedgerUnavailableError(
            f"{self.path} was deleted or replaced while in use; once the store is whole again, "
            "restart the service"
        )

    def require_room(self) -> None:
        """On a full disk SQLite wins back a few pages now and then, so one write proves little."""
        with suppress(OSError):  # which a write reports better
            total, _, free = shutil.disk_usage(self.path)
            if total and free < SPARE_BYTES:  # some file systems report no size
                raise LedgerUnavailableError("its disk is full, with less than 1 MiB free")


def sqlite_engine(file: LedgerFile, timeout: float) -> sa.Engine:
    def connect() -> sqlite3.Connection:
        connection = file.connect(timeout)
        try:
            _use_write_ahead_log(connection, timeout)
            for pragma in (
                "synchronous=FULL",
                "fullfsync=ON",
                "foreign_keys=ON",
                "secure_delete=ON",
                "cache_size=-512",  # KiB for each connection, as the system caches the file too
                "schema_version",  # a read, which opens the log
            ):
                connection.execute(f"PRAGMA {pragma}").fetchall()
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    return sa.create_engine(
        "sqlite://",
        creator=connect,
        poolclass=sa.QueuePool,
        pool_timeout=timeout,
        pool_use_lifo=True,
        isolation_level="AUTOCOMMIT",
        hide_parameters=True,
    )


def _use_write_ahead_log(connection: sqlite3.Connection, timeout: float) -> None:
    """SQLite does not wait for this lock, which processes that start together compete for."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
