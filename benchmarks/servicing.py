"""A servicing file of a million rows, imported beside live traffic on each database.

    python -m benchmarks.servicing [sqlite | postgresql] [MONTHS]

One file has ten months of 100,000 loans, and another one month of a million. The peer is pandas,
which reads the same file and inserts it into an empty SQLite table.
"""

import os
import sqlite3
import sys
import tempfile
import threading
import time
import uuid
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import httpx

from benchmarks.processes import SCARF, Usage, run_measured

ROWS, STEP = 1_000_000, 5000
FIRST_MONTH = 660  # January 2025
CALLERS, PAUSE_SECONDS = 2, 0.02


def write_book(folder: Path, url: str | None, months: int) -> float:
    """Copies of a real approval, and their rows. Gives the peer's seconds."""
    import numpy as np
    import pandas as pd

    from app.ledger import timestamps
    from app.ledger.records import Entry
    from benchmarks.portfolio import write_book as write_sample
    from tests.servers import open_ledger
    from tests.serviced_book import Book, Economy

    write_sample(folder / "sample", 10)
    with open_ledger(folder / "sample") as sample:
        real = next(record for record in sample.records() if record.decision == "approve")
        version = sample.store.load()
    book, files = Book(Economy(), 0, FIRST_MONTH), []
    loans = book.lend(np.full(round(ROWS / months * (1 + 0.009 * (months - 1))), 0.04))
    at = timestamps.from_text(f"{np.datetime64(FIRST_MONTH, 'M')}-02")
    with open_ledger(folder / "store", url, ledger_timeout_seconds=600) as ledger:
        checksum = ledger.store.publish(version, by="benchmark").summary.checksum
        made, kept = (at, "v1", "approve", None, None, 0), (real.features or "", real.reply)
        for first in range(0, len(loans), STEP):
            ledger.append(
                [
                    Entry(str(uuid.UUID(int=n)), *made, f"LN-{n:09}", *kept, checksum)
                    for n in loans[first : first + STEP].tolist()
                ]
            )
    for _ in range(months):
        files.append(pd.DataFrame(book.service()).sample(frac=1, random_state=0))
    table = pd.concat(files)[:ROWS]
    assert len(table) == ROWS
    table["application_id"] = table.pop("loan").map("LN-{:09}".format)
    table["as_of"] = table.pop("day").to_numpy().astype("datetime64[D]")
    table["loss"] = np.where(table["charged_off"], 5000, np.nan)
    table.to_csv(folder / "rows.csv", index=False)
    (folder / "application.json").write_text(f'{{"features": {real.features}}}')
    started = time.perf_counter()
    with closing(sqlite3.connect(folder / "peer.sqlite3")) as peer:
        pd.read_csv(folder / "rows.csv").to_sql("rows", peer)
    return time.perf_counter() - started


def keep_calling(client: httpx.Client, body: bytes, done: threading.Event) -> list[float | None]:
    """Each call's seconds, or None if it failed."""
    calls: list[float | None] = []
    with closing(client):
        while not done.wait(PAUSE_SECONDS):
            try:
                reply = client.post("/decide", content=body).raise_for_status()
                calls.append(reply.elapsed.total_seconds())
            except httpx.HTTPError:
                calls.append(None)
    return calls


def run(url: str | None, *command: Any) -> Usage:
    os.environ["SCARF_DATABASE_URL"] = url or ""
    return run_measured(SCARF, *command)


def measure(
    database: str, months: int, writer: ProcessPoolExecutor, runner: ProcessPoolExecutor
) -> None:
    from tests.servers import Server, database_url

    with tempfile.TemporaryDirectory() as name, database_url(database) as url:
        folder, done = Path(name), threading.Event()
        peer = writer.submit(write_book, folder, url, months).result()

        def scarf(*command: Any) -> Usage:
            return runner.submit(run, url, *command, "--store", folder / "store").result()

        sealing = "ledger", "seal", "--out", folder / "checkpoint.json"
        scarf(*sealing)  # so that the service has no backlog of its own
        body = (folder / "application.json").read_bytes()
        with Server(folder / "store", database_url=url) as server, ThreadPoolExecutor() as pool:
            callers = [
                pool.submit(keep_calling, server.client(), body, done) for _ in range(CALLERS)
            ]
            try:
                first, again = (scarf("servicing", "import", folder / "rows.csv") for _ in range(2))
            finally:
                done.set()
            calls = [call for caller in callers for call in caller.result()]
        answered = sorted(call for call in calls if call is not None)
        print(
            f"{database}, {months} month(s): {first}, {first.seconds / peer:.1f} times the peer; "
            f"again {again}; {len(calls) - len(answered)} of {len(calls):,} calls failed; 99% took "
            f"{answered[len(answered) * 99 // 100]:.3f} s, and all under {answered[-1]:.3f} s"
        )
        scarf(*sealing)
        print(f"  verify {scarf('ledger', 'verify')}", flush=True)


if __name__ == "__main__":
    # A child's peak memory counts its parent's at the fork, so commands start from a small one.
    with ProcessPoolExecutor(1) as commands, ProcessPoolExecutor(1) as books:
        commands.submit(int).result()
        for kind in sys.argv[1:2] or ("sqlite", "postgresql"):
            for span in map(int, sys.argv[2:3] or ("10", "1")):
                measure(kind, span, books, commands)
