from dataclasses import replace

import numpy as np
import pytest

from tests.models import loan_table
from training.evaluation import stressors
from training.study.design import Design
from training.study.parts import divide
from training.study.regimes import TRAININGS

ROWS = np.random.default_rng(0).normal(size=(20_000, 4))


def parts(training, table):
    return divide(table, Design(), 1, TRAININGS[training])


def test_gaps_at_random_depend_on_a_column_that_stays():
    gaps = np.isnan(stressors.blanked_by_others(ROWS, 0.2, np.random.default_rng(1)))
    (driver,) = np.flatnonzero(~gaps.any(axis=0))
    assert gaps.mean() == pytest.approx(0.2, abs=0.01)
    for column in set(range(4)) - {driver}:
        lost = ROWS[gaps[:, column]].mean(axis=0)
        assert lost[driver] > 0.4
        assert abs(lost[column]) < 0.05


def test_gaps_not_at_random_take_the_high_values():
    gaps = np.isnan(stressors.blanked_by_value(ROWS, 0.2, np.random.default_rng(1)))
    assert gaps.mean() == pytest.approx(0.2, abs=0.01)
    assert ROWS[gaps].mean() > 0.4


def test_label_noise_flips_at_the_papers_rates_and_only_the_fitting_rows():
    table = loan_table(20_000)
    clean, noisy = parts("clean", table), parts("flipped", table)
    truth, flipped = clean.fitting.labels, noisy.fitting.labels
    assert 1 - flipped[truth == 1].mean() == pytest.approx(0.15, abs=0.02)
    assert flipped[truth == 0].mean() == pytest.approx(0.05, abs=0.01)
    assert (clean.certification.labels == noisy.certification.labels).all()
    assert (clean.test.labels == noisy.test.labels).all()


def test_gaps_spare_the_amount_that_costs_scale_with():
    table = loan_table(amount="amount")
    gaps = np.isnan(parts("gappy", table).fitting.rows).mean(axis=0)
    assert gaps[table.schema.positions["amount"]] == 0
    assert gaps[table.schema.positions["credit_score"]] == pytest.approx(0.1, abs=0.02)


def test_only_the_out_of_time_regime_tests_on_the_latest_loans():
    table = replace(loan_table(), dates=np.arange(4000.0))
    later = parts("earlier", table)
    assert later.test.dates.min() > later.certification.dates.max()
    assert parts("clean", table).test.dates.min() < 100
