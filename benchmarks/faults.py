"""Seeded faults against a real service under load. Is a decision lost, or a halt ignored?"""

import argparse
import math
import random
import re
import resource
import shutil
import socket
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

import httpx
import psutil

from app.ledger.ownership import LEDGER_FILE
from app.ledger.seals.verifying import verify
from model_store import ModelStore
from tests.models import simulated_applications, small_version
from tests.servers import Postgres, Server, open_ledger, wait_until

CALLERS, WORKERS = 6, 2
DESCRIPTORS, FLOOD = 1024, 2200  # 1,100 connections for each worker
HALT_SECONDS = 2.0


class Call(NamedTuple):
    """`status` is 0 if the connection failed, and `decisions` maps each id to its action."""

    began: float
    ended: float
    status: int
    decisions: dict[str, str]


class Site:
    """A service and the things that can happen to it. Each event leaves it able to answer."""

    def __init__(self, folder: Path, postgres: Postgres | None, rng: random.Random) -> None:
        self.folder, self.postgres, self.rng = folder, postgres, rng
        self.url = postgres.url if postgres else None
        self.store = ModelStore(folder / "models")
        for seed in (0, 1):
            self.store.publish(small_version(seed), by="benchmark")
        with open_ledger(self.store.root, self.url) as ledger:
            ledger.database.prepare()
        self.backup = shutil.copytree(self.store.root, folder / "backup")
        self.server = Server(self.store.root, WORKERS, database_url=self.url)
        self.calls: list[Call] = []
        self.halts: list[tuple[float, float]] = []
        self.tenures: list[tuple[Path, float, float]] = []  # each store, from when, until when
        self.placed_at, self.halted_at = -math.inf, math.inf
        self.idle, self.killed = ExitStack(), set[int]()

    def start(self) -> None:
        self.server.launch()
        psutil.Process(self.server.process.pid).rlimit(
            resource.RLIMIT_NOFILE, (DESCRIPTORS, DESCRIPTORS)
        )
        self.server.wait()

    def kill_a_worker(self) -> None:
        started = re.findall(r"Worker (\d+) has started", self.server.log)
        alive = [int(pid) for pid in started if int(pid) not in self.killed]
        if len(alive) < WORKERS:  # the last one that was killed is not back yet
            self.kill_the_service()
        else:
            self.killed.add(pid := self.rng.choice(alive))
            psutil.Process(pid).kill()

    def kill_the_service(self) -> None:
        self.server.kill()
        self.start()

    def restart_the_database(self) -> None:
        """SQLite has no server, so another program holds its lock instead."""
        if self.postgres:
            self.postgres.stop()
            self.postgres.start()
            return
        with open_ledger(self.store.root) as ledger, ledger.database.bulk_step():
            time.sleep(self.rng.uniform(0.5, 3))

    def swap_the_store(self) -> None:
        """For a backup from before every halt. A ledger file that was replaced needs a restart."""
        restored = shutil.copytree(self.backup, self.folder / "restored")
        retired = self.store.root.rename(self.folder / f"retired-{len(self.tenures)}")
        self.tenures.append((retired, self.placed_at, time.monotonic()))
        time.sleep(self.rng.uniform(0, 0.5))
        self.placed_at = time.monotonic()
        restored.rename(self.store.root)
        time.sleep(self.rng.uniform(1, 2))
        if not self.postgres:
            self.server.stop()
            self.start()

    def lose_the_state(self) -> None:
        (self.store.root / "state.json").unlink()
        time.sleep(self.rng.uniform(0, 1))
        self.promote()

    def flood(self) -> None:
        """The connections stay open through the next events, until the service closes them."""
        self.idle.close()
        for number in range(FLOOD):
            with suppress(OSError):
                connection = socket.create_connection(("127.0.0.1", self.server.port), 5)
                self.idle.enter_context(connection).sendall(b"POST /deci" * (number % 2))

    def halt_or_resume(self) -> None:
        if self.halted_at == math.inf:
            self.store.set_halted(True, by="benchmark")
            self.halted_at = time.monotonic()
        else:
            self.halts.append((self.halted_at, time.monotonic()))
            self.halted_at = math.inf
            self.store.set_halted(False, by="benchmark")

    def promote(self) -> None:
        self.store.promote("v1" if self.store.state().champion == "v2" else "v2", by="benchmark")


EVENTS = {
    Site.kill_a_worker: 3,
    Site.kill_the_service: 1,
    Site.restart_the_database: 3,
    Site.swap_the_store: 2,
    Site.lose_the_state: 3,
    Site.flood: 2,
    Site.halt_or_resume: 4,
    Site.promote: 3,
}


def keep_calling(site: Site, finished: threading.Event, seed: int) -> None:
    rng, applications = random.Random(seed), simulated_applications(200, seed)
    with site.server.client() as client:
        while not finished.is_set():
            sent = [{"features": one} for one in rng.sample(applications, rng.choice([1, 1, 1, 7]))]
            began, status, decisions = time.monotonic(), 0, []
            with suppress(httpx.TransportError):
                if len(sent) == 1:
                    reply = client.post("/decide", json=sent[0])
                else:
                    reply = client.post("/decide/batch", json={"applications": sent})
                if (status := reply.status_code) == 200:
                    decisions = reply.json().get("decisions") or [reply.json()]
            actions = {own["decision_id"]: own["decision"] for own in decisions}
            site.calls.append(Call(began, time.monotonic(), status, actions))
            finished.wait(0 if actions else 0.05)


def endure(site: Site, events: int) -> Counter[str]:
    chosen = site.rng.choices(list(EVENTS), list(EVENTS.values()), k=events)
    finished = threading.Event()
    site.start()
    with ThreadPoolExecutor(CALLERS) as pool, site.idle:
        callers = [pool.submit(keep_calling, site, finished, seed) for seed in range(CALLERS)]
        try:
            for event in chosen:
                event(site)
                since = len(site.calls)
                wait_until(lambda since=since: any(own.decisions for own in site.calls[since:]))
                time.sleep(site.rng.uniform(0, 1))
        finally:
            finished.set()
            site.server.kill()
    for caller in callers:
        caller.result()
    site.tenures.append((site.store.root, site.placed_at, math.inf))
    site.halts.append((site.halted_at, math.inf))
    return Counter(event.__name__ for event in chosen)


def count_lost(site: Site) -> int:
    """A call that spans a swap may be in either ledger."""
    tenures = [(site.store.root, -math.inf, math.inf)] if site.postgres else site.tenures
    missing = {item: call for call in site.calls for item in call.decisions.items()}
    for root, placed, removed in tenures:
        assert site.postgres or (root / LEDGER_FILE).exists()
        with open_ledger(root, site.url) as ledger:
            for record in ledger.records():
                call = missing.get(item := (record.decision_id, record.decision))
                if call and call.began <= removed and call.ended >= placed:
                    del missing[item]
    return len(missing)


def count_alarms(site: Site) -> tuple[int, int]:
    """How many decisions the service had sealed, and the faults that `verify` finds."""
    sealed = faults = 0
    for root in [site.store.root] if site.postgres else [root for root, _, _ in site.tenures]:
        with open_ledger(root, site.url) as ledger:
            found = verify(ledger.database)
        sealed, faults = sealed + found.sealed["decisions"], faults + found.fault_count
    return sealed, faults


def run(database: str, events: int, seed: int) -> bool:
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres() if database == "postgresql" else nullcontext() as postgres,
    ):
        site = Site(Path(folder), postgres, random.Random(seed))
        happened = endure(site, events)
        lost, (sealed, alarms) = count_lost(site), count_alarms(site)
    actions = Counter(action for call in site.calls for action in call.decisions.values())
    halted = Counter(
        action
        for call in site.calls
        if any(start + HALT_SECONDS <= call.began and call.ended < end for start, end in site.halts)
        for action in call.decisions.values()
    )
    statuses = Counter(call.status for call in site.calls)
    print(f"{database}: {dict(happened)}\n  statuses {dict(statuses)}, decisions {dict(actions)}")
    print(f"  lost {lost}, and while halted {dict(halted)}", flush=True)
    print(f"  {alarms} alarms among {sealed:,} sealed decisions", flush=True)
    return not (lost or alarms or halted["approve"] or statuses[500])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("databases", nargs="*", default=["sqlite", "postgresql"])
    parser.add_argument("--events", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (2 * FLOOD, 2 * FLOOD))
    passed = [run(database, given.events, given.seed) for database in given.databases]
    sys.exit(0 if all(passed) else 1)
