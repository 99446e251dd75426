"""A logistic regression under the same calibration, policy, limits and gate."""

import warnings
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from scarf_core.arrays import Floats
from scarf_core.decision import Decisions, decide
from scarf_core.metrics.diagnostics import Z_95, score_quality
from scarf_core.metrics.performance import measure
from training.data import LoanTable
from training.families.assembly import calibrate, certified
from training.families.base import FittingRows
from training.families.cross_fitting import cross_fit
from training.settings import Settings

MOST_ROWS = 30_000
MOST_CELLS = 3_000_000  # rows times columns times classes
FEWEST_SAMPLED_ROWS = 1000
FOLDS = 3
ITERATIONS = 200


def logistic_benchmark(
    data: FittingRows, held: LoanTable, test: LoanTable, served: Decisions, settings: Settings
) -> dict[str, Any] | None:
    """None for a table so wide that too few rows could be fitted for a fair comparison."""
    rows = min(MOST_ROWS, MOST_CELLS // (data.encoder.width * data.class_count))
    if rows < FEWEST_SAMPLED_ROWS:
        return None
    data = data.first(rows)
    unguarded = replace(settings, robust_budget=None, robust_features=())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        # Many rare classes make scikit-learn suspect that the target is a number.
        warnings.filterwarnings("ignore", "The number of unique classes")
        fitted = cross_fit(data, LogisticRegression(max_iter=ITERATIONS), FOLDS)
    calibrated = calibrate(data, fitted, unguarded)
    model, certificate = certified(calibrated, held, unguarded)
    rival = decide(model, test.rows)

    def costs(decisions: Decisions) -> Floats:
        return data.costs.incurred(test.labels, decisions.result.actions, rival.assessment.amounts)

    savings = costs(rival) - costs(served)
    mean, margin = float(savings.mean()), float(Z_95 * savings.std() / np.sqrt(len(savings)))
    return {
        "fitting_rows": len(data.labels),
        "status": certificate.status,
        "scores": score_quality(rival.assessment.expected.probabilities, test.labels),
        "performance": asdict(measure(model, rival, test.labels, test.losses)),
        "saving": {"estimate": mean, "low": mean - margin, "high": mean + margin},
    }
