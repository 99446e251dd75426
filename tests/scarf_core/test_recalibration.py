from dataclasses import replace

import numpy as np
import pytest

from scarf_core.certification.limits import Limits
from scarf_core.costs import Cost
from scarf_core.decision import decide
from scarf_core.errors import DataError, SettingsError
from scarf_core.recalibration.refit import recalibrate
from scarf_core.recalibration.sample import History
from tests.models import UNTUNED, loan_table, small_version
from training.pipeline import train
from training.settings import Settings

LIMITS = Limits(max_bad_rate=0.08)
FRESH = loan_table(30_000, seed=21)


def child_of(parent, table, sample="approved_only", limits=LIMITS, **costs):
    model = parent.model
    new_costs = model.layer.costs.changed(**{name: Cost(cost) for name, cost in costs.items()})
    return recalibrate(
        model, parent.fitted_rows, table.rows, table.labels, sample, new_costs, limits
    )


def approved(model, rows=FRESH.rows):
    return decide(model, rows).result.actions == 0


def test_approved_only_outcomes_never_approve_anyone_new():
    parent, rng = small_version(limits=LIMITS), np.random.default_rng(0)
    before, shares = approved(parent.model), []
    for run in range(100):
        booked = FRESH.take(rng.choice(np.flatnonzero(before), 2500, replace=False))
        # Rosy outcomes, cheap defaults and loose limits all tempt it to approve more.
        rosy = replace(booked, labels=booked.labels * (rng.random(2500) < rng.uniform(0.3, 1)))
        limits = [LIMITS, Limits(), Limits(max_bad_rate=0.3)][run % 3]
        child = child_of(parent, rosy, limits=limits, bad_approval=rng.uniform(0.5, 5)).model
        after = approved(child, FRESH.rows[:4000])
        assert not (after & ~before[:4000]).any()
        shares.append(after.sum() / before[:4000].sum())
    assert np.median(shares) > 0.9


def test_approvals_shrink_when_the_approved_loans_worsen():
    parent = small_version(limits=LIMITS)
    booked = FRESH.take(approved(parent.model))
    worse = booked.take((booked.labels == 1) | (np.arange(len(booked.labels)) % 5 < 2))
    child = child_of(parent, worse)
    assert child.certificate.status == "certified"
    assert 0 < approved(child.model).sum() < 0.85 * len(booked.labels)


def test_scores_without_labels_keep_their_calibration():
    parent = small_version(limits=LIMITS)
    child = child_of(parent, FRESH)
    before, after = (decide(m, FRESH.rows).assessment.expected for m in (parent.model, child.model))
    risky = before.probabilities[:, 1] > 0.4
    assert after.probabilities[risky] == pytest.approx(before.probabilities[risky])
    assert child.set_aside["not_approved"] == (~approved(parent.model)).sum()


def test_a_limit_that_approvals_cannot_test_is_untested_and_has_no_bound():
    limits = Limits(max_bad_rate=0.08, max_good_decline_rate=0.6)
    results = child_of(small_version(limits=limits), FRESH, limits=limits).certificate.limits
    assert [(r.status, r.bound is None) for r in results.values()] == [
        ("certified", False),
        ("untested", True),
    ]


def test_rows_that_fitted_the_parent_are_set_aside_and_counted():
    parent = small_version(limits=LIMITS)
    child = child_of(parent, loan_table(), "all_applicants")
    assert child.set_aside == {
        "seen_before": parent.summary.provenance.parts["fitting"],
        "repeated": 0,
    }
    assert not set(child.tuning) & set(child.held)


@pytest.mark.parametrize("rows", [np.arange(150), FRESH.labels == 0, []])
def test_too_few_rows_or_one_class_are_refused_with_what_is_needed(version, rows):
    with pytest.raises(DataError, match="at least 200 rows, with at least 10"):
        child_of(version, FRESH.take(rows), "all_applicants")


def test_new_applicants_of_a_common_profile_are_not_taken_for_old_rows():
    def with_thin_files(table):
        rows = table.rows.copy()
        rows[::3] = [5000, np.nan, np.nan, 0, 0, np.nan, 0, 0]
        return replace(table, rows=rows)

    parent = train(with_thin_files(loan_table()), Settings(trees=10, forest=UNTUNED))
    child = child_of(parent, with_thin_files(FRESH), "all_applicants")
    assert child.set_aside == {"seen_before": 0, "repeated": 0}


def test_a_loan_that_is_sent_twice_counts_once(version):
    child = child_of(version, FRESH.take(np.arange(4000) % 2000), "all_applicants")
    assert child.set_aside["repeated"] == 2000


def test_the_papers_rule_is_not_recalibrated_on_approvals_alone():
    with pytest.raises(SettingsError, match="all_applicants"):
        child_of(small_version(preset="paper", limits=Limits(max_error=0.7)), FRESH)


def in_time(parent, table, labels, **history):
    model, times = parent.model, np.arange(len(labels), dtype=float)
    history = History(**{"times": times} | history)
    return recalibrate(
        model,
        parent.fitted_rows,
        table.rows,
        labels,
        "all_applicants",
        model.layer.costs,
        LIMITS,
        history,
    )


def test_the_latest_rows_certify_and_none_from_before_a_turn(version):
    table = FRESH.take(np.arange(9000))
    steady = in_time(version, table, table.labels)
    assert (steady.held.tolist(), "before_turn" in steady.set_aside) == (
        list(range(3600, 9000)),
        False,
    )
    worse = table.labels | (np.arange(9000) >= 8000) & (np.arange(9000) % 4 == 0)
    for times in ({}, {"times": None}):
        assert 7950 <= in_time(version, table, worse, **times).set_aside["before_turn"] <= 8100


def test_undated_rows_that_are_sorted_by_outcome_are_all_used(version):
    table = FRESH.take(np.argsort(FRESH.labels[:3000], kind="stable"))
    assert "before_turn" not in child_of(version, table, "all_applicants").set_aside


def test_undated_rows_that_are_sorted_by_score_are_all_used(version):
    table = FRESH.take(np.arange(6000))
    order = np.argsort(-decide(version.model, table.rows).assessment.expected.probabilities[:, 1])
    table = table.take(order)
    underrated = table.labels | (np.arange(6000) >= 3000) & (np.arange(6000) % 8 == 0)
    assert "before_turn" in in_time(version, table, underrated).set_aside
    assert "before_turn" not in in_time(version, table, underrated, times=None).set_aside


def test_a_borrower_counts_once(version):
    table = FRESH.take(np.arange(3000))
    child = in_time(version, table, table.labels, groups=np.arange(3000) // 3)
    assert len({*(np.append(child.tuning, child.held) // 3)}) == len(child.tuning) + len(child.held)
    assert child.set_aside["same_borrower"] == 2000
