"""SCARF's policy against the paper's rule, on the same forest fitted to all the fitting rows."""

from dataclasses import replace

import numpy as np

from benchmarks import datasets
from scarf_core.assessment import assess
from scarf_core.certification.limits import Limits
from scarf_core.costs import Cost
from training.data import LoanTable
from training.data.split import split_rows
from training.families.assembly import calibrate
from training.families.forest.fit import fit as fit_forest
from training.pipeline import fitting_rows
from training.settings import CostSettings, Settings
from training.study.design import PAPER_SEEDS
from training.study.models.rules import LabelledScores, cheapest_certified, main_text
from training.study.statistics import estimate

TREES, ERROR_LIMITS = 100, (0.10, 0.20)
COSTS = CostSettings(Cost(25.0), Cost(1.0), Cost(2.0))


def one_seed(table: LoanTable, seed: int) -> list[list[float]]:
    """Test costs of (ours, theirs) at each limit. Ours has its gate, and the paper's rule none."""
    settings = Settings(costs=COSTS, trees=TREES, seed=seed)
    split = split_rows(table.labels, None, seed, certifying=True)
    data = fitting_rows(table, split, settings)
    calibrated = calibrate(data, fit_forest(data, settings), settings)
    gated = [LabelledScores(calibrated.tuning, calibrated.labels)] + [
        LabelledScores(assess(calibrated.model, table.rows[part]), table.labels[part])
        for part in (split.certification, split.test)
    ]
    ungated = [
        LabelledScores(
            replace(rows, raw_scores=replace(rows.raw_scores, gate=0 * rows.gate)), labels
        )
        for rows, labels in gated
    ]
    costs = []
    for limit in ERROR_LIMITS:
        costs.append([])
        for rule, (tuning, held, test) in ((cheapest_certified, gated), (main_text, ungated)):
            actions = rule(tuning, held, Limits(max_error=limit)).act(test.rows)
            costs[-1].append(data.costs.incurred(test.labels, actions, test.rows.amounts).mean())
    return costs


if __name__ == "__main__":
    savings = []
    for name in datasets.CREDIT_SETS:
        loans = datasets.load(name)
        runs = np.array([one_seed(loans, seed) for seed in PAPER_SEEDS])
        for limit, (ours, theirs) in zip(ERROR_LIMITS, runs.transpose(1, 2, 0), strict=True):
            mean, low, high, _ = estimate((theirs - ours)[None] / theirs.mean())
            savings.append(mean[0])
            print(
                f"{name} at {limit}: {theirs.mean():.3f} to {ours.mean():.3f}, "
                f"{mean[0]:.1%} ({low[0]:.1%} to {high[0]:.1%})",
                flush=True,
            )
    print(f"Mean saving {np.mean(savings):.1%}")
