"""A points table, fitted here or brought by the lender."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from scarf_core.arrays import Floats, Ints
from scarf_core.arrays.checks import require, require_array, require_within
from scarf_core.arrays.compiler import kernel
from scarf_core.families.base import Attribution, Prediction, two_class
from scarf_core.schema import GOOD

WIDEST_LOG_ODDS = 30.0  # keeps a raw score off 0 and 1
PLACES = 9  # of a total, so that 0.1 and 0.2 make 0.3


@dataclass(frozen=True, eq=False)
class Scorecard:
    """An applicant's total is `base` plus the `points` of one bin of each feature.

    Feature f's bins are those from `starts[f]`. The raw log odds of default are `slope` times the
    total, plus `intercept`.
    """

    points: Floats
    starts: Ints
    base: float
    slope: float
    intercept: float
    kind: Literal["scorecard"] = "scorecard"

    def __post_init__(self) -> None:
        require_array("points", self.points, np.float64, None)
        require_array("starts", self.starts, np.int64, None)
        require_within("a start", self.starts, low=0, high=len(self.points))
        ends = self.starts[[0, -1]].tolist() if self.width > 0 else None
        require(ends == [0, len(self.points)] and self.bin_counts.min() > 0, "a feature has no bin")
        require_within("the points", self.points, self.base, self.slope, self.intercept)

    @classmethod
    def join(cls, points: Sequence[Floats], base: float, slope: float, intercept: float) -> Self:
        starts = np.cumsum([0, *map(len, points)], dtype=np.int64)
        return cls(np.concatenate(points), starts, base, slope, intercept)

    @property
    def width(self) -> int:
        return len(self.starts) - 1

    @property
    def class_count(self) -> int:
        return 2

    @cached_property
    def bin_counts(self) -> Ints:
        return np.diff(self.starts)

    def check_features(self, count: int) -> None:
        require(count == self.width, "the points have other features")

    def points_of(self, feature: int) -> Floats:
        return self.points[self.starts[feature] : self.starts[feature + 1]]

    def earned(self, encoded: Floats) -> Floats:
        """The points (n, features) that each row earns."""
        return _earned(encoded, self.points, self.starts)

    def totals(self, encoded: Floats) -> Floats:
        return _totals(encoded, self.points, self.starts, self.base)

    def predict(self, encoded: Floats) -> Prediction:
        """The disagreement is 0, since there is only one member."""
        risks = _risks(self.totals(encoded), self.slope, self.intercept)
        return Prediction(two_class(risks), np.zeros(len(encoded)))

    def attribution(self, reference: Floats, label: int) -> Attribution:
        """Exact: the points by which each feature falls short of the reference's, in log odds."""
        usual, slope = self.earned(reference[None].copy()), self.slope

        def falls(encoded: Floats) -> Floats:
            found = np.zeros(encoded.shape)
            found[:, -self.width :] = (self.earned(encoded) - usual) * slope
            return found if label == GOOD else -found

        return falls


@kernel
def _earned(encoded: Floats, points: Floats, starts: Ints) -> Floats:
    features = len(starts) - 1
    first = encoded.shape[1] - features
    if first < 0:
        raise ValueError("rows of the wrong width")
    earned = np.empty((len(encoded), features))
    for row in range(len(encoded)):
        for feature in range(features):
            # A stored reference row may be damaged, so a bin's number is clamped.
            last = starts[feature + 1] - starts[feature] - 1
            found = encoded[row, first + feature]
            place = int(min(found, last)) if found > 0 else 0
            earned[row, feature] = points[starts[feature] + place]
    return earned


@kernel
def _totals(encoded: Floats, points: Floats, starts: Ints, base: float) -> Floats:
    earned, totals = _earned(encoded, points, starts), np.empty(len(encoded))
    for row in range(len(encoded)):
        totals[row] = np.rint((base + earned[row].sum()) * 10.0**PLACES) / 10.0**PLACES
    return totals


@kernel
def _risks(totals: Floats, slope: float, intercept: float) -> Floats:
    risks = np.empty(len(totals))
    for row, total in enumerate(totals):
        log_odds = min(max(slope * total + intercept, -WIDEST_LOG_ODDS), WIDEST_LOG_ODDS)
        risks[row] = 1.0 / (1.0 + math.exp(-log_odds))
    return risks
