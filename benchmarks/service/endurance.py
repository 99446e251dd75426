"""Memory over a million calls, and speed with that many rows in the ledger."""

import time
from pathlib import Path
from statistics import median

import httpx

from benchmarks.service import servers
from benchmarks.service.load import drive

CALLS, ROUNDS, SCRAPES = 1_000_000, 5, 7


def run(workshop: Path) -> None:
    bodies = workshop / "single.jsonl"
    with servers.scarf(workshop) as full:
        calls = 0
        while calls < CALLS:
            calls += drive(f"{full.url}/decide", bodies, 32, 10).calls
            httpx.get(f"{full.url}/metrics", trust_env=False).raise_for_status()
            print(f"{calls:9,} calls  {full.mebibytes():.1f} MiB", flush=True)
        ratios = []
        for _ in range(ROUNDS):
            with servers.scarf(workshop) as new:
                (rate, scrape), (full_rate, full_scrape) = (_speeds(s, bodies) for s in (new, full))
            ratios.append((rate / full_rate, full_scrape / scrape))
    decide, metrics = map(median, zip(*ratios, strict=True))
    print(f"Slowdown against a new ledger: /decide {decide:.2f}x, /metrics {metrics:.2f}x")


def _speeds(server: servers.Running, bodies: Path) -> tuple[float, float]:
    """Calls a second, and the seconds that a scrape takes after a new decision."""
    rate = drive(f"{server.url}/decide", bodies, 32, 3).per_second
    body, times = bodies.read_text().partition("\n")[0], []
    headers = {"Authorization": f"Bearer {servers.TOKEN}"}
    with httpx.Client(base_url=server.url, headers=headers, trust_env=False) as client:
        for _ in range(SCRAPES):
            client.post("/decide", content=body).raise_for_status()
            started = time.perf_counter()
            client.get("/metrics").raise_for_status()
            times.append(time.perf_counter() - started)
    return rate, median(times)
