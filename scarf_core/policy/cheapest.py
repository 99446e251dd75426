"""SCARF's policy: the cheapest allowed action, with prices that hold the limits."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.arrays.checks import require
from scarf_core.arrays.compiler import kernel
from scarf_core.costs import ExpectedCosts
from scarf_core.schema import BAD, GOOD

NO_ACTION_SCORE = -1.0

# Columns of a policy's settings, as the kernels take them.
SEARCHED = ("approve_up_to", "decline_from", "error_price", "error_target", "referral_premium")
SETTINGS = (*SEARCHED, "fixes_approval", "fixes_decline")
APPROVE_UP_TO, DECLINE_FROM, ERROR_PRICE, ERROR_TARGET, REFERRAL_PREMIUM = range(5)
FIXES_APPROVAL, FIXES_DECLINE = 5, 6


@dataclass(frozen=True)
class CheapestPolicy:
    """Action j is charged its expected cost plus `error_price` * (1 - p_j - `error_target`).

    With two classes, approving needs a default probability of at most `approve_up_to`, and
    declining one of at least `decline_from`. Probabilities are never 0 or 1, so those values ban
    the action. `referral_premium` raises the review fee to save capacity.

    A cut-off that the lender has fixed also compels its action, whatever that costs.
    """

    approve_up_to: float = 1.0
    decline_from: float = 0.0
    error_price: float = 0.0
    error_target: float = 0.0
    referral_premium: float = 0.0
    refer_all: bool = False
    kind: Literal["cheapest"] = "cheapest"
    fixes_approval: bool = False
    fixes_decline: bool = False

    def __post_init__(self) -> None:
        require(np.isfinite(self.settings).all(), "a policy setting is not finite")

    @cached_property
    def settings(self) -> Floats:
        return np.array([getattr(self, name) for name in SETTINGS], float)

    def with_settings(self, settings: Floats) -> "CheapestPolicy":
        return replace(self, **dict(zip(SEARCHED, settings.tolist(), strict=False)))

    @property
    def weighs_reviews(self) -> bool:
        return not (self.fixes_approval and self.fixes_decline)

    def choose(
        self, expected: ExpectedCosts, severity: Floats, may_approve: Bools
    ) -> tuple[Ints, Floats]:
        """Each row's action, `refer` being the last, and what automating it saves."""
        rows, classes = expected.probabilities.shape
        if self.refer_all:
            return np.full(rows, classes), np.full(rows, NO_ACTION_SCORE)
        return _choose(expected.probabilities, expected.costs, may_approve, self.settings)


@kernel
def _choose(
    probabilities: Floats, costs: Floats, may_approve: Bools, settings: Floats
) -> tuple[Ints, Floats]:
    rows, classes = probabilities.shape
    actions, scores = np.full(rows, classes), np.full(rows, NO_ACTION_SCORE)
    for row in range(rows):
        best, lowest, risk = classes, np.inf, probabilities[row, BAD]
        if settings[FIXES_DECLINE] and risk >= settings[DECLINE_FROM]:
            best = BAD
        elif settings[FIXES_APPROVAL] and risk <= settings[APPROVE_UP_TO] and may_approve[row]:
            best = GOOD
        compelled = best < classes
        if compelled:  # it saves at least nothing, so that no automatic decision scores under 0
            lowest = min(costs[row, best], costs[row, classes])
        for action in range(0 if compelled else classes):
            if classes == 2:
                if action == GOOD and not (may_approve[row] and risk <= settings[APPROVE_UP_TO]):
                    continue
                if action == BAD and risk < settings[DECLINE_FROM]:
                    continue
            excess = 1.0 - probabilities[row, action] - settings[ERROR_TARGET]
            charge = costs[row, action] + settings[ERROR_PRICE] * excess
            if charge <= lowest:  # a tie never approves, and NaN takes no action
                best, lowest = action, charge
        if best < classes:
            scores[row] = costs[row, classes] + settings[REFERRAL_PREMIUM] - lowest
            if scores[row] >= 0:
                actions[row] = best
    return actions, scores


@kernel
def tally(
    pool: Floats,
    probabilities: Floats,
    costs: Floats,
    worst_probabilities: Floats,
    worst_costs: Floats,
    may_approve: Bools,
    truths: Floats,
    weights: Floats,
    cost_weights: Floats,
    money: Floats,
) -> tuple[Floats, Floats, Floats, Floats]:
    """For each policy of `pool`: cost, rows by action, mistakes by action, and `money` approved.

    `worst_*` are the expected costs that must uphold an approval, or empty without a budget.
    """
    rows, classes = probabilities.shape
    cost, approved = np.zeros(len(pool)), np.zeros((len(pool), money.shape[1]))
    taken, wrong = np.zeros((len(pool), classes + 1)), np.zeros((len(pool), classes))
    for policy in range(len(pool)):
        actions, _ = _choose(probabilities, costs, may_approve, pool[policy])
        upheld = actions
        if len(worst_costs):
            upheld, _ = _choose(worst_probabilities, worst_costs, may_approve, pool[policy])
        for row in range(rows):
            action = classes if actions[row] == GOOD and upheld[row] != GOOD else actions[row]
            cost[policy] += cost_weights[row] * costs[row, action]
            taken[policy, action] += weights[row]
            if action < classes:
                wrong[policy, action] += weights[row] * (1.0 - truths[row, action])
            if action == GOOD:
                for column in range(money.shape[1]):
                    approved[policy, column] += weights[row] * money[row, column]
    return cost, taken, wrong, approved
