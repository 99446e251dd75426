from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scarf_core.certification.limits import Limits
from scarf_core.costs import Cost, Costs
from scarf_core.decision import decide
from scarf_core.errors import FeatureError, SettingsError
from scarf_core.families.base import Prediction
from scarf_core.policy.calibration import fit_calibrator
from scarf_core.policy.cheapest import CheapestPolicy
from scarf_core.scorer import Scorer
from tests.models import simulated_applications, small_version


def answers(version, applications, **options):
    rows = np.array([version.model.schema.code_row(features) for features in applications])
    return Scorer(version.model).answer(rows, **options)


def choose(policy, costs, *risks):
    risks = np.array(risks)
    expected = costs.expected(np.column_stack([1 - risks, risks]), np.zeros(len(risks)))
    return policy.choose(expected, np.zeros(len(risks)), np.ones(len(risks), bool))


def test_with_review_too_dear_the_cut_off_is_one_in_six():
    costs = Costs.binary(Cost(5), Cost(1), Cost(100))
    assert choose(CheapestPolicy(), costs, 0.16, 0.17)[0].tolist() == [0, 1]


def test_a_tie_never_approves():
    assert choose(CheapestPolicy(), Costs.binary(Cost(1), Cost(1), Cost(9)), 0.5)[0] == 1


def test_the_score_is_what_automating_saves_or_minus_one_with_no_action():
    actions, scores = choose(CheapestPolicy(0.12, 0.5), Costs.default(2), 0.1, 0.2, 0.9)
    assert actions.tolist() == [0, 2, 1]
    assert scores == pytest.approx([0.25, -1, 0.65])


@pytest.mark.parametrize("cost", [-1, float("nan"), float("inf")])
def test_a_cost_must_be_finite_and_not_negative(cost):
    with pytest.raises(SettingsError, match="cost must be"):
        Cost(cost)


@pytest.mark.parametrize(
    "settings",
    [{}, {"limits": Limits(max_error=0.1)}, {"preset": "paper", "limits": Limits(max_error=0.7)}],
)
def test_a_row_gets_the_same_answer_alone_and_in_any_order(settings, applications):
    version = small_version(**settings)
    together = answers(version, applications)
    assert answers(version, applications[::-1])[::-1] == together
    assert [answers(version, [one])[0] for one in applications[:40]] == together[:40]
    for answer in together:
        assert answer["abstained"] == (answer["decision"] == "refer")
        assert answer["abstained"] == bool(answer["referral_causes"])
        assert answer["score"] >= 0 or answer["abstained"]


@given(st.lists(st.floats(allow_infinity=False), min_size=6, max_size=6))
def test_any_numbers_give_finite_answers(numbers):
    decisions = decide(small_version().model, np.array([[*numbers, 0, 0]]))
    assessment = decisions.assessment
    assert np.isfinite([*assessment.expected.costs[0], *assessment.severity.parts[0]]).all()
    assert np.isfinite(decisions.result.scores).all()
    assert 0 < assessment.expected.probabilities[0, 1] < 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"amount": 7.5e10}, "out_of_range"),
        ({"amount": 1e300}, "out_of_range"),
        ({"years_employed": -1}, "out_of_range"),
        ({"amount": 75_000, "annual_income": 9000}, "unusual_input"),
    ],
)
def test_unfamiliar_input_is_referred_with_its_cause(version, applications, change, cause):
    for answer in answers(version, [features | change for features in applications[:30]]):
        assert answer["referral_causes"][0] == cause
        assert answer["reasons"][0].feature in change


def test_an_empty_application_is_referred(version):
    (answer,) = answers(version, [{}])
    assert answer["referral_causes"][0] == "too_many_missing"
    assert answer["severity_parts"]["missing_fraction"] == 1


def test_the_stop_switch_refers_everything(version, applications):
    halted = answers(version, applications, halted=True)
    assert {answer["referral_causes"][0] for answer in halted} == {"halted"}


def test_an_unseen_category_is_neither_a_known_one_nor_a_gap(version, applications):
    known = ["mortgage", "own", "rent", None]
    for features in applications[:25]:
        *others, unseen = answers(version, [features | {"housing": h} for h in [*known, "boat"]])
        assert "housing" in unseen["warnings"][0]
        assert unseen["severity"] > others[0]["severity"] or unseen["severity"] == 1
        assert unseen["severity_parts"] not in [other["severity_parts"] for other in others]


def test_gaps_do_not_make_a_row_look_far_away(version):
    rows = np.array([version.model.schema.code_row(f) for f in simulated_applications(2000)])
    rows[np.random.default_rng(0).random(rows.shape) < 0.2] = np.nan
    encoded, states = version.model.encoder.encode(rows)
    ellipsoid = version.model.severity.ellipsoid
    distances = ellipsoid.distances(encoded, states)
    assert np.mean(distances > version.model.severity.distance_limit) < 0.02
    covariance = np.linalg.inv(ellipsoid.precision)
    for row in range(50):
        seen = ~np.isnan(rows[row])
        offset = (encoded[row, : len(seen)] - ellipsoid.centre)[seen]
        marginal = offset @ np.linalg.solve(covariance[np.ix_(seen, seen)], offset)
        assert distances[row] ** 2 == pytest.approx(marginal + (~seen).sum())


def test_a_faulty_family_raises_and_never_approves(version, applications):
    class Broken:
        width, class_count = version.model.encoder.width, 2

        def predict(self, encoded):
            return Prediction(np.full((len(encoded), 2), np.nan), np.zeros(len(encoded)))

    rows = np.array([version.model.schema.code_row(applications[0])])
    with pytest.raises(FloatingPointError):
        decide(replace(version.model, family=Broken()), rows)


@pytest.mark.parametrize("value", ["NaN", "inf", True, [1], {}, 10**400, "1_000", "1,2"])
def test_what_is_no_number_is_refused_by_name(version, value):
    with pytest.raises(FeatureError, match="'amount'"):
        version.model.schema.code_row({"amount": value})


@pytest.mark.parametrize("method", ["auto", "platt", "isotonic", "isotonic-steps"])
def test_calibration_recovers_the_truth_and_never_reaches_zero_or_one(method):
    rng = np.random.default_rng(0)
    scores = rng.random(30_000).round(2)
    truth = scores**2 / (scores**2 + (1 - scores) ** 2)
    raw = np.column_stack([1 - scores, scores])
    found = fit_calibrator(raw, (rng.random(len(raw)) < truth).astype(int), method).apply(raw)
    assert np.abs(found[:, 1] - truth).mean() < 0.015
    assert 0 < found.min() < found.max() < 1
