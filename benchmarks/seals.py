"""Sealing, verifying and erasing, on a million decisions against 100,000, on each database."""

import os
import tempfile
import uuid
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from pathlib import Path

from benchmarks.processes import SCARF, run_measured
from tests.servers import database_url, open_ledger

SIZES, STEP = (100_000, 1_000_000), 5000


def grow(folder: Path, url: str | None, start: int, stop: int) -> None:
    """With copies of real decisions, under new ids."""
    from app.ledger.records import Entry
    from benchmarks.portfolio import write_book

    if not start:
        write_book(folder / "book", 50)
    with open_ledger(folder / "book") as book:
        records = cycle(list(book.records()))
    with open_ledger(folder / "store", url, ledger_timeout_seconds=600) as ledger:
        for first in range(start, stop, STEP):
            ledger.append(
                [
                    Entry(
                        *(str(uuid.UUID(int=n)), r.decided_at, r.model_version, r.decision),
                        *(None, None, 0, f"A-{n}", r.features, r.reply, r.model_checksum),
                    )
                    for n, r in enumerate(islice(records, STEP), first)
                ]
            )


def measure(database: str, pool: ProcessPoolExecutor) -> None:
    with tempfile.TemporaryDirectory() as name, database_url(database) as url:
        folder, seconds = Path(name), []
        os.environ["SCARF_DATABASE_URL"] = url or ""
        store, kept = ("--store", folder / "store"), folder / "checkpoint.json"
        for start, size in zip((0, *SIZES), SIZES, strict=False):
            pool.submit(grow, folder, url, start, size).result()
            sealing = run_measured(SCARF, "ledger", "seal", "--out", kept, *store)
            erasing = run_measured(
                SCARF, "ledger", "erase", "--application-id", f"A-{start}", *store
            )
            verifying = run_measured(SCARF, "ledger", "verify", "--checkpoint", kept, *store)
            print(f"{database}, {size:,}: seal {sealing}; erase {erasing}; verify {verifying}")
            seconds.append(verifying.seconds)
    print(f"Ten times the rows took {seconds[1] / seconds[0]:.1f} times as long to verify.")


if __name__ == "__main__":
    # In a process of its own, since a child's peak memory counts its parent's at the fork.
    with ProcessPoolExecutor(1) as writer:
        for kind in ("sqlite", "postgresql"):
            measure(kind, writer)
