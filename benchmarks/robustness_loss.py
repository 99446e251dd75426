"""The robust linear model's worst-case loss on test rows, against a logistic model with a band."""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import datasets
from training.data import LoanTable
from training.data.split import split_rows
from training.families.linear.descent import descend, logistic_start
from training.families.linear.problem import Line, LinearProblem, row_length
from training.families.linear.tuning import tune
from training.pipeline import fitting_rows
from training.settings import LinearSettings, Margin, Settings

SEEDS = (0, 1, 2)
C, GAMMA = 0.3, 0.04
BANDS = np.linspace(0, 0.5, 101)
RECENTRINGS = np.linspace(-0.2, 0.2, 41)


def problems(table: LoanTable, seed: int) -> tuple[LinearProblem, LinearProblem]:
    """The fitting and the test rows, with equal costs and every column open to change."""
    split = split_rows(table.labels, None, seed, certifying=False)
    data, test = fitting_rows(table, split, Settings()), table.take(split.test)
    length, varying = row_length(data.encoded), np.ptp(data.encoded, axis=0) > 0

    def problem(encoded, labels):
        rows, movable = encoded[:, varying] / length, np.ones(varying.sum(), bool)
        return LinearProblem(
            rows, 2.0 * labels - 1, np.ones(len(rows)), movable, C, GAMMA, "identity"
        )

    test_rows = data.encoder.encode(test.rows)[0]
    return problem(data.encoded, data.labels), problem(test_rows, test.labels)


def logistic_loss(fitting: LinearProblem, test: LinearProblem, recentrings=(0.0,)) -> float:
    """The band is the one with the least worst-case loss on the fitting rows."""
    weights, bias = logistic_start(fitting).line
    trials = ((Line(weights, bias + step), rho) for step in recentrings for rho in BANDS)
    return test.worst_loss(*min(trials, key=lambda trial: fitting.worst_loss(*trial)))


def robust_loss(fitting: LinearProblem, test: LinearProblem, margin: Margin | None = None) -> float:
    recipe = tune(fitting, LinearSettings(margin=margin))
    return test.worst_loss(descend(fitting, recipe, logistic_start(fitting).line), recipe.loss.rho)


MODELS = {
    "logistic, tuned band": logistic_loss,
    "logistic, tuned band and centre": partial(logistic_loss, recentrings=RECENTRINGS),
    "robust linear": robust_loss,
    "robust linear, plain margin only": partial(robust_loss, margin="plain"),
}

if __name__ == "__main__":
    with threadpool_limits(1):
        for name in ("taiwan", "heloc"):
            loans = datasets.load(name)
            parts = [problems(loans, seed) for seed in SEEDS]
            for model, loss in MODELS.items():
                losses = [loss(*part) for part in parts]
                print(f"{name}, {model}: {np.mean(losses):.4f} {np.round(losses, 4)}", flush=True)
