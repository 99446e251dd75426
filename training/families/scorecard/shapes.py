"""An additive logistic model over fine bins, in which each feature sets its own smoothness.

A number's shape is a slope and a random walk along its ranks. Every other cell has an effect of
its own. Each part has a normal prior, whose variance is estimated from the rows (MacKay's update).
So a feature that says nothing shrinks to 0, and no penalty needs a search.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import expit, logit

from scarf_core.arrays import Floats, Ints
from training.families.scorecard.fine_bins import FineBins

SWEEPS = 15
SLOPE, WALK, LEVEL, GAP = range(4)
USUAL_VARIANCES = np.array([0.03, 0.01, 0.05, 0.2])  # of each part, in squared log odds
USUAL_WEIGHT = 0.1  # in degrees of freedom, against the rows' own evidence
LONGEST_STEP = 2.0  # in log odds, past which Newton's method may overshoot


class Shape:
    """One feature's `effects` on the log odds of default, and each cell's `weights` of evidence."""

    def __init__(self, bins: FineBins) -> None:
        self.bins, ranges = bins, len(bins.places)
        self.effects, self.weights = np.zeros(bins.count), np.zeros(bins.count)
        self._basis, self._parts = np.eye(bins.count), np.full(bins.count, GAP if ranges else LEVEL)
        self._parts[-1] = GAP
        if ranges:
            sides = (bins.places[:, None] >= bins.places[1:]) - (bins.places[1:] <= 0).astype(float)
            walk = sides * np.sqrt(np.diff(bins.places))
            self._basis[:ranges, :ranges] = np.column_stack([bins.places, walk])
            self._parts[:ranges] = [SLOPE] + [WALK] * (ranges - 1)
        self._variances = USUAL_VARIANCES

    def improve(self, residuals: Floats, weights: Floats) -> Floats:
        """Takes one Newton step from each cell's sums, and returns the change in its log odds."""
        total, targets = weights.sum(), weights * self.effects + residuals
        basis = self._basis - weights @ self._basis / total
        prior = self._variances[self._parts]
        covariance = np.linalg.inv(basis.T * weights @ basis + np.diag(1 / prior))
        terms = covariance @ (basis.T @ targets)
        freedom = np.bincount(self._parts, 1 - covariance.diagonal() / prior, len(USUAL_VARIANCES))
        squares = np.bincount(self._parts, terms**2, len(USUAL_VARIANCES))
        self._variances = (squares + USUAL_WEIGHT * USUAL_VARIANCES) / (freedom + USUAL_WEIGHT)
        effects = basis @ terms
        if direction := self.bins.direction:
            ranges = slice(len(self.bins.places))
            kept = isotonic_regression(direction * effects[ranges], weights=weights[ranges] + 1e-6)
            effects[ranges] = direction * kept.x
        change: Floats = effects - self.effects
        change /= max(1.0, np.abs(change).max() / LONGEST_STEP)
        self.effects, self.weights = self.effects + change, weights
        return change


def fit_shapes(
    bins: Sequence[FineBins], cells: Sequence[Ints], bad: Floats, settled: Callable[[Shape], Floats]
) -> list[Floats]:
    """Each feature's `settled` effects, by backfitting. `cells` has its cell for every row."""
    shapes = list(map(Shape, bins))
    log_odds = np.full(len(bad), logit((bad.sum() + 0.5) / (len(bad) + 1)))

    def step(shape: Shape, cell: Ints) -> Floats:
        risks, count = expit(log_odds), shape.bins.count
        residuals = np.bincount(cell, bad - risks, count).astype(float)
        weights = np.bincount(cell, risks * (1 - risks) + 1e-9, count).astype(float)
        return (shape.improve(residuals, weights) + _shift(residuals, weights))[cell]

    pairs = list(zip(shapes, cells, strict=True))
    for shape, cell in pairs * SWEEPS:
        log_odds += step(shape, cell)
    # The weakest settle first, so that the others can make up for what they lose.
    for shape, cell in sorted(pairs, key=lambda pair: pair[0].weights @ pair[0].effects ** 2):
        log_odds += step(shape, cell)
        smooth, shape.effects = shape.effects, settled(shape)
        log_odds += (shape.effects - smooth)[cell]
    return [shape.effects for shape in shapes]


def fit_intercept(log_odds: Floats, bad: Floats) -> float:
    """What to add to the log odds, so that they expect as many defaults as there were."""
    intercept = 0.0
    for _ in range(SWEEPS):
        risks = expit(log_odds + intercept)
        intercept += _shift(bad - risks, risks * (1 - risks) + 1e-9)
    return intercept


def _shift(residuals: Floats, weights: Floats) -> float:
    return min(max(float(residuals.sum() / weights.sum()), -1.0), 1.0)
