"""The default model against tuned LightGBM, fitted on few rows and judged on many.

A small table's own test rows are too few to tell two good models apart. These small tables are
drawn from the large ones, from rows that `benchmarks.quality` never tests on.
"""

from functools import reduce

import numpy as np
from joblib import Parallel, delayed, parallel_config

from benchmarks import datasets
from benchmarks.quality import tuned_lightgbm
from scarf_core.decision import decide
from scarf_core.metrics.performance import measure
from training.data import LoanTable
from training.data.split import Split, split_rows
from training.families.assembly import calibrate
from training.families.base import fit_family
from training.pipeline import fitting_rows
from training.settings import Settings

TABLES = ("taiwan", "heloc", "gmsc", "lending_club")
FITTING_ROWS, JUDGED_ROWS, DRAWS = 850, 5000, 10  # German credit fits on 850


def costs_of_draw(table: LoanTable, pool, seed: int) -> list[float]:
    drawn, settings = np.random.default_rng(seed).permutation(pool), Settings(seed=seed)
    split = Split(drawn[:FITTING_ROWS], drawn[:0], drawn[FITTING_ROWS:][:JUDGED_ROWS])
    data, judged = fitting_rows(table, split, settings), table.take(split.test)
    with parallel_config("sequential"):
        families = fit_family(data, settings), tuned_lightgbm(data, seed)
    models = (calibrate(data, family, settings).model for family in families)
    return [measure(model, decide(model, judged.rows), judged.labels).cost for model in models]


def report(name: str, costs) -> None:
    ours, theirs = np.transpose(costs)
    error = np.std(ours - theirs, ddof=1) / len(ours) ** 0.5
    print(
        f"{name}: cost {ours.mean():.4f}, LightGBM's {theirs.mean():.4f}, standard error of the "
        f"difference {error:.4f}, cheaper in {np.sum(ours < theirs)} of {len(ours)}",
        flush=True,
    )


if __name__ == "__main__":
    every = []
    for name in TABLES:
        loans = datasets.load(name)
        parts = (split_rows(loans.labels, loans.dates, seed, False).fitting for seed in range(3))
        pool = reduce(np.intersect1d, parts)
        runs = Parallel(-1)(delayed(costs_of_draw)(loans, pool, seed) for seed in range(DRAWS))
        report(name, runs)
        every += runs
    report("all", every)
