"""The default model against tuned LightGBM under the same policy, and under stress."""

import argparse
from dataclasses import dataclass, replace
from typing import Any

import lightgbm
import numpy as np
from joblib import Parallel, delayed, parallel_config

from benchmarks import datasets
from scarf_core.decision import decide
from scarf_core.families.base import Prediction, two_class
from scarf_core.metrics.performance import measure
from training.data import LoanTable
from training.data.split import folds_of, split_rows
from training.evaluation import stressors
from training.families.assembly import calibrate
from training.families.base import FittedFamily, FittingRows, fit_family
from training.families.directions import with_directions
from training.inspection.profile import profile_of
from training.pipeline import fitting_rows
from training.settings import Settings

TABLES = ("taiwan", "heloc", "gmsc", "german", "lending_club")
FIGURES = ("AUC", "LightGBM's", "cost", "LightGBM's", "blanks unchecked", "gated", "shift referred")


@dataclass(frozen=True, eq=False)
class Peer:
    boosters: list[Any]
    width: int
    class_count: int = 2
    kind: str = "peer"

    def predict(self, encoded) -> Prediction:
        risks = np.mean([own.predict(encoded, num_threads=1) for own in self.boosters], axis=0)
        return Prediction(two_class(risks), np.zeros(len(risks)))


def tuned_lightgbm(data: FittingRows, seed: int, threads: int = 1) -> FittedFamily:
    """The best of 4, 12 and 40 leaves by five-fold early stopping, with its folds averaged."""
    fold_of, rows = folds_of(data.labels, 5), np.arange(len(data.labels))
    folds = [(rows[fold_of != fold], rows[fold_of == fold]) for fold in range(5)]
    common = {"objective": "binary", "learning_rate": 0.05, "lambda_l2": 5, "seed": seed}
    common |= {"feature_fraction": 0.7, "bagging_fraction": 0.8, "bagging_freq": 1}
    common |= {"monotone_constraints": data.directions.tolist()}
    common |= {"num_threads": threads, "verbosity": -1}
    trials = (
        lightgbm.cv(
            common | {"num_leaves": leaves},
            lightgbm.Dataset(data.encoded, data.labels),
            2000,
            folds,
            callbacks=[lightgbm.early_stopping(50, verbose=False)],
            return_cvbooster=True,
        )
        for leaves in (4, 12, 40)
    )
    boosters = min(trials, key=lambda own: own["valid binary_logloss-mean"][-1])[
        "cvbooster"
    ].boosters
    risks = np.empty(len(rows))
    for booster, (_, held) in zip(boosters, folds, strict=True):
        risks[held] = booster.predict(data.encoded[held], num_threads=1)
    prediction = Prediction(two_class(risks), np.zeros(len(rows)))
    return FittedFamily(Peer(boosters, data.encoder.width), rows, prediction)


def suggested(fitting: LoanTable, settings: Settings) -> Settings:
    """With every direction that `scarf inspect` finds in the fitting rows."""
    found = {
        feature.name: profile_of(feature, fitting.rows[:, at], fitting.labels).direction
        for at, feature in enumerate(fitting.schema.features)
    }
    keys = ("safer_when_higher", "riskier_when_higher")
    return replace(settings, **{k: tuple(n for n in found if found[n] == k) for k in keys})


def one_run(table: LoanTable, seed: int, directed: bool) -> list[float | None]:
    settings, rng = Settings(seed=seed), np.random.default_rng(seed)
    split = split_rows(table.labels, table.dates, seed, certifying=False)
    if directed:
        settings = suggested(table.take(split.fitting), settings)
        table = replace(table, schema=with_directions(table.schema, settings))
    data, test = fitting_rows(table, split, settings), table.take(split.test)
    with parallel_config("sequential"):
        ours = calibrate(data, fit_family(data, settings), settings).model
    peer = calibrate(data, tuned_lightgbm(data, seed), settings).model
    offsets = stressors.shift_offsets(ours, data.rows, data.labels, rng)
    clean, theirs, gappy, moved = (
        measure(model, decide(model, rows), test.labels)
        for model, rows in (
            (ours, test.rows),
            (peer, test.rows),
            (replace(ours, gaps=None), stressors.blanked(test.rows, 0.2, rng)),
            (ours, stressors.shifted(table.schema, test.rows, offsets)),
        )
    )
    stressed = [gappy.cost, clean.gated_share, 1 - moved.coverage]
    return [clean.auc, theirs.auc, clean.cost, theirs.cost, *stressed]


def report(name: str, means) -> None:
    figures = (f"{label} {value:.4f}" for label, value in zip(FIGURES, means, strict=True))
    print(f"{name}: {', '.join(figures)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=TABLES)
    parser.add_argument("--directions", action="store_true", help="Give both the same directions.")
    parser.add_argument("--seeds", type=int, default=3)
    given, every = parser.parse_args(), []
    seeds = range(given.seeds)
    for name in given.tables:
        loans = datasets.load(name)
        runs = Parallel(-1)(delayed(one_run)(loans, seed, given.directions) for seed in seeds)
        every.append(np.array(runs, float).mean(axis=0))
        report(name, every[-1])
    report("mean", np.mean(every, axis=0))
