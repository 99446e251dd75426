"""`/decide` against its baselines, in many short turns, since single runs vary."""

from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks.service import servers
from benchmarks.service.load import Load, drive
from benchmarks.service.workshop import BATCH

ROUNDS, SECONDS = 11, 2


def run(workshop: Path) -> None:
    def single(server: servers.Running, connections: int) -> Load:
        return drive(f"{server.url}/decide", workshop / "single.jsonl", connections, SECONDS)

    figures = defaultdict(list)
    with (
        servers.scarf(workshop) as ours,
        # Its own, or the monitor would count the batches' approvals during the next turn.
        servers.scarf(workshop) as batching,
        servers.scarf(workshop, "postgresql") as on_postgres,
        servers.fastapi(workshop, "bare") as bare,
        servers.fastapi(workshop, "validate_and_sync") as syncing,
    ):
        for _ in range(ROUNDS):
            peer, rate = single(bare, 32).per_second, single(ours, 32).per_second
            batch = drive(f"{batching.url}/decide/batch", workshop / "batch.jsonl", 4, SECONDS)
            postgres = single(on_postgres, 32).per_second
            lone, synced = single(ours, 1).p50_ms, single(syncing, 1).p50_ms
            for name, figure in {
                "Calls a second at 32 connections": rate,
                "  against bare uvicorn": rate / peer,
                "  on PostgreSQL, against SQLite": postgres / rate,
                "Batches against single calls": BATCH * batch.per_second / rate,
                "Milliseconds for a lone call": lone,
                "  against validate-and-sync": lone / synced,
                "  on PostgreSQL, against SQLite ": single(on_postgres, 1).p50_ms / lone,
            }.items():
                figures[name].append(figure)
    for name, own in figures.items():
        print(f"{name:34} {median(own):8.2f}, from {min(own):.2f} to {max(own):.2f}")
