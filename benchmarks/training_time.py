"""The whole `scarf train` command against only the fit of a default scikit-learn forest."""

import tempfile
import time

from sklearn.ensemble import RandomForestClassifier

from benchmarks import datasets
from benchmarks.processes import SCARF, Usage, run_measured


def train(name: str) -> Usage:
    target = datasets.DATASETS[name][1].target
    with tempfile.TemporaryDirectory() as store:
        path = datasets.path_of(name)
        return run_measured(SCARF, "train", path, "--target", target, "--store", store)


if __name__ == "__main__":
    # These come first, since a child's peak memory counts its parent's at the fork.
    print(f"Give Me Some Credit: {train('gmsc')}")
    ours = train("taiwan")
    table = datasets.load("taiwan")
    started = time.perf_counter()
    RandomForestClassifier(500, n_jobs=-1, random_state=0).fit(table.rows, table.labels)
    peer = time.perf_counter() - started
    print(f"Taiwan: {ours}; scikit-learn {peer:.1f} s; {ours.seconds / peer:.2f}x")
