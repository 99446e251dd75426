"""A generalised linear model, whose worst case within a budget has a closed form."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from scarf_core.arrays import Bools, Floats
from scarf_core.arrays.checks import require, require_array, require_within
from scarf_core.arrays.compiler import kernel
from scarf_core.families.base import Attribution, Prediction, Reach, two_class
from scarf_core.schema import GOOD

Link = Literal["identity", "relu"]

STEPS_TO_BUDGET = 20
STEPS_PER_DOUBLING = 8
DOUBLINGS = 5
ROUNDING = 1e-9  # covers the sum over the columns of a moved input
WIDEST_LOG_ODDS = 30.0  # keeps a raw score off 0 and 1


@dataclass(frozen=True, eq=False)
class RobustLinear:
    """The risk is f = g(`weights` . x / `row_length`) + `bias`, with g the `link`.

    `weights` has length 1, and `row_length` puts nearly all rows in the unit ball. The bad class's
    raw score is the logistic function of `sharpness` * (f - `centre`).
    """

    weights: Floats
    bias: float
    row_length: float
    centre: float
    sharpness: float
    link: Link = "identity"
    kind: Literal["robust-linear"] = "robust-linear"

    def __post_init__(self) -> None:
        require_array("weights", self.weights, np.float64, None)
        require(abs(math.hypot(*self.weights) - 1) < 1e-9, "the weights' length is not 1")
        require(math.isfinite(self.bias - self.centre), "the bias or the centre is not finite")
        require_within("a scale", self.row_length, self.sharpness, low=1e-9)
        require(self.link in get_args(Link), "no such link")

    @property
    def width(self) -> int:
        return len(self.weights)

    @property
    def class_count(self) -> int:
        return 2

    def check_features(self, count: int) -> None:
        require(count <= self.width, "the weights have other features")

    def predict(self, encoded: Floats) -> Prediction:
        """The disagreement is 0, since there is only one member."""
        risks = self._scores(encoded, np.zeros(1))[:, 0]
        return Prediction(two_class(risks), np.zeros(len(encoded)))

    def attribution(self, reference: Floats, label: int) -> Attribution:
        """Each column's term of the sum. Where the link is flat, no column adds to the risk."""
        slopes = self.weights * (self.sharpness / self.row_length) * (1 if label == GOOD else -1)

        def falls(encoded: Floats) -> Floats:
            found: Floats = (encoded - reference) * slopes
            if self.link == "relu":
                found[(encoded * self.weights).sum(axis=1) <= 0] = 0.0
            return found

        return falls

    def reach(self, encoded: Floats, movable: Bools, budget: float) -> Reach:
        """Exact: the worst change of any length runs along the movable features' weights."""
        radii = budget * self._ladder
        exposure = math.hypot(*self.weights[: len(movable)][movable].tolist())
        shifts = radii * (exposure / self.row_length) + ROUNDING
        return Reach(radii, self._scores(encoded, -shifts), self._scores(encoded, shifts))

    @cached_property
    def _ladder(self) -> Floats:
        """In budgets: even steps up to exactly 1, then steps of equal ratio."""
        doublings = np.arange(1, DOUBLINGS * STEPS_PER_DOUBLING + 1) / STEPS_PER_DOUBLING
        return np.append(np.arange(1, STEPS_TO_BUDGET + 1) / STEPS_TO_BUDGET, 2**doublings)

    def _scores(self, encoded: Floats, shifts: Floats) -> Floats:
        require(encoded.ndim == 2 and encoded.shape[1] == self.width, "rows of the wrong width")
        floor = 0.0 if self.link == "relu" else -math.inf
        offset = self.bias - self.centre
        return _shifted_scores(
            encoded, self.weights, self.row_length, shifts, floor, offset, self.sharpness
        )


@kernel
def _shifted_scores(
    encoded: Floats,
    weights: Floats,
    row_length: float,
    shifts: Floats,
    floor: float,
    offset: float,
    sharpness: float,
) -> Floats:
    """Raw scores (n, shifts), with each shift added before the link. NaN stays NaN."""
    scores = np.empty((len(encoded), len(shifts)))
    for row in range(len(encoded)):
        total = 0.0
        for column in range(len(weights)):
            total += weights[column] * encoded[row, column]
        for step in range(len(shifts)):
            risk = np.maximum(total / row_length + shifts[step], floor) + offset
            log_odds = np.minimum(np.maximum(sharpness * risk, -WIDEST_LOG_ODDS), WIDEST_LOG_ODDS)
            scores[row, step] = 1.0 / (1.0 + math.exp(-log_odds))
    return scores
