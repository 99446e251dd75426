import numpy as np
import pytest
from scipy import stats

from training.study.statistics import estimate, holm, wilcoxon


def test_overlapping_splits_widen_the_plain_t_interval():
    samples = np.random.default_rng(0).normal(0.3, 1, 10)
    plain = stats.ttest_1samp(samples, 0)
    found = estimate(samples[None])
    widening = (found.high - found.mean) / (plain.confidence_interval().high - samples.mean())
    assert widening == pytest.approx(np.sqrt(1 + 10 * 15 / 85))
    assert found.p > plain.pvalue


def test_one_seed_gives_no_interval_and_no_difference_gives_no_finding():
    found = estimate(np.array([[1.0, np.nan], [0.0, 0.0]]))
    assert found.mean[0] == 1
    assert np.isnan([found.low[0], found.p[0]]).all()
    assert found.p[1] == 1


def test_wilcoxon_matches_scipy_and_has_a_floor():
    for row in np.random.default_rng(0).normal(0.4, 1, (20, 10)):
        assert wilcoxon(row) == pytest.approx(stats.wilcoxon(row).pvalue)
    assert wilcoxon(np.ones(10)) == 2 / 1024
    assert wilcoxon(np.zeros(10)) == 1


def test_holm_steps_down_and_keeps_the_order():
    assert holm(np.array([0.04, 0.01, 0.03, 0.9])) == pytest.approx([0.09, 0.04, 0.09, 0.9])
