import numpy as np
import pytest
from scipy.stats import ks_2samp
from sklearn.metrics import brier_score_loss, roc_auc_score

from scarf_core.certification.limits import Limits
from scarf_core.families.base import two_class
from scarf_core.metrics.diagnostics import FEWEST_ROWS, reliability, score_quality
from tests.models import small_version


def calibrated_risks(rows, seed=0):
    """Rounded, so that there are ties."""
    rng = np.random.default_rng(seed)
    risks = rng.beta(1, 3, rows).round(2)
    return risks, (rng.random(rows) < risks).astype(int)


def test_scores_agree_with_scikit_learn_and_scipy():
    risks, labels = calibrated_risks(2000)
    scores = score_quality(two_class(risks), labels)
    assert scores["gini"] == pytest.approx(2 * roc_auc_score(labels, risks) - 1)
    assert scores["brier"] == pytest.approx(brier_score_loss(labels, risks))
    assert scores["brier_of_average"] == pytest.approx(labels.var())
    assert scores["ks"] == pytest.approx(ks_2samp(risks[labels == 1], risks[labels == 0]).statistic)


def test_the_auc_interval_covers_the_truth_about_95_times_in_100():
    risks, labels = calibrated_risks(200_000, seed=1000)
    truth = roc_auc_score(labels, risks)
    samples = (calibrated_risks(500, seed) for seed in range(400))
    found = [score_quality(two_class(risks), labels) for risks, labels in samples]
    assert 0.92 < np.mean([own["auc_low"] <= truth <= own["auc_high"] for own in found]) < 0.98


def test_rows_of_one_class_have_no_ranking_scores():
    scores = score_quality(two_class(np.linspace(0.1, 0.2, 30)), np.zeros(30, int))
    assert [scores[name] for name in ("auc", "gini", "ks")] == [None] * 3


@pytest.mark.parametrize("rows", [20, 45, 3000])
def test_reliability_bins_hold_every_row_and_none_is_small(rows):
    risks, labels = calibrated_risks(rows)
    bins = [own["observed"] for own in reliability(two_class(risks), labels)]
    assert sum(own["rows"] for own in bins) == rows
    assert sum(own["events"] for own in bins) == labels.sum()
    assert min(own["rows"] for own in bins) >= FEWEST_ROWS


def test_tied_scores_share_a_bin():
    assert len(reliability(two_class(np.full(500, 0.2)), np.arange(500) % 2)) == 1


def test_the_trade_off_passes_through_the_served_policy_and_ends_at_the_review_fee():
    version = small_version(limits=Limits(max_bad_rate=0.1))
    found, test = version.validation["diagnostics"]["trade_off"], version.summary.test
    assert found["served"]["cost"] == pytest.approx(test.cost)
    assert found["served"]["risk"] == pytest.approx(test.rates["bad_rate"].estimate)
    assert found["served"] in found["curve"]
    assert found["curve"][-1] == {"referral_rate": 1.0, "risk": None, "cost": 0.75}
