"""Training and scoring at ten times Give Me Some Credit, against the table itself."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import datasets
from benchmarks.processes import SCARF, Usage, run_measured

TIMES = 10


def write_larger(path: Path) -> None:
    """Each copy's ratios are jittered, so that its rows and values are not mere repeats."""
    table, rng = pd.read_csv(datasets.path_of("gmsc")).iloc[:, 1:], np.random.default_rng(0)
    larger = pd.concat([table] * TIMES, ignore_index=True)
    for name in ("RevolvingUtilizationOfUnsecuredLines", "DebtRatio"):
        larger[name] = (larger[name] * rng.uniform(0.99, 1.01, len(larger))).round(9)
    larger.to_csv(path)


def measure(data: Path, folder: Path) -> tuple[Usage, Usage]:
    """Both sizes are scored by the first model, so that only the file differs."""
    flags = ("--target", datasets.DATASETS["gmsc"][1].target)
    trained = run_measured(SCARF, "train", data, *flags, "--store", folder)
    return trained, run_measured(
        SCARF, "score", data, "--out", folder / "out.csv", "--store", folder
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        # In a process of its own, since a child's peak memory counts its parent's at the fork.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_larger, scratch / "larger.csv").result()
        small, large = (
            measure(f, scratch) for f in (datasets.path_of("gmsc"), scratch / "larger.csv")
        )
    for step, before, after in zip(("train", "score"), small, large, strict=True):
        time, memory = after.seconds / before.seconds, after.peak_mib / before.peak_mib
        print(f"{step}: {before} -> {after}; time {time:.1f}x, memory {memory:.2f}x")
