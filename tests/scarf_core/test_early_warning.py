"""The early warning on made-up counts, where each case can be read off the figures."""

import numpy as np
import pytest

from model_store.state import Signature, State, Step
from scarf_core.drift.arrears import RISK_UNIT, ArrearsCounts, Reports, count_arrears
from scarf_core.drift.early_warning import judge_arrears

LOANS, RISK = 1000, 0.04


def counts(levels, first=600, reported=None):
    """Twelve vintages of 1,000 loans, of which 8 each fall behind in a month whose level is 1."""
    rows = []
    for place, level in enumerate(levels):
        loans, late = (reported or {}).get(place, LOANS), round(8 * level)
        for age in range(1, 13):
            stay = loans - late
            rows.append(
                [
                    first + place,
                    age,
                    loans,
                    loans * RISK * RISK_UNIT,
                    late,
                    stay,
                    stay * RISK * RISK_UNIT,
                ]
            )
    return ArrearsCounts.summed(np.array(rows, np.int64))


def test_it_needs_a_curve_from_earlier_months_or_from_training():
    assert judge_arrears(counts([])).state == "too_little"
    assert judge_arrears(counts([2])).state == "too_little"
    warning = judge_arrears(counts([2]), counts([1] * 24, first=560))
    assert (warning.state, warning.arrears, warning.month) == ("warning", 192, "2020-01")
    assert warning.odds_ratio == pytest.approx(2)
    assert warning.projected_bad_rate == pytest.approx(0.08 / 1.04)


def test_a_long_downturn_does_not_become_the_curve_and_its_end_is_seen():
    calm, bad = [1] * 14, [2] * 20
    assert judge_arrears(counts(calm)).state == "quiet"
    assert judge_arrears(counts(calm + bad)).odds_ratio == pytest.approx(2)
    states = [judge_arrears(counts(calm + bad + [1] * n)).state for n in range(1, 7)]
    assert states == ["warning"] * 3 + ["quiet"] * 3
    assert judge_arrears(counts(calm + bad + [1] * 6 + [2])).state == "warning"


def test_a_file_that_lacks_most_loans_is_neither_good_news_nor_an_alarm():
    calm = [1] * 14
    only_the_late = judge_arrears(counts([*calm, 1], reported={14: 8}))
    assert (only_the_late.state, only_the_late.incomplete_months) == ("too_little", ["2021-03"])
    assert judge_arrears(counts([*calm, 3], reported={14: 24})).state == "warning"
    only_the_current = counts([*calm, 2, 0, 0, 0], reported={15: 300, 16: 300, 17: 300})
    assert judge_arrears(only_the_current).state == "warning"


def test_neither_the_worse_half_of_a_file_nor_one_without_late_loans_is_believed():
    calm = [1] * 14
    assert judge_arrears(counts([*calm, 1], reported={14: 550})).state == "quiet"
    assert judge_arrears(counts([*calm, 0, 0, 0])).state == "too_little"
    assert judge_arrears(counts([*calm, 2, 0, 0, 0, 0])).state == "warning"


def test_a_file_that_is_a_day_late_doubles_the_exposure_and_weekly_files_do_not():
    for days, exposure in (([18292, 18322, 18352], 2), (range(18315, 18353, 7), 1)):
        day = np.array(days)
        none, no = 0 * day, day < 0
        found = count_arrears(Reports(none, none + 18250, none + RISK, day, none, no, no))
        assert (found.month[-1], found.loans[-1]) == (602, exposure)


def test_the_brake_steps_up_for_a_rise_and_not_for_noise():
    warning = judge_arrears(counts([1] * 14 + [2.125] * 3))
    step, by = Step(warning.stress, warning.month, "", warning.lowest_odds_ratio), Signature("t")
    after = [State().braked(now, by).stepped(step, by) for now in (None, 1.5, 2, 3)]
    assert [state.stress for state in after] == [2.5, 2.5, 2, 3]
    assert not any(state.braked(None, by).is_news(step) for state in after)
    assert judge_arrears(counts([1] * 14 + [6])).stress > 4


def test_a_loan_counts_once_and_old_arrears_are_not_new():
    january, february, march = 18292, 18321, 18352
    rows = np.array(
        [
            *([0, january, 0], [0, february, 30], [0, march, 60]),
            *([1, january, 30], [1, february, 0], [1, march, 30]),
            *([2, march, 90], [3, february - 7, 0], [3, february, 0]),
        ]
    )
    for order in (slice(None), slice(None, None, -1)):
        loan, day, late = rows[order].T
        no = np.zeros(len(rows), bool)
        found = count_arrears(Reports(loan, 0 * loan + 18250, no + RISK, day, late, no, no))
        assert found.table[:, [0, 1, 2, 4, 5]].tolist() == [[600, 1, 2, 1, 1], [601, 2, 2, 1, 1]]
