"""The paper's learning problem, and its worst case in closed form."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.families.linear import Link
from training.linear.losses import LINKS, reject_loss

LENGTH_QUANTILE = 0.99


class Line(NamedTuple):
    """f = g(`weights` . x) + `bias`, with weights of length 1."""

    weights: Floats
    bias: float


@dataclass(frozen=True, eq=False)
class Problem:
    """Rows scaled to the unit ball, whose `movable` columns may change by a length of `gamma`.

    `signs` is +1 for a bad loan and -1 for a good one. `importance` weights each row's loss.
    """

    rows: Floats
    signs: Floats
    importance: Floats
    movable: Bools
    c: float
    gamma: float
    link: Link

    def take(self, chosen: Ints | Bools | slice) -> Self:
        rows, signs, importance = self.rows[chosen], self.signs[chosen], self.importance[chosen]
        return replace(self, rows=rows, signs=signs, importance=importance)

    def folds(self, count: int) -> list[Bools]:
        """Each class is dealt round the folds, so a rare one is in all."""
        fold_of = np.argsort(np.argsort(self.signs, kind="stable")) % count
        return [fold_of == fold for fold in range(count)]

    def worst_margins(self, line: Line) -> Floats:
        """g never falls, so the worst change runs along the movable weights, against the label."""
        shift = self.gamma * np.linalg.norm(line.weights[self.movable])
        inner = self.rows @ line.weights - shift * self.signs
        return self.signs * (LINKS[self.link](inner) + line.bias)

    def worst_loss(self, line: Line, rho: float) -> float:
        losses = reject_loss(self.worst_margins(line), self.c, rho)
        return float(np.average(losses, weights=self.importance))


def row_length(encoded: Floats) -> float:
    """What rows are divided by, to bring all but the longest into the unit ball."""
    return float(np.quantile(np.linalg.norm(encoded, axis=1), LENGTH_QUANTILE)) or 1.0
