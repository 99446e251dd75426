"""A page of the queue and a lookup by application id, with a million decisions and a thousand."""

import argparse
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

import httpx
import orjson

from app.ledger import timestamps
from app.ledger.decisions import Ledger
from app.ledger.records import Entry
from model_store import ModelStore
from tests.models import simulated_applications, small_version
from tests.servers import Server, database_url, open_ledger

FEW, STEP, CALLS = 1000, 1000, 200
PATHS = {
    "First page": "/referrals?limit=50",
    "One cause": "/referrals?limit=50&cause=review_is_cheapest",
    "A cause with no cases": "/referrals?limit=50&cause=halted",
    "The newest cases": "/referrals?limit=50&max_age_hours=1",
    "Lookup": "/decisions?application_id=A-{number}",
}


def fill(ledger: Ledger, replies: list[dict], applications: list[dict], rows: int) -> None:
    """Copies of real decisions over a week, of which the last step is from this hour."""
    checksum, now = ledger.store.checksum("v1"), timestamps.now()
    texts = [
        (own["decision"], orjson.dumps(sent).decode(), orjson.dumps(own).decode())
        for own, sent in zip(replies, applications, strict=True)
    ]
    for start in range(0, rows, STEP):
        at = now - (rows - STEP - start) * 7 * 24 * timestamps.HOUR // rows
        named = enumerate(zip(timestamps.new_decision_ids(at, STEP), texts, strict=True), start)
        ledger.append(
            [
                Entry(one, at, "v1", action, None, None, 0, f"A-{number}", sent, reply, checksum)
                for number, (one, (action, sent, reply)) in named
            ]
        )


@contextmanager
def serving(database: str, rows: int) -> Iterator[httpx.Client]:
    with tempfile.TemporaryDirectory() as folder, database_url(database) as url:
        store = ModelStore(Path(folder))
        store.promote(store.publish(small_version(), by="benchmark").name, by="benchmark")
        with Server(folder, database_url=url) as server, open_ledger(Path(folder), url) as ledger:
            applications = simulated_applications(STEP)
            batch = {"applications": [{"features": own} for own in applications]}
            replies = server.http.post("/decide/batch", json=batch).json()["decisions"]
            with ledger.database.connection() as connection:
                connection.exec_driver_sql("DELETE FROM decisions")
            fill(ledger, replies, applications, rows)
            yield server.http


def compare(database: str, rows: int) -> None:
    with ExitStack() as stack:
        clients = {size: stack.enter_context(serving(database, size)) for size in (rows, FEW)}
        for name, path in PATHS.items():
            times: dict[int, list[float]] = {size: [] for size in clients}
            for call in range(CALLS):
                for size, client in clients.items():
                    started = time.perf_counter()
                    client.get(path.format(number=call * size // CALLS)).raise_for_status()
                    times[size].append(time.perf_counter() - started)
            few, many = median(times[FEW]), median(times[rows])
            print(
                f"{database:10} {name:22} {few * 1e3:5.1f} ms and {many * 1e3:5.1f} ms: "
                f"{many / few:.2f}x",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    for kind in ("sqlite", "postgresql"):
        compare(kind, parser.parse_args().rows)
