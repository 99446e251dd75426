"""How long `scarf backup` takes beside a saturated server, against an idle one."""

import json
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from benchmarks.processes import SCARF
from benchmarks.service import servers
from benchmarks.service.load import drive
from benchmarks.service.workshop import BATCH

ROWS, ROUNDS = 100_000, 3


def run(workshop: Path) -> None:
    copy, ratios = workshop / "backup", []
    with servers.scarf(workshop) as server:
        rows = 0
        while rows < ROWS:
            rows += (
                BATCH * drive(f"{server.url}/decide/batch", workshop / "batch.jsonl", 1, 5).calls
            )
        for _ in range(ROUNDS):
            idle, _ = _back_up(server.folder, copy)
            finished = threading.Event()
            with ThreadPoolExecutor(1) as pool:
                load = pool.submit(_saturate, server.url, workshop / "single.jsonl", finished)
                time.sleep(1)
                try:
                    loaded, decisions = _back_up(server.folder, copy)
                finally:
                    finished.set()
            ratios.append(loaded / idle)
            print(
                f"{decisions:,} decisions, {_megabytes(copy):,.0f} MB: idle {idle:.1f} s, "
                f"{loaded:.1f} s beside {load.result():,.0f} calls a second",
                flush=True,
            )
    print(
        f"Under load against idle: {median(ratios):.2f}x at the median, {max(ratios):.2f}x at most"
    )
    restored = copy.rename(workshop / "restored")
    try:
        print("The last backup replays:", _scarf("ledger", "replay", "--store", restored))
    finally:
        shutil.rmtree(restored)


def _back_up(store: Path, copy: Path) -> tuple[float, int]:
    shutil.rmtree(copy, ignore_errors=True)
    started = time.perf_counter()
    made = json.loads(_scarf("backup", "--store", store, "--out", copy, "--json"))
    return time.perf_counter() - started, made["decisions"]


def _saturate(url: str, bodies: Path, finished: threading.Event) -> float:
    rates = []
    while not finished.is_set():
        rates.append(drive(f"{url}/decide", bodies, 32, 3).per_second)
    return median(rates)


def _scarf(*arguments: str | Path) -> str:
    return subprocess.check_output([SCARF, *arguments], text=True)


def _megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*")) / 1e6
