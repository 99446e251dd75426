"""MAPIE's risk control as an independent check of the certifier."""

import numpy as np
import pytest
from mapie import risk_control
from scipy.stats import binom

from benchmarks.against_mapie import EAGER, mapie_threshold
from scarf_core.certification.certify import certify, examine
from scarf_core.certification.limits import Limits
from scarf_core.certification.plan import plan_cheapest
from scarf_core.decision import apply_policy
from scarf_core.schema import BAD, GOOD
from tests.statistical.population import Population

RISKS = np.linspace(0.01, 0.95, 400) ** 1.5
ROWS = 1500
REFER = 2
KEPT_ERROR = risk_control.BinaryRisk(
    risk_occurrence=lambda truth, action: action != truth,
    risk_condition=lambda truth, action: ~np.isnan(action),
    higher_is_better=False,
)


def share_wrong(action):
    return risk_control.BinaryRisk(
        risk_occurrence=lambda truth, _: truth != action,
        risk_condition=lambda _, taken: taken == action,
        higher_is_better=False,
    )


@pytest.mark.parametrize(
    ("name", "limit", "risk"),
    [
        ("max_error", 0.15, KEPT_ERROR),
        ("max_bad_rate", 0.06, share_wrong(GOOD)),
        ("max_good_decline_rate", 0.3, share_wrong(BAD)),
        ("max_referral_rate", 0.1, risk_control.abstention_rate),
    ],
)
@pytest.mark.filterwarnings("ignore:No predict parameters")
def test_mapie_passes_the_same_candidates_but_for_its_rounding(name, limit, risk):
    population, verdicts = Population(RISKS, RISKS), set()
    for seed in range(3):
        rng = np.random.default_rng(seed)
        plan = plan_cheapest(*population.draw(ROWS, rng), Limits(**{name: limit}), ROWS)
        rows, labels = population.draw(ROWS, rng)
        actions = np.array([apply_policy(c.policy, rows).actions for c in plan.candidates], float)
        actions[actions == REFER] = np.nan
        controller = risk_control.BinaryClassificationController(
            lambda _, place, __, actions=actions: actions[int(place)],
            risk,
            limit,
            confidence_level=0.95,
            best_predict_param_choice=risk,
            list_predict_params=np.array([[place, 0] for place in range(len(actions))]),
            fwer_method="bonferroni",
        ).calibrate(rows.raw, labels)
        for candidate, theirs in zip(plan.candidates, controller.p_values.ravel(), strict=True):
            ours = examine(plan, candidate, rows, labels)[name]
            passed = ours.status == "certified"
            verdicts.add(passed)
            # MAPIE recovers the count as ceil(rows * rate), which in floats can be one too many.
            if np.ceil(ours.rows * (ours.events / ours.rows)) > ours.events:
                assert passed or theirs > 0.05
            else:
                assert passed == (theirs <= 0.05)
                assert theirs == pytest.approx(binom.cdf(ours.events, ours.rows, limit))
    assert verdicts == {True, False}


def test_a_fixed_sequence_approves_more_than_mapies_default_search():
    population, limits = Population(RISKS, RISKS, EAGER), Limits(max_bad_rate=0.1)
    ours, theirs = [], []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        plan = plan_cheapest(*population.draw(ROWS, rng), limits, ROWS)
        rows, labels = population.draw(ROWS, rng)
        policy, _ = certify(plan, rows, labels)
        ours.append(np.mean(apply_policy(policy, population.everyone).actions == GOOD))
        theirs.append(np.mean(mapie_threshold(rows.raw[:, GOOD], labels, 0.1, 0.95) <= 1 - RISKS))
    assert np.mean(ours) > np.mean(theirs) > 0
