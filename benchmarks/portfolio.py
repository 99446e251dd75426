"""`scarf portfolio` on a million decisions against 100,000: a two-year book with a downturn.

    python -m benchmarks.portfolio [PAGE.html]

20,000 applications are decided by a real model, reviewed, and then copied with new ids. With an
argument, it only writes the page of such a book, in which no row is a copy.
"""

import sqlite3
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

from app.ledger.ownership import LEDGER_FILE
from benchmarks.processes import SCARF, run_measured

DECIDED = 20_000


def write_book(folder: Path, a_month: int) -> None:
    from model_store import ModelStore
    from tests.ruled_book import ruled_classifier
    from tests.servers import open_ledger
    from tests.simulated_book import with_horizon, write_two_years

    version = ModelStore(folder).publish(with_horizon(ruled_classifier().version_), by="benchmark")
    with open_ledger(folder) as ledger:
        write_two_years(ledger, version, a_month, reviewed=True)


def grow(folder: Path, rows: int) -> None:
    with closing(sqlite3.connect(folder / LEDGER_FILE)) as ledger:
        ledger.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF")
        ledger.execute("PRAGMA cache_size=-200000")
        while (held := ledger.execute("SELECT max(sequence) FROM decisions").fetchone()[0]) < rows:
            sizes = {"held": held, "more": min(DECIDED, rows - held)}
            ledger.execute(
                "INSERT INTO decisions (sequence, decision_id, application_id, decided_at,"
                " model_version, model_checksum, decision, position, features, reply)"
                " SELECT sequence + :held, :held || decision_id, hex(randomblob(8)), decided_at,"
                " model_version, model_checksum, decision, position, features, reply"
                " FROM decisions WHERE sequence <= :more",
                sizes,
            )
            ledger.execute(
                "INSERT INTO outcomes (decision_sequence, outcome, loss, recorded_at, recorded_by,"
                " outdated) SELECT decision_sequence + :held, outcome, loss, recorded_at,"
                " recorded_by, outdated FROM outcomes WHERE decision_sequence <= :more",
                sizes,
            )
            ledger.execute(
                "INSERT INTO verdicts (decision_sequence, verdict, reviewer, recorded_at)"
                " SELECT decision_sequence + :held, verdict, reviewer, recorded_at"
                " FROM verdicts WHERE decision_sequence <= :more",
                sizes,
            )
            ledger.commit()
        ledger.execute("PRAGMA journal_mode=WAL")


if __name__ == "__main__":
    # In a process of its own, since a child's peak memory counts its parent's at the fork.
    with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor(1) as pool:
        store = Path(name)
        command = SCARF, "portfolio", "--store", store, "--amount", "amount", "--out"
        pool.submit(write_book, store, 2000 if sys.argv[1:] else DECIDED // 24 + 1).result()
        if sys.argv[1:]:
            run_measured(*command, sys.argv[1])
            sys.exit()
        used = []
        for size in (100_000, 1_000_000):
            pool.submit(grow, store, size).result()
            used.append(run_measured(*command, store / "page.html"))
            print(f"{size:,} decisions: {used[-1]}", flush=True)
    small, large = used
    print(
        f"Ten times the rows took {large.seconds / small.seconds:.1f} times as long, and "
        f"{large.cpu_seconds / small.cpu_seconds:.1f} times the CPU."
    )
