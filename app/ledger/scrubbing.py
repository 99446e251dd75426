"""Removes the copies of deleted data that a SQLite file keeps in spite of `secure_delete`.

They are in the write-ahead log, and in the unused middle of any page whose rows SQLite has moved.
`VACUUM` would clear those pages too, but no decision could be recorded until it had rewritten the
whole file. So the unused bytes are zeroed in place, a stretch at a time.
"""

import os
import struct
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from app.errors import LedgerUnavailableError
from app.ledger.database import Database

STEP_BYTES = 64 * 2**20
_TRIES = 50
_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}  # of a b-tree page, by its first byte
# Other pages start with a page's number, which below this cannot look like one of those bytes.
_MOST_PAGES = 2 * 2**24


def scrub(database: Database) -> None:
    """It closes the database's connections, whose caches still hold the old pages."""
    if database.path is None:
        return
    with database.connection() as connection:
        size, count, has_maps = (
            connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()
            for name in ("page_size", "page_count", "auto_vacuum")
        )
        if has_maps or count >= _MOST_PAGES:  # where pages cannot be told by their first byte
            connection.exec_driver_sql("VACUUM")
            count = 0
    # The file is closed last, since that drops every lock that this process has on it.
    with database.path.open("r+b", buffering=0) as file, ExitStack() as ending:
        ending.callback(database.disconnect)
        for start in range(size, count * size, STEP_BYTES):  # the first page holds no rows
            _keep_trying(partial(_zero_gaps, database, file.fileno(), start, size))
        _keep_trying(partial(_checkpoint, database, "TRUNCATE"))


def _zero_gaps(database: Database, file: int, start: int, size: int) -> bool:
    with database.bulk_step() as connection:
        # With the write lock held and the log copied back, nobody else writes to the file.
        if not _checkpoint(database, "PASSIVE"):
            return False
        stretch = os.pread(file, STEP_BYTES, start)
        for page in range(0, len(stretch), size):
            if header := _HEADER_BYTES.get(stretch[page]):
                cells, content = struct.unpack_from(">HH", stretch, page + 3)
                first, end = page + header + 2 * cells, page + min(content or size, size)
                if stretch.count(0, first, end) < end - first:
                    os.pwrite(file, bytes(end - first), start + first)
        os.fsync(file)
        # A commit makes every other connection drop its cache.
        version = connection.exec_driver_sql("PRAGMA user_version").scalar_one()
        connection.exec_driver_sql(f"PRAGMA user_version = {version}")
    return True


def _checkpoint(database: Database, mode: str) -> bool:
    with database.connection() as connection:
        connection.exec_driver_sql("PRAGMA busy_timeout=100")  # since decisions wait meanwhile
        busy, logged, copied = connection.exec_driver_sql(f"PRAGMA wal_checkpoint({mode})").one()
        connection.invalidate()
    return bool(not busy and logged == copied)


def _keep_trying(attempt: Callable[[], bool]) -> None:
    for _ in range(_TRIES):
        if attempt():
            return
        time.sleep(0.1)
    raise LedgerUnavailableError(
        "the rows are gone, but a reader keeps old copies in SQLite's file; run this command again"
    )
