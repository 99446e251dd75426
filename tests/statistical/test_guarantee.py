"""The real planner and certifier, run many times on populations whose risk is known."""

from dataclasses import replace

import numpy as np
import pytest

from scarf_core.certification.binomial import upper_bound
from scarf_core.certification.certify import certify, examine
from scarf_core.certification.limits import Limits
from scarf_core.certification.plan import plan_cheapest, plan_paper
from scarf_core.costs import Cost, Costs
from tests.statistical.population import Population

RUNS, ALLOWED = 1000, 73
PLANS = 10  # tuning samples; the guarantee must hold for each, so runs may share them
EVEN_COSTS = Costs.binary(Cost(1), Cost(1), Cost(0.45))
LIMITS = {
    "error": Limits(max_error=0.1),
    "bad_rate": Limits(max_bad_rate=0.1),
    "good_decline_rate": Limits(max_good_decline_rate=0.1),
    "two": Limits(max_bad_rate=0.1, max_good_decline_rate=0.1),
    "three": Limits(max_error=0.1, max_bad_rate=0.1, max_good_decline_rate=0.1),
}


def population(shape, kinds):
    believed = (np.arange(kinds) + 0.5) / kinds
    if shape == "calibrated":  # candidates lie on both sides of the limit, some very near it
        return Population(believed, believed, EVEN_COSTS)
    # Every candidate's true rate is just above the limit, though the model believes otherwise.
    return Population(believed, np.where(believed < 0.5, 0.102, 0.898), EVEN_COSTS)


def naive_certify(plan, rows, labels):
    """Tries every candidate at the full risk, and keeps the cheapest that passes."""
    for candidate in reversed(plan.candidates):
        results = examine(plan, candidate, rows, labels).values()
        if all(result.status == "certified" for result in results):
            return candidate.policy, None
    return plan.fallback, None


def runs_over_the_limit(people, limits, rows, certifier=certify, planner=None):
    rng, over = np.random.default_rng(rows), 0
    for _ in range(PLANS):
        tuning, labels = people.draw(2000, rng)
        plan = planner(tuning, limits) if planner else plan_cheapest(tuning, labels, limits, rows)
        for _ in range(RUNS // PLANS):
            policy, _ = certifier(without_advice(plan), *people.draw(rows, rng))
            over += any(people.true_rate(policy, n) > limit for n, limit in limits.given.items())
    return over


def without_advice(plan):
    return replace(plan, advise=str)


@pytest.mark.parametrize("limits", LIMITS)
@pytest.mark.parametrize("shape", ["calibrated", "just_above"])
@pytest.mark.parametrize(("kinds", "rows"), [(1000, 2000), (20, 2000), (1000, 300)])
def test_a_served_policy_exceeds_a_limit_in_at_most_one_run_of_twenty(
    limits, shape, kinds, rows, record_property
):
    over = runs_over_the_limit(population(shape, kinds), LIMITS[limits], rows)
    record_property("over", over)
    assert over <= ALLOWED


def test_a_naive_certifier_fails_the_same_test(record_property):
    over = runs_over_the_limit(
        population("just_above", 1000), LIMITS["bad_rate"], 2000, naive_certify
    )
    record_property("over", over)
    assert over > ALLOWED


def test_the_paper_preset_holds_its_limit():
    people = population("just_above", 10)
    assert runs_over_the_limit(people, LIMITS["error"], 2000, planner=plan_paper) <= ALLOWED


@pytest.mark.parametrize("limits", LIMITS)
def test_a_policy_at_half_the_limit_is_nearly_always_certified(limits, record_property):
    risks = np.append(np.linspace(0.001, 0.099, 500), np.linspace(0.901, 0.999, 500))
    people, rng, certified = Population(risks, risks), np.random.default_rng(0), 0
    for _ in range(PLANS):
        plan = plan_cheapest(*people.draw(2000, rng), LIMITS[limits], 2000)
        for _ in range(RUNS // PLANS):
            certified += certify(plan, *people.draw(2000, rng))[1].status == "certified"
    record_property("certified", certified)
    assert certified >= 0.9 * RUNS


def test_59_clean_rows_prove_five_percent_and_58_or_none_do_not():
    assert upper_bound(0, 59, 0.05) <= 0.05 < upper_bound(0, 58, 0.05)
    assert upper_bound(0, 0, 0.05) == 1
