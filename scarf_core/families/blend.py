"""The SCARF forest and boosted trees together, as a weighted sum of their log odds."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from scarf_core.arrays import Bools, Floats
from scarf_core.arrays.checks import require, require_array, require_within
from scarf_core.arrays.compiler import kernel
from scarf_core.families.base import Attribution, Prediction, Reach, two_class
from scarf_core.families.boosted import Boosted, softmax
from scarf_core.families.forest import Forest
from scarf_core.families.tree_attribution import FLOOR
from scarf_core.schema import BAD


@dataclass(frozen=True, eq=False)
class Blend:
    """`weights` are the forest's and the boosted trees'. Neither is negative, so that a direction
    or a bound that holds for both holds for the blend. `offsets` has one for each class.
    """

    forest: Forest
    boosted: Boosted
    weights: Floats
    offsets: Floats
    kind: Literal["blend"] = "blend"

    def __post_init__(self) -> None:
        require_array("weights", self.weights, np.float64, 2)
        require_array("offsets", self.offsets, np.float64, self.class_count)
        require_within("a weight", self.weights, low=0)
        require_within("an offset", self.offsets)
        theirs = self.boosted.width, self.boosted.class_count
        require(theirs == (self.width, self.class_count), "the blend's parts disagree")

    @property
    def width(self) -> int:
        return self.forest.width

    @property
    def class_count(self) -> int:
        return self.forest.class_count

    def check_features(self, count: int) -> None:
        self.forest.check_features(count)
        self.boosted.check_features(count)

    def predict(self, encoded: Floats) -> Prediction:
        shares, disagreement = self.forest.predict(encoded)
        return Prediction(self.mix(shares, self.boosted.log_odds(encoded)), disagreement)

    def attribution(self, reference: Floats, label: int) -> Attribution:
        forest = self.forest.attribution(reference, label)
        boosted = self.boosted.attribution(reference, label)
        of_forest, of_boosted = self.weights.tolist()
        return lambda encoded: of_forest * forest(encoded) + of_boosted * boosted(encoded)

    def thinned(self, encoded: Floats, share: float) -> Floats:
        return self.mix(self.forest.thinned(encoded, share), self.boosted.members_in_turn(encoded))

    def reach(self, encoded: Floats, movable: Bools, budget: float) -> Reach:
        radii, *shares = self.forest.reach(encoded, movable, budget)
        _, *log_odds = self.boosted.reach_in_log_odds(encoded, movable, budget)
        bounds = map(self.mix, (two_class(bound.ravel()) for bound in shares), log_odds)
        return Reach(radii, *(bound[:, BAD].reshape(-1, len(radii)) for bound in bounds))

    def mix(self, shares: Floats, log_odds: Floats) -> Floats:
        """Raw scores, from the forest's shares and the boosted trees' log odds."""
        return _mix(shares, log_odds, self.weights, self.offsets)


@kernel
def _mix(shares: Floats, log_odds: Floats, weights: Floats, offsets: Floats) -> Floats:
    mixed = np.empty(shares.shape)
    for row in range(len(shares)):
        for label in range(len(offsets)):
            forest = math.log(shares[row, label] + FLOOR)
            mixed[row, label] = weights[0] * forest + weights[1] * log_odds[row, label]
            mixed[row, label] += offsets[label]
    return softmax(mixed)
