"""Fits both parts, and weighs them by their scores of the rows that they never saw."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from scarf_core.arrays import Floats, Ints
from scarf_core.families.base import Prediction
from scarf_core.families.blend import Blend
from scarf_core.families.forest import Forest
from scarf_core.families.tree_attribution import FLOOR
from training.families.base import FittedFamily, FittingRows, Progress, silent
from training.families.boosted.fit import cross_fit
from training.families.forest.fit import fit as fit_forest
from training.settings import Settings

PULL = 50.0  # toward equal weights, in units of the summed loss: few rows cannot tell them apart
MOST_ROWS = 100_000


def fit(data: FittingRows, settings: Settings, progress: Progress = silent) -> FittedFamily:
    boosted = cross_fit(data, settings, progress)
    forest = fit_forest(data, settings, progress)
    assert isinstance(forest.family, Forest)
    rows, (shares, disagreement) = forest.tuning_rows, forest.prediction
    log_odds = boosted.log_odds[rows]
    parts = np.stack([np.log(shares + FLOOR), log_odds], axis=2)
    weights, offsets = _weigh(parts[:MOST_ROWS], data.labels[rows][:MOST_ROWS])
    blend = Blend(forest.family, boosted.boosted, weights, offsets)
    choices = forest.choices | boosted.choices
    choices |= dict(zip(("forest_weight", "boosted_weight"), weights.tolist(), strict=True))
    prediction = Prediction(blend.mix(shares, log_odds), disagreement)
    return FittedFamily(blend, rows, prediction, choices, forest.sensitivities)


def _weigh(parts: Floats, labels: Ints) -> tuple[Floats, Floats]:
    """`parts` are log odds, (rows, classes, 2)."""
    classes = parts.shape[1]
    truths, prior = np.eye(classes)[labels], np.array([0.5, 0.5, *[0.0] * classes])
    pulls = np.array([PULL, PULL, *[1.0] * classes])

    def loss(point: Floats) -> tuple[float, Floats]:
        logs, away = log_softmax(parts @ point[:2] + point[2:], axis=1), point - prior
        errors = np.exp(logs) - truths
        slopes = np.append(np.einsum("nk,nkp->p", errors, parts), errors.sum(axis=0))
        return float(pulls @ away**2 - (truths * logs).sum()), slopes + 2 * pulls * away

    found = minimize(loss, prior, jac=True, bounds=[(0, None)] * 2 + [(None, None)] * classes).x
    return found[:2].copy(), found[2:].copy()
