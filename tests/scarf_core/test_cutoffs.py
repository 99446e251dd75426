"""Cut-offs that the lender chooses are served as they are, and tested."""

import re

import numpy as np
import pytest

from scarf_core import causes
from scarf_core.certification.limits import Limits
from scarf_core.decision import decide
from scarf_core.errors import SettingsError
from scarf_core.policy.cutoffs import Cutoffs
from scarf_core.recalibration.refit import recalibrate
from scarf_core.scorer import Scorer
from tests.models import loan_table, small_version

APPROVE, DECLINE, REFER = range(3)
LATER = loan_table(3000, seed=5)


def decided(model, **options):
    decisions = decide(model, LATER.rows, **options)
    risks = decisions.assessment.expected.probabilities[:, 1]
    return decisions.result, risks, decisions.assessment.gate == 0


@pytest.mark.parametrize(("low", "high"), [(0.02, 0.05), (0.4, 0.7), (0.1, 0.1)])
def test_cutoffs_decide_whatever_the_costs_say(version, low, high):
    model = version.model.with_layer(policy=Cutoffs(low, high).policy)
    result, risks, is_usual = decided(model)
    wanted = np.select([risks >= high, risks <= low], [DECLINE, APPROVE], REFER)
    assert np.array_equal(result.proposed, wanted)
    assert np.array_equal(result.scores >= 0, wanted != REFER)
    assert (result.actions[~is_usual] == REFER).all()
    assert (result.causes[is_usual & (wanted == REFER)] == causes.RISK_LIMIT).all()
    answers = Scorer(model).answer(LATER.rows[:200])
    assert all(bool(a["reasons"]) == (a["decision"] != "approve") for a in answers)


def test_beyond_a_single_cutoff_the_costs_choose(version):
    usual, risks, _ = decided(version.model)
    result, *_ = decided(version.model.with_layer(policy=Cutoffs(approve_up_to=0.05).policy))
    assert np.array_equal(result.proposed == APPROVE, risks <= 0.05)
    assert np.array_equal(result.proposed == DECLINE, usual.proposed == DECLINE)
    result, *_ = decided(version.model.with_layer(policy=Cutoffs(decline_from=0.6).policy))
    assert np.array_equal(result.proposed == DECLINE, risks >= 0.6)
    assert np.array_equal(result.proposed == APPROVE, usual.proposed == APPROVE)


def test_failed_cutoffs_approve_nobody_and_name_one_that_passes():
    limits = Limits(max_bad_rate=0.08)
    failed = small_version(limits=limits, cutoffs=Cutoffs(0.6, 0.7))
    assert failed.summary.certificate.status == "infeasible"
    assert APPROVE not in decided(failed.model)[0].actions
    advice = failed.summary.certificate.limits["max_bad_rate"].advice
    cutoffs = Cutoffs(float(re.search(r"approve_up_to = ([\d.]+)", advice)[1]), 0.7)
    passed = small_version(limits=limits, cutoffs=cutoffs)
    assert passed.summary.certificate.status == "certified"
    assert passed.model.layer.policy == cutoffs.policy
    free, braked = (np.sum(decided(passed.model, brake=g)[0].actions == APPROVE) for g in (None, 2))
    assert 0 < braked < free


@pytest.mark.parametrize("sample", ["all_applicants", "approved_only"])
def test_a_recalibration_tests_the_cutoffs_it_is_given(version, sample):
    cutoffs, limits = Cutoffs(0.08, 0.5), Limits(max_bad_rate=0.1, max_referral_rate=0.01)
    given = LATER.rows, LATER.labels, sample, version.model.layer.costs, limits
    child = recalibrate(version.model, version.fitted_rows, *given, cutoffs=cutoffs)
    assert child.model.layer.policy == cutoffs.policy
    assert [result.passed for result in child.certificate.limits.values()] == [True, False]


@pytest.mark.parametrize(("given", "said"), [((4, None), "write 4% as"), ((0.2, 0.1), "is over")])
def test_impossible_cutoffs_are_refused(given, said):
    with pytest.raises(SettingsError, match=said):
        Cutoffs(*given)
