"""Reviews that make mistakes. The truth here is written out by hand, and uses no `Costs`."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from app.cli.summary import summarise
from scarf_core.assessment import CalibratedScores, RawScores
from scarf_core.certification.limits import Limits
from scarf_core.certification.plan import plan_cheapest
from scarf_core.costs import Cost, Costs
from scarf_core.decision import apply_policy, decide
from scarf_core.errors import SettingsError
from scarf_core.families.base import two_class
from scarf_core.metrics.performance import measure
from scarf_core.policy.cheapest import CheapestPolicy
from tests.models import loan_table, small_version
from training.config import load_config
from training.families.linear.problem import symmetric_costs
from training.report.page import render
from training.settings import CostSettings

APPROVE, DECLINE, REFER = range(3)
PERFECT = CostSettings(Cost(0, 0.55), Cost(0, 0.10), Cost(50))
FALLIBLE = replace(PERFECT, review_catches=0.6, review_turns_away=0.15)
COSTS = Costs.binary(Cost(0, 0.55), Cost(0, 0.10), Cost(50)).changed(None, None, None, 0.6, 0.15)


def true_costs(risks, amounts):
    approve, decline = risks * 0.55 * amounts, (1 - risks) * 0.10 * amounts
    return np.column_stack([approve, decline, 50 + 0.4 * approve + 0.15 * decline])


def scores_of(costs, risks, amounts):
    odds, zeros = two_class(risks), np.zeros(len(risks))
    raw_scores = RawScores(odds, amounts, zeros, zeros.astype(np.int64))
    return CalibratedScores(raw_scores, costs.expected(odds, amounts), zeros == 0, None)


def book(rows, seed):
    rng = np.random.default_rng(seed)
    risks, amounts = expit(rng.normal(-2.2, 1.2, rows)), rng.lognormal(8.5, 0.7, rows)
    return risks, amounts, (rng.random(rows) < risks).astype(np.int64)


def test_a_trained_policy_costs_within_two_percent_of_the_best_for_its_scores():
    """The gate refers unfamiliar rows under any policy, and so under the best one too."""
    table = loan_table(10_000, seed=5, amount="amount")

    def excess(costs):
        found = decide(small_version(amount="amount", costs=costs).model, table.rows)
        options = true_costs(
            found.assessment.expected.probabilities[:, 1], found.assessment.amounts
        )
        taken = options[np.arange(len(options)), found.result.actions]
        best = np.where(found.assessment.gate == 0, options.min(axis=1), options[:, REFER])
        return taken.sum() / best.sum() - 1

    assert excess(FALLIBLE) < 0.02
    assert excess(replace(PERFECT, review_catches=1, review_turns_away=0)) > 0.10


def test_under_a_limit_the_plan_ends_within_two_percent_of_a_search_of_every_cut_off():
    risks, amounts, labels = book(40_000, 0)
    rows, options, limit = scores_of(COSTS, risks, amounts), true_costs(risks, amounts), 0.025
    plan = plan_cheapest(rows, labels, Limits(max_bad_rate=limit), 1_000_000)
    actions = apply_policy(plan.candidates[-1].policy, rows).actions

    def cost_and_rate(chosen):
        return options[np.arange(len(risks)), chosen].sum(), risks[chosen == APPROVE].mean()

    cheapest, otherwise = options.argmin(axis=1), 1 + options[:, 1:].argmin(axis=1)
    tried = [
        cost_and_rate(np.where(risks <= cut_off, cheapest, otherwise))
        for cut_off in np.linspace(0.01, 0.2, 200)
    ]
    assert cost_and_rate(cheapest)[1] > 1.25 * limit
    assert cost_and_rate(actions)[0] == pytest.approx(
        min(cost for cost, rate in tried if rate <= limit), rel=0.02
    )


def test_the_measured_cost_is_what_simulated_underwriters_lose():
    model = small_version(amount="amount", costs=FALLIBLE).model
    table, rng = loan_table(5000, seed=6, amount="amount"), np.random.default_rng(0)
    found, bad = decide(model, table.rows), table.labels == 1
    actions, amounts = found.result.actions, found.assessment.amounts
    turned_down = rng.random((2000, len(bad))) < np.where(bad, 0.6, 0.15)
    declined = np.where(actions == REFER, turned_down, actions == DECLINE)
    lost = amounts * (0.55 * (bad & ~declined) + 0.10 * (~bad & declined)) + 50 * (actions == REFER)
    assert np.mean(actions == REFER) > 0.1
    assert measure(model, found, table.labels).cost == pytest.approx(lost.mean(), rel=0.005)


def test_a_review_that_is_always_right_costs_its_fee_to_the_bit():
    risks, amounts, _ = book(1000, 1)
    costs = Costs.binary(Cost(3, 0.55), Cost(0, 0.1), Cost(0.7, 0.013))
    assert (costs.expected(two_class(risks), amounts).costs[:, -1] == 0.7 + amounts * 0.013).all()


def test_a_higher_risk_never_gets_a_better_decision_at_any_costs_that_are_accepted():
    """The robustness guard tries only the highest risk within its budget."""
    rng, risks, refused = np.random.default_rng(2), np.linspace(0.001, 0.999, 300), 0
    for _ in range(500):
        wrong, (turns_away, catches) = rng.uniform(0, 5, 2), np.sort(rng.random(2))
        right = wrong * rng.random(2) * rng.integers(2)
        matrix = (Cost(right[0]), Cost(wrong[1])), (Cost(wrong[0]), Cost(right[1]))
        try:
            costs = Costs(matrix, Cost(rng.random()), 0.0, catches, turns_away)
        except SettingsError:
            refused += 1
            assert right.any()
            continue
        approve, decline, price, target, premium = rng.random(5) * rng.integers(2, size=5)
        policy = CheapestPolicy(1 - approve, decline, price, target, premium)
        actions = apply_policy(policy, scores_of(costs, risks, np.zeros(300))).actions
        assert (np.diff(np.array([0, 2, 1])[actions]) >= 0).all()
    assert refused


def test_the_linear_family_learns_the_band_that_the_policy_refers():
    c, weight = symmetric_costs(replace(COSTS, typical_amount=5000))
    risks = np.linspace(0.001, 0.999, 999)
    weighted = weight * risks / (weight * risks + 1 - risks)
    referred = true_costs(risks, 5000).argmin(axis=1) == REFER
    assert referred.any()
    assert ((np.minimum(weighted, 1 - weighted) > c) == referred).all()


def test_training_refuses_mass_referral_only_where_perfect_reviews_were_assumed():
    def warned(**settings):
        warnings = small_version(**settings).summary.provenance.warnings
        return any("--review-catches" in text for text in warnings)

    with pytest.raises(SettingsError, match="--review-catches"):
        warned(amount="amount", costs=PERFECT)
    assert not warned(
        amount="amount", costs=replace(PERFECT, review_catches=1, review_turns_away=0)
    )
    assert not warned(amount="amount", costs=FALLIBLE)
    assert not warned(limits=Limits(max_error=0.001))
    assert not warned()


def test_per_loan_costs_are_summed_up_in_money_beside_approving_everyone(store):
    version = store.load(store.publish(small_version(amount="amount", costs=FALLIBLE), "t").name)
    test = version.summary.test
    ours, everyone = test.rows * test.cost, test.rows * test.cost_if_all["approve"]
    for text in (summarise(version), render(version)):
        assert f"{ours:,.0f} in all, against {everyone:,.0f} for approving everyone" in text
        assert f"saves {everyone - ours:,.0f}" in text
        assert "declines 60% of bad loans and 15% of good ones" in text
    assert "everyone" not in summarise(store.load("v1"))


@pytest.mark.parametrize(
    ("flags", "classes", "message"),
    [
        ({"review_catches": 60}, 2, "review_catches is a share"),
        ({"review_turns_away": -0.1}, 2, "review_turns_away is a share"),
        ({"review_catches": float("nan")}, 2, "costs.review_catches"),
        ({"review_catches": 0.15, "review_turns_away": 0.6}, 2, "swapped"),
        ({"review_catches": 0.6}, 3, "two classes"),
    ],
)
def test_impossible_reviews_are_refused(flags, classes, message):
    with pytest.raises(SettingsError, match=message):
        load_config(None, flags).settings().costs_for(classes)
