"""The one function through which training, certification, scoring and the service decide."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scarf_core import causes
from scarf_core.arrays import Floats, Ints
from scarf_core.arrays.compiler import kernel
from scarf_core.assessment import Assessment, CalibratedScores, assess, calibrated_scores
from scarf_core.model import Model, Policy
from scarf_core.policy.ladder import rung_at
from scarf_core.schema import BAD, GOOD


class PolicyResult(NamedTuple):
    """Per row: an index into `Schema.actions`, what automating saves, and the referral causes."""

    actions: Ints
    scores: Floats
    causes: Ints
    proposed: Ints  # the policy's own action, before the guard, the gate, rules and stop switch


@dataclass(frozen=True, eq=False)
class Decisions:
    assessment: Assessment
    result: PolicyResult


def decide(
    model: Model, rows: Floats, halted: bool = False, brake: float | None = None
) -> Decisions:
    """Decide coded rows (n, inputs). A row's answer does not depend on the rows beside it.

    `brake` is the stress to which the brake is set.
    """
    assessment, policy = assess(model, rows), model.layer.policy
    result = apply_policy(policy, assessment, halted)
    if assessment.gaps is not None and (result.causes & causes.NOT_ROBUST).any():
        # One guard checks both the budget and the gaps. Deciding again without the gaps shows
        # which referrals they caused.
        unchecked = calibrated_scores(model, assessment.gaps.unchecked)
        found = apply_policy(policy, unchecked, halted).causes
        found[found != result.causes] |= causes.UNFAMILIAR_GAPS
        result = result._replace(causes=found)
    return Decisions(assessment, apply_brake(model, assessment, result, brake) if brake else result)


def apply_brake(
    model: Model, rows: CalibratedScores, result: PolicyResult, stress: float
) -> PolicyResult:
    """With more than two classes, any automatic decision may stand for an approval."""
    refer = len(model.schema.classes)
    is_held = result.actions != refer
    if model.schema.is_binary:
        is_kept = highest_risks(rows) <= rung_at(model.layer.ladder, stress).approve_up_to
        is_held = (result.actions == GOOD) & ~is_kept
    actions, found = (
        np.where(is_held, refer, result.actions),
        result.causes | is_held * causes.BRAKE,
    )
    return result._replace(actions=actions, causes=found)


def highest_risks(rows: CalibratedScores) -> Floats:
    """The default probability at which an approval must still hold."""
    risks = rows.expected.probabilities[:, BAD]
    if rows.worst is None:
        return risks
    return np.maximum(risks, rows.worst.expected.probabilities[:, BAD])


def apply_policy(policy: Policy, rows: CalibratedScores, halted: bool = False) -> PolicyResult:
    """The policy, then the guard on approvals, the gate, the lender's rules and the stop switch."""
    severity = rows.raw_scores.severity
    chosen, scores = policy.choose(rows.expected, severity, rows.may_approve)
    upheld = chosen
    if rows.worst is not None:
        upheld, _ = policy.choose(rows.worst.expected, severity, rows.worst.may_approve)
    costs = rows.expected.costs
    actions, found = _overrule(chosen, upheld, costs, rows.gate, halted, policy.weighs_reviews)
    return PolicyResult(actions, scores, found, chosen)


@kernel
def _overrule(
    chosen: Ints, upheld: Ints, costs: Floats, gate: Ints, halted: bool, weighs_reviews: bool
) -> tuple[Ints, Ints]:
    refer = costs.shape[1] - 1
    actions, found = chosen.copy(), gate & ~(causes.DECLINED_BY_RULE | causes.STOPPED_BY_ANCESTOR)
    for row in range(len(chosen)):
        if not np.isfinite(costs[row].sum()):
            raise FloatingPointError("an expected cost is not finite")
        if halted:
            found[row] |= causes.HALTED
        if chosen[row] == refer:
            cheapest = weighs_reviews and costs[row, refer] < costs[row, :refer].min()
            found[row] |= causes.REVIEW_IS_CHEAPEST if cheapest else causes.RISK_LIMIT
        elif chosen[row] == GOOD and upheld[row] != GOOD:
            found[row] |= causes.NOT_ROBUST
        if gate[row] & causes.DECLINED_BY_RULE and not halted:
            actions[row], found[row] = BAD, 0
        elif found[row]:
            actions[row] = refer
    return actions, found
