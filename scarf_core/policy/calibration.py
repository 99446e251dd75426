"""Maps a family's raw scores to probabilities, by curves fitted on rows that it never saw."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit, logit

from scarf_core.arrays import Floats, Ints
from scarf_core.arrays.checks import require, require_array
from scarf_core.schema import BAD, GOOD


@dataclass(frozen=True, eq=False)
class Calibrator:
    """Non-decreasing, piecewise-linear curves over shared knots, strictly between 0 and 1.

    Two classes have one curve, for the bad class. More have one each, and are normalised.
    """

    method: str
    knots: Floats
    curves: Floats

    def __post_init__(self) -> None:
        require_array("knots", self.knots, np.float64, None)
        require_array("curves", self.curves, np.float64, None, len(self.knots))
        require(self.curves.size and (np.diff(self.knots) > 0).all(), "knots are out of order")
        require(((self.curves > 0) & (self.curves < 1)).all(), "a probability is 0 or 1")
        require((np.diff(self.curves) >= 0).all(), "a calibration curve falls")

    @property
    def class_count(self) -> int:
        return max(2, len(self.curves))

    def apply(self, raw: Floats) -> Floats:
        """Probabilities (n, classes) from raw scores (n, classes)."""
        probabilities = np.empty(raw.shape)
        if len(self.curves) == 1:
            probabilities[:, BAD] = np.interp(raw[:, BAD], self.knots, self.curves[0])
            probabilities[:, GOOD] = 1.0 - probabilities[:, BAD]
            return probabilities
        total = np.zeros(len(raw))
        for label, curve in enumerate(self.curves):
            probabilities[:, label] = np.interp(raw[:, label], self.knots, curve)
            total += probabilities[:, label]
        return probabilities / total[:, None]


Curve = tuple[Floats, Floats]
Method = Literal["auto", "platt", "isotonic", "isotonic-steps"]

ROWS_FOR_ISOTONIC = 1000
FOLDS = 4
FLOOR = 1e-6
_PLATT_KNOTS = np.concatenate([[0.0], expit(np.linspace(-8, 8, 321)), [1.0]])


def fit_calibrator(
    raw: Floats, labels: Ints, method: Method = "auto", groups: Ints | None = None
) -> Calibrator:
    """`auto` takes Platt for few rows or `groups`, and else whichever cross-validates better."""
    classes = [BAD] if raw.shape[1] == 2 else range(raw.shape[1])
    targets = [(raw[:, label], (labels == label).astype(float)) for label in classes]
    if method == "auto":
        method = "platt"
        groups = np.arange(len(labels)) if groups is None else groups
        if len(np.unique(groups)) >= ROWS_FOR_ISOTONIC:
            platt, isotonic = (
                sum(_held_out_loss(fit, *target, groups % FOLDS) for target in targets)
                for fit in (_platt, _isotonic)
            )
            method = "isotonic" if isotonic < platt else "platt"
    fit = {"platt": _platt, "isotonic": _isotonic, "isotonic-steps": _isotonic_steps}[method]
    fitted = [fit(*target) for target in targets]
    knots = np.unique(np.concatenate([points for points, _ in fitted]))
    curves = np.array([np.interp(knots, *curve) for curve in fitted]).clip(FLOOR, 1 - FLOOR)
    return Calibrator(method, knots, np.maximum.accumulate(curves, axis=1))


def finite_log_odds(scores: Floats) -> Floats:
    """Of raw scores, which are first pulled slightly away from 0 and 1."""
    return np.asarray(logit(0.001 + 0.998 * scores))


def _held_out_loss(
    fit: Callable[[Floats, Floats], Curve], scores: Floats, hits: Floats, folds: Ints
) -> float:
    loss = 0.0
    for fold in range(FOLDS):
        held = folds == fold
        predicted = np.interp(scores[held], *fit(scores[~held], hits[~held]))
        loss -= np.log(np.where(hits[held] > 0, predicted, 1 - predicted).clip(FLOOR)).sum()
    return loss


def _platt(scores: Floats, hits: Floats) -> Curve:
    """A logistic curve in the score's log-odds, with Platt's softened targets."""
    from scipy.optimize import minimize  # imported late, so that a server never loads it

    positives = hits.sum()
    targets = np.where(hits > 0, (positives + 1) / (positives + 2), 1 / (len(hits) - positives + 2))

    odds = finite_log_odds(scores)

    def loss(parameters: Floats) -> tuple[float, Floats]:
        linear = parameters[0] * odds + parameters[1]
        residuals = expit(linear) - targets
        value = np.mean(np.logaddexp(0, linear) - targets * linear)
        return float(value), np.array([np.mean(residuals * odds), np.mean(residuals)])

    slope, shift = minimize(loss, [1.0, 0.0], jac=True, bounds=[(0, 200), (None, None)]).x
    return _PLATT_KNOTS, expit(slope * finite_log_odds(_PLATT_KNOTS) + shift)


def _blocks(scores: Floats, hits: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Lowest, mean and highest score, and the rate, of each pooled block."""
    from scipy.optimize import isotonic_regression

    distinct, inverse, counts = np.unique(scores, return_inverse=True, return_counts=True)
    sums = np.bincount(inverse, hits)
    edges = isotonic_regression(sums / counts, weights=counts).blocks
    starts = edges[:-1]
    sizes = np.add.reduceat(counts, starts)
    # One row at the overall rate keeps a small end block away from 0 and 1.
    rates = (np.add.reduceat(sums, starts) + hits.mean()) / (sizes + 1)
    means = np.add.reduceat(distinct * counts, starts) / sizes
    return (
        distinct[starts],
        means,
        distinct[edges[1:] - 1],
        isotonic_regression(rates, weights=sizes).x,
    )


def _isotonic(scores: Floats, hits: Floats) -> Curve:
    """Lines between the blocks' centres, which keep the ranking that steps would tie."""
    lowest, centres, highest, rates = _blocks(scores, hits)
    # The outer tilt only orders the rows beyond the end blocks' centres.
    ends = rates[0] * 0.99, rates[-1] + 0.01 * (1 - rates[-1])
    knots = np.concatenate([[lowest[0] - 1e-9], centres, [highest[-1] + 1e-9]])
    return knots, np.concatenate([[ends[0]], rates, [ends[1]]])


def _isotonic_steps(scores: Floats, hits: Floats) -> Curve:
    lowest, _, highest, rates = _blocks(scores, hits)
    return np.column_stack([lowest, highest]).ravel(), np.repeat(rates, 2)
