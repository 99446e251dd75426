"""Runs a plan's exact tests on the certification rows."""

from dataclasses import replace

from scarf_core.arrays import Ints
from scarf_core.assessment import CalibratedScores
from scarf_core.certification.binomial import upper_bound
from scarf_core.certification.certificate import Certificate, LimitResult, Sample
from scarf_core.certification.limits import LIMITS
from scarf_core.certification.limits.base import count_actions
from scarf_core.certification.plan import Candidate, Plan
from scarf_core.decision import apply_policy
from scarf_core.model import Policy


def certify(
    plan: Plan, rows: CalibratedScores, labels: Ints, sample: Sample = "table"
) -> tuple[Policy, Certificate]:
    """The policy to serve, and what is proved of it.

    The rows must be independent of everything that made the model and the plan.
    """
    given, confidence = plan.limits.given, plan.limits.confidence
    if not given:
        return plan.fallback, Certificate("no_limits", confidence, sample=sample)
    policy, proved = plan.fallback, {}
    for candidate in plan.candidates:
        results = examine(plan, candidate, rows, labels)
        if all(result.status == "certified" for result in results.values()):
            policy, proved = candidate.policy, results
        elif plan.fixed_sequence:
            break
    if len(proved) == len(given):
        return policy, Certificate("certified", confidence, proved, len(labels), sample)
    first_full = next(c for c in plan.candidates if len(c.claims) == len(given))
    results = {
        name: proved.get(name) or replace(result, status="infeasible", advice=plan.advise(name))
        for name, result in examine(plan, first_full, rows, labels).items()
    }
    return policy, Certificate("infeasible", confidence, results, len(labels), sample)


def examine(
    plan: Plan, candidate: Candidate, rows: CalibratedScores, labels: Ints
) -> dict[str, LimitResult]:
    """Test each claim of one candidate, deciding exactly as the service would."""
    actions = apply_policy(candidate.policy, rows).actions
    counts = count_actions(actions, labels, rows.raw.shape[1])
    risk, given = (1 - plan.limits.confidence) / plan.tests, plan.limits.given
    results = {}
    for name in candidate.claims:
        events, count = map(int, LIMITS[name].events_and_rows(counts))
        bound = upper_bound(events, count, risk)
        results[name] = LimitResult(
            given[name], "certified" if bound <= given[name] else "infeasible", bound, count, events
        )
    return results
