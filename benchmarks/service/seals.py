"""What sealing costs `/decide`. The sealing server does so every second, to fall within a turn."""

import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.service import servers
from benchmarks.service.load import drive

ROUNDS, SECONDS = 11, 4
LAUNCHER = """
from app.cli.main import main
from app.product import record_keeper
record_keeper.SEAL_SECONDS = {}
main()
"""


def run(workshop: Path) -> None:
    def rate(server: servers.Running) -> float:
        time.sleep(1.5)  # for the other to finish its sealing
        return drive(f"{server.url}/decide", workshop / "single.jsonl", 32, SECONDS).per_second

    often, never = ([sys.executable, "-c", LAUNCHER.format(every)] for every in (0.5, 1e9))
    for database in ("sqlite", "postgresql"):
        with (
            servers.scarf(workshop, database, program=often) as sealing,
            servers.scarf(workshop, database, program=never) as plain,
        ):
            ratios = [rate(sealing) / rate(plain) for _ in range(ROUNDS)]
            rounds = (sealing.folder / "server.log").read_text().count("Checkpoint: ")
        print(
            f"{database}: {median(ratios):.3f} of the rate without seals, from {min(ratios):.2f} "
            f"to {max(ratios):.2f}, over {rounds} rounds of sealing"
        )
