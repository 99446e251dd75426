import numpy as np
import pytest

from scarf_core.certification.certificate import Doubt, gather_doubts
from scarf_core.certification.certify import certify
from scarf_core.certification.limits import Limits
from scarf_core.certification.plan import plan_cheapest
from scarf_core.decision import apply_policy
from scarf_core.errors import SettingsError
from tests.statistical.population import Population

RISKS = np.linspace(0.02, 0.6, 500)
PEOPLE = Population(RISKS, RISKS)


def run(rows=6000, people=PEOPLE, seed=3, **limits):
    rng = np.random.default_rng(seed)
    plan = plan_cheapest(*people.draw(20_000, rng), Limits(**limits), rows)
    policy, certificate = certify(plan, *people.draw(rows, rng))
    return set(apply_policy(policy, people.everyone).actions.tolist()), policy, certificate


def passes_in_forty(**options):
    return sum(run(seed=seed, **options)[2].status == "certified" for seed in range(40))


def test_without_limits_each_case_takes_its_cheapest_action():
    _, policy, certificate = run()
    actions = apply_policy(policy, PEOPLE.everyone).actions
    assert certificate.status == "no_limits"
    assert np.array_equal(actions, PEOPLE.everyone.expected.costs.argmin(axis=1))


def test_a_slack_limit_costs_nothing():
    assert run(max_bad_rate=0.3)[1].approve_up_to >= 0.149


def test_an_infeasible_limit_turns_off_its_action_and_says_what_would_pass():
    actions, _, certificate = run(max_bad_rate=0.01)
    assert (certificate.status, actions) == ("infeasible", {1, 2})
    suggested = float(certificate.limits["max_bad_rate"].advice.split("about ")[1].split("%")[0])
    assert passes_in_forty(max_bad_rate=suggested / 100) >= 24


def test_too_few_rows_are_told_how_many_would_do():
    advice = run(rows=60, max_bad_rate=0.08)[2].limits["max_bad_rate"].advice
    needed = int(advice.split("need about ")[1].split()[0].replace(",", ""))
    assert passes_in_forty(rows=needed, max_bad_rate=0.08) >= 24


def test_a_provable_limit_stands_when_another_is_hopeless():
    actions, _, certificate = run(max_bad_rate=0.08, max_good_decline_rate=0.05)
    assert [result.status for result in certificate.limits.values()] == ["certified", "infeasible"]
    assert (certificate.status, actions) == ("infeasible", {0, 2})


def test_an_infeasible_error_limit_refers_everything():
    noise = Population(np.full(5, 0.5), np.full(5, 0.5))
    actions, _, certificate = run(people=noise, max_error=0.05)
    assert (certificate.status, actions) == ("infeasible", {2})


def test_limits_are_shares():
    with pytest.raises(SettingsError, match=r"write 5% as 0\.05"):
        Limits(max_error=5)


def test_review_capacity_is_certified():
    _, policy, certificate = run(max_referral_rate=0.05)
    assert certificate.status == "certified"
    assert 0.03 < PEOPLE.true_rate(policy, "max_referral_rate") <= 0.05


def test_when_capacity_and_risk_conflict_risk_wins_and_the_advice_says_so():
    _, policy, certificate = run(max_error=0.2, max_referral_rate=0.05)
    assert certificate.limits["max_error"].status == "certified"
    assert PEOPLE.true_rate(policy, "max_error") <= 0.2
    assert "cannot both be met" in certificate.limits["max_referral_rate"].advice


def test_a_doubt_that_was_accepted_of_a_parent_hides_no_new_one():
    old, new = Doubt("immature", "We checked.", accepted=True), Doubt("immature", "No dates.")
    assert (gather_doubts([old]), gather_doubts([old, new])) == ((old,), (new,))
