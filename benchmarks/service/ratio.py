"""`/decide` against the validate-only route alone, in many short turns, since single runs vary."""

from pathlib import Path
from statistics import median

from benchmarks.service import servers
from benchmarks.service.load import drive

ROUNDS, SECONDS, CONNECTIONS = 21, 3, 32


def run(workshop: Path) -> None:
    def rate(server: servers.Running) -> float:
        bodies = workshop / "single.jsonl"
        return drive(f"{server.url}/decide", bodies, CONNECTIONS, SECONDS).per_second

    with servers.scarf(workshop) as ours, servers.fastapi(workshop, "validate_only") as peer:
        ratios = [rate(ours) / rate(peer) for _ in range(ROUNDS)]
        spread = f"from {min(ratios):.2f} to {max(ratios):.2f}"
        print(f"{median(ratios):.3f} of validate-only, {spread}, in {ours.mebibytes():.0f} MiB")
