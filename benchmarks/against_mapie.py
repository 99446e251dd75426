"""Approvals under one limit on the bad rate: SCARF's certifier against MAPIE's default."""

import warnings
from dataclasses import replace

import numpy as np
from mapie.risk_control import BinaryClassificationController

from benchmarks import datasets
from scarf_core.arrays import Floats, Ints
from scarf_core.assessment import assess
from scarf_core.certification.limits import Limits
from scarf_core.costs import Cost, Costs
from scarf_core.decision import decide
from scarf_core.families.base import Prediction
from scarf_core.features.severity import DISAGREEMENT
from scarf_core.schema import GOOD
from training.data import LoanTable
from training.data.split import split_rows
from training.families.assembly import Calibrated, calibrate, certified
from training.families.forest.fit import fit as fit_forest
from training.pipeline import fitting_rows
from training.settings import ForestSettings, Settings
from training.study.design import PAPER_SEEDS
from training.study.unit import one_core

BAD_RATES = {"taiwan": (0.10, 0.15), "heloc": (0.20, 0.30), "gmsc": (0.02, 0.04)}
TREES = 60
UNTUNED = ForestSettings(15, "both", 0.1, 0.1, "random", 0.35)
# MAPIE knows no costs. These make approving always the cheapest, so that only the limit stops it.
EAGER = Costs.binary(Cost(1.0), Cost(1000.0), Cost(1000.0))


def mapie_threshold(chances: Floats, labels: Ints, limit: float, confidence: float) -> float:
    """The least chance of repaying at which MAPIE approves."""
    # Its default grid, less thresholds that approve nobody: their p-values are NaN, at which its
    # Holm procedure stops with nothing passed.
    grid = np.linspace(0, 0.99, 100)
    controller = BinaryClassificationController(
        lambda own: np.column_stack([1 - own, own]),
        "precision",
        1 - limit,
        confidence,
        list_predict_params=grid[grid <= chances.max()],
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it warns when no threshold passes
        best = controller.calibrate(chances, labels == GOOD).best_predict_param
    return np.inf if best is None else best


def approvals(
    calibrated: Calibrated, held: LoanTable, test: LoanTable, limit: float
) -> list[float]:
    """Shares of the test rows: MAPIE, SCARF on the same terms, with its gate, and at its costs."""
    model, limits = calibrated.model, Limits(max_bad_rate=limit)
    past, new = (assess(model, part.rows).expected.probabilities[:, GOOD] for part in (held, test))
    shares = [np.mean(new >= mapie_threshold(past, held.labels, limit, limits.confidence))]
    for costs, gated in ((EAGER, False), (EAGER, True), (model.layer.costs, True)):
        rule, severity = replace(model.layer, costs=costs), replace(model.severity, gated=gated)
        own = replace(model, layer=rule, severity=severity)
        tuning = calibrated.tuning
        scores = Prediction(tuning.raw, tuning.severity.parts[:, DISAGREEMENT].copy())
        changed = replace(calibrated, model=own, tuning=assess(own, calibrated.rows, scores))
        served, _ = certified(changed, held, Settings(limits=limits))
        shares.append(np.mean(decide(served, test.rows).result.actions == GOOD))
    return shares


def one_seed(table: LoanTable, limits: tuple[float, ...], seed: int) -> list[list[float]]:
    settings = Settings(trees=TREES, seed=seed, forest=UNTUNED)
    split = split_rows(table.labels, None, seed, certifying=True)
    data = fitting_rows(table, split, settings)
    calibrated = calibrate(data, fit_forest(data, settings), settings)
    held, test = table.take(split.certification), table.take(split.test)
    return [approvals(calibrated, held, test, limit) for limit in limits]


if __name__ == "__main__":
    for name, bad_rates in BAD_RATES.items():
        loans = datasets.load(name)
        with one_core():
            runs = np.array([one_seed(loans, bad_rates, seed) for seed in PAPER_SEEDS])
        for bad_rate, shares in zip(bad_rates, runs.transpose(1, 2, 0), strict=True):
            theirs, ours, gated, costed = shares.mean(axis=1)
            print(
                f"{name} at {bad_rate:.0%}: MAPIE {theirs:.1%}, SCARF {ours:.1%} "
                f"(no fewer in {np.sum(shares[1] >= shares[0])} of {len(runs)} seeds), "
                f"with the gate {gated:.1%}, and at the default costs {costed:.1%}",
                flush=True,
            )
