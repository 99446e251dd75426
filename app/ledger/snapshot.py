"""Copies a SQLite ledger as it was at one moment, while decisions go on."""

import sqlite3
from contextlib import closing
from pathlib import Path

from scarf_core.errors import ScarfError

_PAGES_A_STEP = 4096
_PATIENCE_SECONDS = 60

Tally = dict[tuple[str, str | None], int]  # decisions by their version's name and checksum


def copy_ledger(ledger: Path, copy: Path) -> Tally:
    """Returns how many of the copy's decisions each version made. Nothing is migrated or synced."""
    address = f"{ledger.absolute().as_uri()}?mode=rw"  # which never creates it
    try:
        with (
            closing(sqlite3.connect(address, _PATIENCE_SECONDS, uri=True)) as source,
            closing(sqlite3.connect(copy)) as target,
        ):
            target.execute("PRAGMA journal_mode=OFF")
            target.execute("PRAGMA synchronous=OFF")
            # Without one read that spans every step, each new decision would restart the copy.
            source.execute("BEGIN")
            source.execute("SELECT count(*) FROM sqlite_master").fetchall()
            source.backup(target, pages=_PAGES_A_STEP, progress=_let_signals_in)
            source.rollback()
            return _tally(target)
    except sqlite3.Error as error:
        raise ScarfError(f"Cannot copy the ledger {ledger}: {error}. No backup was made.") from None


def _tally(ledger: sqlite3.Connection) -> Tally:
    columns = {column[1] for column in ledger.execute("PRAGMA table_info(decisions)")}
    if not columns:
        return {}
    marked = "model_checksum" if "model_checksum" in columns else "NULL"  # in revision 0001
    rows = ledger.execute(f"SELECT model_version, {marked}, count(*) FROM decisions GROUP BY 1, 2")
    return {(name, checksum): count for name, checksum, count in rows}


def _let_signals_in(*_progress: int) -> None:
    """Lets Ctrl-C stop the copy, since Python handles signals only while Python code runs."""
