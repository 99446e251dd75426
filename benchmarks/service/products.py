"""What further products cost a worker, in memory and in speed."""

from pathlib import Path
from statistics import median

import httpx

from benchmarks.service import servers
from benchmarks.service.load import drive

NAMES = [f"p{number}" for number in range(11)]
ROUNDS, SECONDS = 7, 2


def run(workshop: Path) -> None:
    def rate(address: str) -> float:
        return drive(f"{address}/decide", workshop / "single.jsonl", 32, SECONDS).per_second

    for database in ("sqlite", "postgresql"):
        with (
            servers.scarf(workshop, database) as alone,
            servers.scarf(workshop, database, NAMES) as several,
        ):
            addresses = [f"{several.url}/products/{name}" for name in NAMES]
            for address in (alone.url, *addresses):
                rate(address)
            for server in (alone, several):
                httpx.get(f"{server.url}/metrics", trust_env=False, timeout=60).raise_for_status()
            added = (several.mebibytes() - alone.mebibytes()) / (len(NAMES) - 1)
            ratios = [rate(addresses[0]) / rate(alone.url) for _ in range(ROUNDS)]
        print(
            f"{database}: {added:.1f} MiB for each further product; its /decide has "
            f"{median(ratios):.2f} of a lone one's rate ({min(ratios):.2f} to {max(ratios):.2f})"
        )
