"""Restates a lender's unequal costs as the paper's problem, in which every mistake costs 1."""

import math
from typing import NamedTuple

from scarf_core.costs import Cost, Costs
from scarf_core.errors import SettingsError
from scarf_core.schema import BAD, GOOD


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

    def typical(cost: Cost) -> float:
        return cost.fixed + cost.share * costs.typical_amount

    review = typical(costs.review)
    # What each action costs beyond a review, for a good loan and for a bad one.
    good, bad = ([typical(cost) - review for cost in costs.matrix[truth]] for truth in (GOOD, BAD))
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
    raise SettingsError(
        "The robust-linear family learns a band of cases to refer, and at these costs a review is "
        "never the cheapest action: review / bad_approval + review / good_decline must be below "
        "1. Lower the review's cost, or use --family forest."
    )
