import numpy as np
import pytest

from scarf_core.metrics.fairness import POOLED, UNKNOWN, compare_groups, impact_ratio
from scarf_core.metrics.performance import rate
from scarf_core.schema import Feature, Schema

SCHEMA = Schema((Feature("income", "number"),), "defaulted", ("0", "1"))


def sizes(name, values):
    found = compare_groups(name, values, np.zeros(len(values), int), SCHEMA)
    return {group["label"]: group["referral"]["rows"] for group in found["groups"]}


def test_the_ratio_is_against_the_large_group_approved_most():
    values = np.repeat(np.array(["a", "b", "lucky"], object), [200, 200, 25])
    actions = np.repeat([0, 1, 2, 0, 1, 0], [80, 100, 20, 160, 40, 25])
    found = compare_groups("group", values, actions, SCHEMA)
    first = found["groups"][0]
    assert found["reference"] == "b"
    assert (first["approval"]["estimate"], first["referral"]["estimate"]) == (0.4, 0.1)
    assert first["impact"]["low"] < first["impact"]["estimate"] == 0.5 < first["impact"]["high"]


def test_the_ratios_interval_covers_the_truth_about_95_times_in_100():
    draws = np.random.default_rng(0).binomial([60, 400], [0.45, 0.6], (1000, 2)).tolist()
    ratios = [impact_ratio(rate(own, 60), rate(other, 400)) for own, other in draws]
    assert 0.93 < np.mean([own["low"] <= 0.75 <= own["high"] for own in ratios]) < 0.975


@pytest.mark.parametrize("approved", [0, 30])
def test_the_interval_has_width_when_all_or_none_are_approved(approved):
    found = impact_ratio(rate(approved, 30), rate(30, 30))
    assert found["low"] <= found["estimate"] < found["high"] < 2


def test_with_no_approvals_there_is_no_ratio():
    found = compare_groups("sex", np.arange(100.0) % 2, np.ones(100, int), SCHEMA)
    assert [found["reference"], *(group["impact"] for group in found["groups"])] == [None] * 3


def test_ages_keep_62_and_over_apart_and_a_code_is_no_age():
    ages = np.repeat([30, 61, 62, 80, 999], 20).astype(float)
    expected = {"25 to 34": 20, "55 to 61": 20, "62 and over": 40, UNKNOWN: 20}
    assert sizes("ApplicantAge", ages) == expected


def test_few_values_stay_codes_and_many_become_bands():
    assert sizes("age_band", np.arange(60.0) % 2 + 1) == {"1": 30, "2": 30}
    bands = sizes("mortgage", np.arange(501.0))
    assert (len(bands), bands["under 100"], bands["400 and over"]) == (5, 100, 101)


def test_small_groups_are_pooled_or_left_out_and_never_named():
    names = np.array(["common", "rare", "rarer"], object)
    assert sizes("faith", np.repeat(names, [50, 15, 10])) == {"common": 50, POOLED: 25}
    assert sizes("faith", np.repeat(names, [50, 15, 1])) == {"common": 50}
    assert sizes("age", np.full(30, np.nan)) == {UNKNOWN: 30}
