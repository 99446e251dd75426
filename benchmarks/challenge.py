"""A challenge starts and ends while two workers are busy. Who decides what, and what fails?"""

import argparse
import itertools
import math
import random
import sys
import tempfile
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import httpx

from app.loans.replay import replay
from model_store import ModelStore
from tests.models import simulated_applications, small_version
from tests.servers import Server, database_url, open_ledger, wait_until

SHARE, BATCH = 0.1, 20
FOLLOW_SECONDS = 2.0


class Seen(NamedTuple):
    began: float
    ended: float
    application_id: str
    version: str
    is_retry: bool


@dataclass(frozen=True)
class Result:
    """`new_ids` came first while the share held, and `taken` of them went to the challenger."""

    decisions: int
    failed_calls: int
    new_ids: int
    taken: int
    retries: int
    saw_both: int
    replayed_the_same: int
    seconds_to_start: float
    seconds_to_end: float

    @property
    def standard_errors(self) -> float:
        return (self.taken - SHARE * self.new_ids) / math.sqrt(self.new_ids * SHARE * (1 - SHARE))


class Callers:
    """Each sends new ids, then asks the other worker about the same ones and about an old one."""

    def __init__(self) -> None:
        self.seen: list[Seen] = []
        self.failures: list[httpx.HTTPError] = []
        self.finished = threading.Event()
        self._applications = simulated_applications(200)

    def keep_calling(self, caller: int, workers: list[httpx.Client]) -> None:
        chance = random.Random(caller)
        with closing(workers[0]), closing(workers[1]):
            for turn in itertools.takewhile(
                lambda _: not self.finished.is_set(), itertools.count()
            ):
                ids = [f"{caller}-{turn}-{n}" for n in range(1 if turn % 2 else BATCH)]
                first, other = chance.sample(workers, 2)
                try:
                    self._call(first, ids, is_retry=False)
                    self._call(other, [*ids, chance.choice(self.seen).application_id], True)
                except httpx.HTTPError as error:
                    self.failures.append(error)

    def wait_for(self, more: int) -> None:
        wanted = len(self.seen) + more
        wait_until(lambda: len(self.seen) >= wanted, 600)

    def _call(self, worker: httpx.Client, ids: list[str], is_retry: bool) -> None:
        sent: list[dict[str, Any]] = [
            {"application_id": own, "features": random.choice(self._applications)} for own in ids
        ]
        path, body = ("/decide/batch", {"applications": sent}) if ids[1:] else ("/decide", sent[0])
        began = time.monotonic()
        reply = worker.post(path, json=body).raise_for_status().json()
        self.seen += [
            Seen(began, time.monotonic(), own["application_id"], own["model_version"], is_retry)
            for own in reply.get("decisions", [reply])
        ]


def run(store: ModelStore, decisions: int, callers: int, url: str | None = None) -> Result:
    """`store` holds v1, the champion, and v2. The share holds for about `decisions` of them."""
    load = Callers()
    with Server(store.root, 2, database_url=url) as server, ThreadPoolExecutor(callers) as pool:
        clients = [server.worker_clients() for _ in range(callers)]
        calling = [pool.submit(load.keep_calling, *own) for own in enumerate(clients)]
        try:
            load.wait_for(decisions // 10)
            started = time.monotonic()
            store.challenge("v2", "benchmark", SHARE)
            time.sleep(FOLLOW_SECONDS)
            wait_until(lambda: any(own.version == "v2" for own in load.seen))
            holding = time.monotonic()
            load.wait_for(decisions)
            ending = time.monotonic()
            store.end_challenge("benchmark")
            time.sleep(FOLLOW_SECONDS)
            load.wait_for(decisions // 10)
        finally:
            load.finished.set()
        for caller in calling:
            caller.result()
    with open_ledger(store.root, url) as ledger:
        replayed = replay(ledger.records(), store)
    during, versions = [own for own in load.seen if own.ended < ending], defaultdict(set)
    for own in during:
        versions[own.application_id].add(own.version)
    new = [own.version for own in during if own.began > holding and not own.is_retry]
    challengers = [own for own in load.seen if own.version == "v2"]
    return Result(
        decisions=len(load.seen),
        failed_calls=len(load.failures),
        new_ids=len(new),
        taken=new.count("v2"),
        retries=sum(own.is_retry for own in during),
        saw_both=sum(len(own) > 1 for own in versions.values()),
        replayed_the_same=replayed.same,
        seconds_to_start=round(min(own.ended for own in challengers) - started, 2),
        seconds_to_end=round(max(own.began for own in challengers) - ending, 2),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decisions", type=int, default=100_000)
    parser.add_argument("--callers", type=int, default=8)
    parser.add_argument("--database", choices=("sqlite", "postgresql"), default="sqlite")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, database_url(asked.database) as url:
        store = ModelStore(Path(folder) / "models")
        for seed in (0, 1):
            store.publish(small_version(seed=seed), "benchmark")
        result = run(store, asked.decisions, asked.callers, url)
    print(result)
    print(f"Share {result.taken / result.new_ids:.2%}, {result.standard_errors:+.1f} errors away")
    is_slow = max(result.seconds_to_start, result.seconds_to_end) > FOLLOW_SECONDS
    is_lost = result.failed_calls or result.replayed_the_same != result.decisions
    sys.exit(bool(is_slow or is_lost or result.saw_both or abs(result.standard_errors) > 4))


if __name__ == "__main__":
    main()
