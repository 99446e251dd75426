"""Connections to a ledger file, on which every commit is synced to disk."""

import os
import shutil
import sqlite3
import time
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from app.errors import LedgerUnavailableError

SPARE_BYTES = 2**20


class LedgerFile:
    """The file that this process first opened.

    SQLite goes on writing to one that was deleted or replaced, where nobody will ever read it.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._identity: os.stat_result | None = None

    def connect(self, timeout: float) -> sqlite3.Connection:
        if self._identity is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            # Never open an existing file here: closing it would drop this process's SQLite locks.
            with suppress(FileExistsError):
                os.close(os.open(self._path, os.O_CREAT | os.O_EXCL, 0o600))
            self._identity = self._path.stat()
        self.require_in_place()
        address = f"{self._path.absolute().as_uri()}?mode=rw"  # which never creates the file
        return sqlite3.connect(address, timeout, check_same_thread=False, uri=True)

    def require_in_place(self) -> None:
        with suppress(FileNotFoundError):
            if self._identity is None or os.path.samestat(self._path.stat(), self._identity):
                return
        raise LedgerUnavailableError(
            f"{self._path} was deleted or replaced while in use; once the store is whole again, "
            "restart the service"
        )

    def require_room(self) -> None:
        """On a full disk SQLite wins back a few pages now and then, so one write proves little."""
        with suppress(OSError):  # which a write reports better
            total, _, free = shutil.disk_usage(self._path)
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
            ):
                connection.execute(f"PRAGMA {pragma}")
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
