"""Limits in company, with a quick form of `benchmarks.two_limits`."""

import re
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from scipy.special import expit, ndtri

from benchmarks.two_limits import fitted_on, growing, judged
from scarf_core import causes
from scarf_core.certification.certify import certify
from scarf_core.certification.limits import Limits
from scarf_core.certification.plan import plan_cheapest
from scarf_core.costs import Cost, Costs
from scarf_core.decision import apply_policy
from tests.statistical.population import Population

RISKS = expit(-1.8 + 2 * ndtri((np.arange(1000) + 0.5) / 1000))
PEOPLE = Population(RISKS, RISKS)
ROWS = 2000
EASY = {"max_error": 0.15, "max_bad_rate": 0.06, "max_good_decline_rate": 0.35}
APPROVE, DECLINE, REFER = range(3)


def outcomes(limits, runs=1, tested=PEOPLE):
    plan = plan_cheapest(*PEOPLE.draw(5000, np.random.default_rng(0)), Limits(**limits), ROWS)
    plan = plan if runs == 1 else replace(plan, advise=str)
    return [certify(plan, *tested.draw(ROWS, np.random.default_rng([1, n]))) for n in range(runs)]


def proved(certificate):
    return {name for name, result in certificate.limits.items() if result.status == "certified"}


def test_on_growing_loans_both_limits_certify_near_the_cheapest_pair_of_cut_offs():
    book = growing(np.random.default_rng(0), 1.3)
    run = judged(book, *fitted_on(book, 0), bad_rate=0.03)
    assert run.both
    assert run.excess < 0.05


@pytest.mark.parametrize(
    "risks",
    [
        {"max_bad_rate": 0.018},
        {"max_error": 0.035},
        {"max_bad_rate": 0.06, "max_good_decline_rate": 0.17},
    ],
)
def test_a_limit_on_referrals_changes_no_verdict_on_risk(risks):
    """The risk limits are so tight that they pass on some rows only."""
    alone = [proved(certificate) for _, certificate in outcomes(risks, 30)]
    together = outcomes(risks | {"max_referral_rate": 0.7}, 30)
    assert 0 < alone.count(set(risks)) < 30
    assert [proved(certificate) - {"max_referral_rate"} for _, certificate in together] == alone


def test_a_miss_on_referrals_that_nothing_foretold_leaves_the_risk_limit_standing():
    gated = Population(RISKS, RISKS, gate=np.resize([causes.RISK_LIMIT, 0, 0], 1000))
    [(_, certificate)] = outcomes({"max_bad_rate": 0.06, "max_referral_rate": 0.3}, tested=gated)
    assert proved(certificate) == {"max_bad_rate"}


@pytest.mark.parametrize(("easy", "hopeless"), list(permutations(EASY, 2)))
def test_a_hopeless_limit_costs_no_other_and_only_actions_under_a_proved_limit_remain(
    easy, hopeless
):
    [(policy, certificate)] = outcomes({easy: EASY[easy], hopeless: 0.001})
    covered = {"max_bad_rate": {APPROVE}, "max_good_decline_rate": {DECLINE}}
    assert (certificate.status, proved(certificate)) == ("infeasible", {easy})
    actions = set(apply_policy(policy, PEOPLE.everyone).actions.tolist())
    assert actions == covered.get(easy, {APPROVE, DECLINE}) | {REFER}


def test_to_refer_less_it_approves_past_the_costs_own_cut_off_as_far_as_the_risk_limit_allows():
    people = Population(RISKS, RISKS, Costs.binary(Cost(5), Cost(1), Cost(0.25)))
    limits, rng = Limits(max_bad_rate=0.05, max_referral_rate=0.1), np.random.default_rng(0)
    plan = plan_cheapest(*people.draw(10_000, rng), limits, 10_000)
    policy, certificate = certify(plan, *people.draw(10_000, rng))
    actions = apply_policy(policy, people.everyone).actions
    assert certificate.status == "certified"
    assert RISKS[actions == APPROVE].max() > 0.08  # a review is cheaper from 0.05
    assert (np.diff(np.array([0, 2, 1])[actions]) >= 0).all()


def test_the_referral_rate_that_advice_names_is_certified_with_the_risk_limit():
    [(_, certificate)] = outcomes({"max_error": 0.1, "max_referral_rate": 0.05})
    advice = certificate.limits["max_referral_rate"].advice
    named = float(re.search(r"about ([\d.]+)%", advice)[1]) / 100
    runs = outcomes({"max_error": 0.1, "max_referral_rate": named}, 30)
    assert sum(certificate.status == "certified" for _, certificate in runs) >= 18


def test_a_limit_that_held_is_not_blamed_for_the_one_that_failed():
    worse = Population(RISKS, np.maximum(RISKS, 0.15))
    [(_, certificate)] = outcomes({"max_bad_rate": 0.06, "max_referral_rate": 0.5}, tested=worse)
    assert "did not bear that out" in certificate.limits["max_bad_rate"].advice
    assert "another limit's test" in certificate.limits["max_referral_rate"].advice
