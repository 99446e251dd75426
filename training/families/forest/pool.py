"""The fitting rows and their copies, from which each tree draws its own."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from scarf_core.arrays import Floats, Floats32, Ints
from scarf_core.families.forest_kernels import tree_inputs
from training.families.base import FittingRows
from training.families.forest.sensitivities import Sensitivities

MASKED_CELLS = 0.2


@dataclass(frozen=True, eq=False)
class RowPool:
    """Rows as the trees see them. A copy is drawn only in place of its original.

    So a row that a tree did not draw is unknown to it in every form, and can score that tree.
    """

    width: int
    transform: Floats
    class_count: int
    labels: Ints
    originals: Floats32
    masked: Floats32  # each row with cells blanked, or no rows
    pushes: Floats32  # DIR-G's unit step for each of the first rows
    groups: Ints | None = None  # a borrower is drawn with all of their loans
    directions: Ints | None = None  # of each column that the trees read, if any is declared

    @classmethod
    def plain(cls, encoded: Floats, labels: Ints, features: int, classes: int) -> Self:
        transform = np.zeros((features, 0))
        inputs = tree_inputs(encoded, transform)
        return cls(encoded.shape[1], transform, classes, labels, inputs, inputs[:0], inputs[:0])

    @classmethod
    def augmented(cls, data: FittingRows, found: Sensitivities, seed: int) -> Self:
        pushes = np.zeros((len(found.directions), data.encoder.width))
        pushes[:, : data.encoder.feature_count] = found.directions
        directions = np.append(data.directions, data.directions[: data.encoder.feature_count])
        return cls(
            width=data.encoder.width,
            transform=found.transform,
            class_count=data.class_count,
            labels=data.labels,
            originals=tree_inputs(data.encoded, found.transform),
            masked=tree_inputs(_masked(data, np.random.default_rng([seed, 2])), found.transform),
            pushes=tree_inputs(pushes, found.transform),
            groups=data.groups,
            directions=directions if directions.any() else None,
        )

    def __sizeof__(self) -> int:
        """Dask sends a large argument to the cluster once, but must be told that it is large."""
        return self.originals.nbytes + self.masked.nbytes + self.pushes.nbytes

    def first(self, rows: int) -> Self:
        return replace(
            self,
            labels=self.labels[:rows],
            originals=self.originals[:rows],
            masked=self.masked[:rows],
            pushes=self.pushes[:rows],
            groups=None if self.groups is None else self.groups[:rows],
        )

    def draw(
        self, rows: Ints, nudge: float, masked_share: float, rng: np.random.Generator
    ) -> Floats32:
        """For each of `rows`: its masked copy, or else itself or either nudged copy."""
        drawn = self.originals[rows]
        is_masked = rng.random(len(rows)) < masked_share
        sides = rng.integers(-1, 2, len(rows)).astype(np.float32)
        if nudge:
            pushed = rows < len(self.pushes)
            drawn[pushed] += np.float32(nudge) * sides[pushed, None] * self.pushes[rows[pushed]]
        if masked_share:
            drawn[is_masked] = self.masked[rows[is_masked]]
        return drawn


def _masked(data: FittingRows, rng: np.random.Generator) -> Floats:
    """Some blanked categories become unseen levels, so that the trees learn what those mean."""
    encoder = data.encoder
    masked = data.encoded.copy()
    for feature in range(encoder.feature_count):
        chances = rng.random(len(masked))
        blanked = chances < MASKED_CELLS
        unseen = encoder.is_category[feature] & (chances[blanked] < MASKED_CELLS / 3)
        masked[np.ix_(blanked, encoder.column_features == feature)] = 0.0
        masked[blanked, feature] = encoder.fills[feature]
        masked[blanked, encoder.gap_columns[feature]] = np.where(unseen, -1.0, 1.0)
    return masked
