"""The real planner and certifier, run many times on populations whose risk is known."""

from dataclasses import replace

import numpy as np
import pytest

from scarf_core import causes
from scarf_core.certification.binomial import upper_bound
from scarf_core.certification.certify import certify, examine
from scarf_core.certification.limits import Limits
from scarf_core.certification.plan import plan_cheapest, plan_paper
from scarf_core.costs import Cost, Costs
from scarf_core.rules.rulebook import CreditPolicy, Rule, Rulebook
from scarf_core.schema import Feature, Schema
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


def under_rules(shape):
    """One applicant in 40 is declined by a rule, one referred, and one leaves it unsettled."""
    believed, ages = (np.arange(1000) + 0.5) / 1000, np.resize([17, 70, np.nan, *[40] * 37], 1000)
    rules = Rule("YOUNG", "age < 18", "decline", "-"), Rule("OLD", "age > 65", "refer", "-")
    book = Rulebook(CreditPolicy(rules), Schema((Feature("age", "number"),), "y", ("0", "1")))
    gate = book.gate(ages[:, None], book.check(ages[:, None]))
    true = believed**2 / (believed**2 + (1 - believed) ** 2)
    if shape == "just_above":  # the model errs on 8%, and the rule's declines make that 10.4%
        true = np.where(ages < 18, 0.0, np.where(believed < 0.5, 0.08, 0.92))
    return Population(believed, true, EVEN_COSTS, gate)


def certificates(people, limits):
    """How many runs certify a limit, and how many do so falsely.

    A rule declines even when a limit fails, so only what is certified can be held to its limit.
    """
    rng, issued, false = np.random.default_rng(0), 0, 0
    for _ in range(PLANS):
        plan = without_advice(plan_cheapest(*people.draw(2000, rng), limits, 2000))
        for _ in range(RUNS // PLANS):
            policy, certificate = certify(plan, *people.draw(2000, rng))
            claims = {n: r.limit for n, r in certificate.limits.items() if r.status == "certified"}
            issued += bool(claims)
            false += any(people.true_rate(policy, name) > limit for name, limit in claims.items())
    return issued, false


@pytest.mark.parametrize(("shape", "limits"), [("steep", "two"), ("just_above", "error")])
def test_a_certificate_holds_with_rules_in_place(shape, limits, record_property):
    issued, false = certificates(under_rules(shape), LIMITS[limits])
    record_property("over", false)
    record_property("certified", issued)
    assert false <= ALLOWED
    assert issued > 0.9 * RUNS or shape == "just_above"


@pytest.mark.parametrize("shape", ["calibrated", "just_above"])
def test_claims_on_risk_and_referrals_hold_together(shape, record_property):
    """The gate alone refers a little too many, so every claim on referrals is false."""
    people = population(shape, 1000)
    gate = np.random.default_rng(0).permutation(1000) < 201
    people = Population(people.believed, people.true, EVEN_COSTS, gate * causes.RISK_LIMIT)
    issued, false = certificates(people, Limits(max_bad_rate=0.1, max_referral_rate=0.2))
    record_property("over", false)
    assert false <= ALLOWED
    assert issued > RUNS / 2 or shape == "just_above"


def test_a_certifier_that_cannot_see_the_rules_fails_the_same_test(record_property):
    people = under_rules("just_above")
    blind = Population(people.believed, people.true, EVEN_COSTS)
    blind.true_rate = people.true_rate
    _, false = certificates(blind, LIMITS["error"])
    record_property("over", false)
    assert false > ALLOWED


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
