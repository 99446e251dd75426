"""`scarf train` against tuning LightGBM, and a first `scarf score` against a later one."""

import os
import tempfile
import time
from pathlib import Path

import pandas as pd

from benchmarks import datasets
from benchmarks.processes import SCARF, run_measured
from benchmarks.quality import tuned_lightgbm
from training.data import ColumnRules, load_table
from training.data.split import split_rows
from training.pipeline import fitting_rows
from training.settings import Settings
from training.simulation import TARGET, simulate_loans

ROWS = 40_000


def peer_seconds(path: Path, target: str) -> float:
    """On the same fitting rows, already encoded, with one thread or all, whichever is quicker."""
    table, seconds = load_table(path, ColumnRules(target)), []
    data = fitting_rows(table, split_rows(table.labels, table.dates, 0, False), Settings())
    for threads in {1, os.cpu_count() or 1}:
        started = time.perf_counter()
        tuned_lightgbm(data, 0, threads)
        seconds.append(time.perf_counter() - started)
    return min(seconds)


if __name__ == "__main__":
    tables = {
        "Give Me Some Credit": (
            pd.read_csv(datasets.path_of("gmsc")).sample(ROWS, random_state=0),
            datasets.DATASETS["gmsc"][1].target,
        ),
        "Simulated": (simulate_loans(ROWS, 5), TARGET),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "loans.csv")
        for name, (loans, target) in tables.items():
            loans.to_csv(path, index=False)
            store = "--store", Path(folder, name)
            ours = run_measured(SCARF, "train", path, "--target", target, *store).seconds
            peer = peer_seconds(path, target)
            print(f"{name}: {ours:.1f} s, LightGBM {peer:.1f} s, {ours / peer:.2f}x")
        loans.head(1000).to_csv(path, index=False)
        os.environ["NUMBA_CACHE_DIR"] = str(Path(folder, "kernels"))  # empty, as after installing
        command = SCARF, "score", path, "--out", Path(folder, "scored.csv"), *store
        first, later = (run_measured(*command).seconds for _ in range(2))
        print(f"A first score: {first:.1f} s, a later one {later:.1f} s, {first / later:.1f}x")
