"""The full `/decide` against three peers, in turns, so that all meet the same machine."""

from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks.service import servers
from benchmarks.service.load import Load, drive
from benchmarks.service.workshop import BATCH

ROUNDS, SECONDS = 3, 4


def run(workshop: Path) -> None:
    with ExitStack() as stack:
        ours = stack.enter_context(servers.scarf(workshop))
        contenders = {
            "SCARF": (ours, "/decide", "single"),
            "SCARF batch": (stack.enter_context(servers.scarf(workshop)), "/decide/batch", "batch"),
            **{
                app: (stack.enter_context(servers.fastapi(workshop, app)), "/decide", "single")
                for app in ("validate_only", "onnx")
            },
            "MLServer": (
                stack.enter_context(servers.mlserver(workshop)),
                "/v2/models/forest/infer",
                "tensor",
            ),
        }
        runs: dict[tuple[str, int], list[Load]] = {}
        for _ in range(ROUNDS):
            for name, (server, path, bodies) in contenders.items():
                for connections in (1, 32):
                    load = drive(
                        server.url + path, workshop / f"{bodies}.jsonl", connections, SECONDS
                    )
                    runs.setdefault((name, connections), []).append(load)
        loads = {key: Load(*map(median, zip(*own, strict=True))) for key, own in runs.items()}
        for (name, connections), load in loads.items():
            memory = contenders[name][0].mebibytes()
            print(f"{name:14} {connections:2} connections {load}  {memory:4.0f} MiB")

    rate = loads["SCARF", 32].per_second
    for name in ("validate_only", "onnx", "MLServer"):
        print(f"Throughput at 32 connections: {rate / loads[name, 32].per_second:.2f}x {name}")
    latency = loads["SCARF", 1].p50_ms / loads["validate_only", 1].p50_ms
    print(f"Median latency at 1 connection: {latency:.2f}x validate_only")
    for connections in (1, 32):
        gain = (
            BATCH
            * loads["SCARF batch", connections].per_second
            / loads["SCARF", connections].per_second
        )
        print(f"Batches of {BATCH} at {connections} connection(s): {gain:.2f}x single calls")
