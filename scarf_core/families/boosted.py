"""Gradient-boosted trees, packed as a forest so that they share its kernels."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.arrays.checks import require, require_array, require_within
from scarf_core.arrays.compiler import kernel
from scarf_core.families.base import Attribution, Prediction, Reach, two_class
from scarf_core.families.forest import Forest
from scarf_core.schema import BAD, GOOD


@dataclass(frozen=True, eq=False)
class Boosted:
    """The mean log odds of several boosted models, whose first trees are at `members`.

    A forest's leaves lie from 0 to 1, so a leaf v stands for `lowest` + `span` * v in log odds.
    With two classes, only the bad class's are read.
    """

    trees: Forest
    members: Ints
    lowest: float
    span: float
    kind: Literal["boosted"] = "boosted"

    def __post_init__(self) -> None:
        require_array("members", self.members, np.int64, None)
        ends = np.append(self.members, len(self.trees.roots))
        require(ends[0] == 0 and (np.diff(ends) > 0).all(), "a member has no trees")
        require_within("the range of the leaves", self.lowest, self.span)
        require(self.span >= 0, "the leaves' range is negative")

    @property
    def width(self) -> int:
        return self.trees.width

    @property
    def class_count(self) -> int:
        return self.trees.class_count

    @property
    def scale(self) -> float:
        """The rise in log odds for each unit of the mean leaf."""
        return self.span * len(self.trees.roots) / len(self.members)

    def check_features(self, count: int) -> None:
        self.trees.check_features(count)

    def predict(self, encoded: Floats) -> Prediction:
        """The disagreement is 0, since boosted trees are meant to differ from each other."""
        return Prediction(softmax(self.log_odds(encoded)), np.zeros(len(encoded)))

    def attribution(self, reference: Floats, label: int) -> Attribution:
        """A class is measured against the others, each by its probability at the reference."""
        values = self.trees.leaf_values.copy()
        if self.class_count == 2:
            values[:, GOOD] = 0.0
        rivals = self.predict(reference[None].copy()).raw[0]
        rivals[label] = 0.0
        leads = values[:, label] - np.average(values, axis=1, weights=rivals)
        trees = self.trees.against(reference, len(self.trees.roots), leads)
        return partial(trees.falls, scale=self.scale, as_log_odds=False)

    def log_odds(self, encoded: Floats) -> Floats:
        """(n, classes). With two classes, the good one's are 0."""
        return self._from_leaves(self.trees.predict(encoded).raw)

    def thinned(self, encoded: Floats, share: float) -> Floats:
        return softmax(self.members_in_turn(encoded))

    def members_in_turn(self, encoded: Floats) -> Floats:
        """Log odds from one member for each row, as the tuning rows had them."""
        found = np.empty((len(encoded), self.class_count))
        for member in range(len(self.members)):
            rows = slice(member, None, len(self.members))
            found[rows] = self.log_odds_of(member, encoded[rows].copy())
        return found

    def log_odds_of(self, member: int, encoded: Floats) -> Floats:
        roots = np.split(self.trees.roots, self.members[1:])[member]
        return self._from_leaves(self.trees.run(encoded, roots)[0], len(roots))

    def reach(self, encoded: Floats, movable: Bools, budget: float) -> Reach:
        radii, *bounds = self.reach_in_log_odds(encoded, movable, budget)
        return Reach(radii, *(softmax(bound)[:, BAD].reshape(-1, len(radii)) for bound in bounds))

    def reach_in_log_odds(self, encoded: Floats, movable: Bools, budget: float) -> Reach:
        """Each bound is (n * radii, 2), as `log_odds` would give it."""
        radii, *bounds = self.trees.reach(encoded, movable, budget)
        return Reach(radii, *(self._from_leaves(two_class(bound.ravel())) for bound in bounds))

    def _from_leaves(self, means: Floats, trees: float | None = None) -> Floats:
        trees = trees or len(self.trees.roots) / len(self.members)
        return _rescaled(means, self.span * trees, self.lowest * trees)


@kernel
def _rescaled(means: Floats, span: float, lowest: float) -> Floats:
    log_odds = means * span + lowest
    if means.shape[1] == 2:
        log_odds[:, GOOD] = 0.0
    return log_odds


@kernel
def softmax(log_odds: Floats) -> Floats:
    """Compiled, since NumPy's vector code may round a row differently by its place in the batch."""
    raw, classes = np.empty_like(log_odds), log_odds.shape[1]
    for row in range(len(raw)):
        for label in range(classes):
            total = 0.0
            for other in range(classes):
                total += math.exp(min(log_odds[row, other] - log_odds[row, label], 700.0))
            raw[row, label] = 1.0 / total
    return raw
