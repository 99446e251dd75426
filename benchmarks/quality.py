"""The default model against gradient boosting under the same policy, and under stress."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks import datasets
from scarf_core.decision import decide
from scarf_core.metrics.performance import measure
from training.data import LoanTable
from training.data.split import split_rows
from training.evaluation import stressors
from training.families.assembly import calibrate
from training.families.cross_fitting import cross_fit
from training.families.forest.fit import fit as fit_forest
from training.pipeline import fitting_rows
from training.settings import Settings

SEEDS = (0, 1, 2)
FIGURES = (
    "AUC",
    "boosting AUC",
    "cost",
    "boosting cost",
    "blanked cost",
    "gated",
    "shift referred",
)


def one_run(table: LoanTable, seed: int) -> list[float | None]:
    settings, rng = Settings(seed=seed), np.random.default_rng(seed)
    split = split_rows(table.labels, table.dates, seed, certifying=False)
    data, test = fitting_rows(table, split, settings), table.take(split.test)
    ours = calibrate(data, fit_forest(data, settings), settings).model
    boosted = cross_fit(data, HistGradientBoostingClassifier(random_state=seed))
    peer = calibrate(data, boosted, settings).model
    offsets = stressors.shift_offsets(ours, data.rows, data.labels, rng)
    clean, theirs, gappy, moved = (
        measure(model, decide(model, rows), test.labels)
        for model, rows in (
            (ours, test.rows),
            (peer, test.rows),
            (ours, stressors.blanked(test.rows, 0.2, rng)),
            (ours, stressors.shifted(table.schema, test.rows, offsets)),
        )
    )
    stressed = [gappy.cost, clean.gated_share, 1 - moved.coverage]
    return [clean.auc, theirs.auc, clean.cost, theirs.cost, *stressed]


if __name__ == "__main__":
    for name in datasets.CREDIT_SETS:
        loans = datasets.load(name)
        means = np.array([one_run(loans, seed) for seed in SEEDS], float).mean(axis=0)
        figures = (f"{label} {value:.4f}" for label, value in zip(FIGURES, means, strict=True))
        print(f"{name}: {', '.join(figures)}", flush=True)
