"""The paper's learning problem, and its worst case in closed form."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.costs import Costs
from scarf_core.errors import SettingsError
from scarf_core.families.linear import Link
from scarf_core.schema import BAD, GOOD
from training.data.split import folds_of
from training.linear.losses import LINKS, reject_loss

LENGTH_QUANTILE = 0.99


class Line(NamedTuple):
    """f = g(`weights` . x) + `bias`, with weights of length 1."""

    weights: Floats
    bias: float


@dataclass(frozen=True, eq=False)
class LinearProblem:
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
    groups: Ints | None = None
    directions: Ints | None = None  # the sign that each weight must have, or 0

    @property
    def weight_bounds(self) -> tuple[Floats, Floats]:
        """They stop short of 0, so that the weights always have a length."""
        signs = np.zeros(self.rows.shape[1]) if self.directions is None else self.directions
        return np.where(signs > 0, 1e-9, -np.inf), np.where(signs < 0, -1e-9, np.inf)

    def take(self, chosen: Ints | Bools | slice) -> Self:
        rows, signs, importance = self.rows[chosen], self.signs[chosen], self.importance[chosen]
        groups = None if self.groups is None else self.groups[chosen]
        return replace(self, rows=rows, signs=signs, importance=importance, groups=groups)

    def folds(self, count: int) -> list[Bools]:
        fold_of = folds_of(self.signs.astype(np.int64), count, self.groups)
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


class SymmetricCosts(NamedTuple):
    """With bad loans weighted by `bad_weight` and referral at `c`, the best decisions are alike."""

    c: float
    bad_weight: float


def symmetric_costs(costs: Costs) -> SymmetricCosts:
    """The weight centres the odds of the two cut-offs on 1, and `c` then matches their gap."""
    if len(costs.matrix) != 2:
        raise SettingsError(
            f"The robust-linear family needs two classes, and the target has {len(costs.matrix)}. "
            "Use --family forest."
        )
    typical = costs.at(costs.typical_amount)
    # What each action costs beyond a review, for a good loan and for a bad one.
    good, bad = (typical[:, :-1] - typical[:, -1:]).tolist()
    if max(good[GOOD], bad[BAD]) >= 0:
        raise SettingsError(
            "The robust-linear family needs a review to cost more than a right decision, or it "
            "would refer everyone. Raise the review's cost, or use --family forest."
        )
    if min(bad[GOOD], good[BAD]) > 0:
        approve_odds, decline_odds = -good[GOOD] / bad[GOOD], -good[BAD] / bad[BAD]
        ratio = math.sqrt(approve_odds / decline_odds)
        if ratio < 1 - 1e-9:
            return SymmetricCosts(ratio / (1 + ratio), 1 / math.sqrt(approve_odds * decline_odds))
    bound = "review_catches - review_turns_away" if costs.reviews_err else "1"
    raise SettingsError(
        "The robust-linear family learns a band of cases to refer, and at these costs a review is "
        "never the cheapest action: review / bad_approval + review / good_decline must be below "
        f"{bound}. Lower the review's cost, or use --family forest."
    )
