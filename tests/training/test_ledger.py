"""What a certificate on the ledger's applicants rests on."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from benchmarks.ledger_training import run
from scarf_core.assessment import assess
from scarf_core.certification.applicants import UNAPPROVED, Applicant
from scarf_core.certification.limits import Limits
from scarf_core.decision import decide
from scarf_core.errors import DataError
from scarf_core.features.fingerprints import row_hashes
from scarf_core.labels import UNDECIDED
from scarf_core.recalibration.refit import recalibrate
from tests.models import loan_table
from tests.ruled_book import as_json
from training.config import load_config
from training.data import ColumnRules, table_from_frame
from training.evaluation.unbooked import support_warnings
from training.ledger import join_ledger
from training.pipeline import fit
from training.settings import Settings
from training.simulation import TARGET, simulate_loans

LIMITS = Limits(max_bad_rate=0.1, max_good_decline_rate=0.5)
SETTINGS = Settings(family="robust-linear", limits=LIMITS, horizon_days=0)


def applicants(frame, labels):
    days = np.linspace(19_000, 19_500, len(frame))
    return list(map(Applicant, as_json(frame), days, map(int, labels)))


@cache
def fitted_with_a_brake():
    """For the last fifth of the time, nobody with a score under 700 was approved."""
    frame = simulate_loans(4000, 1)
    is_late = np.arange(4000) >= 3200
    refused = frame.credit_score < np.where(is_late, 700, 640)
    labels = np.where(refused, UNAPPROVED, frame[TARGET])
    labels[~refused & (np.arange(4000) % 50 == 0)] = UNDECIDED
    return fit(loan_table(500), SETTINGS, applicants=applicants(frame, labels))


def test_ignoring_the_selection_is_false_and_the_ledger_mends_it():
    alone, mended = (run("knock_out", f, 2000, 6000, family="robust-linear") for f in (False, True))
    assert alone.is_false
    assert (mended.live, mended.is_false) == (True, False)
    assert mended.approved > 0.4


def test_loans_under_a_brake_support_no_looser_policy():
    fitted = fitted_with_a_brake()
    model, rows = fitted.calibrated.model, loan_table(2000, 2).rows
    allowed = assess(model, rows).may_approve
    scores = rows[:, model.schema.positions["credit_score"]]
    assert allowed[scores < 695].mean() < 0.02
    assert allowed[scores > 710].mean() > 0.9
    rows[:, model.schema.positions["credit_score"]] = np.nan
    assert not assess(model, rows).may_approve.any()


def test_an_approval_that_nobody_saw_repay_counts_as_a_default():
    fitted = fitted_with_a_brake()
    model, certificate = fitted.certified(SETTINGS)
    held = fitted.ledger.table.take(fitted.ledger.split.certification)
    labels = held.labels[decide(model, held.rows).result.actions == 0]
    result = certificate.limits["max_bad_rate"]
    assert np.sum(labels < 0) > 0
    assert (result.events, result.rows) == (np.sum(labels != 0), len(labels))
    assert certificate.limits["max_good_decline_rate"].status == "untested"


@pytest.mark.parametrize(("sample", "keeps"), [("approved_only", True), ("all_applicants", False)])
def test_only_a_child_of_all_applicants_sheds_the_support(sample, keeps):
    (model, _), later = fitted_with_a_brake().certified(SETTINGS), loan_table(3000, 3)
    seen, costs = np.empty(0, np.uint64), model.layer.costs
    child = recalibrate(model, seen, later.rows, later.labels, sample, costs, Limits())
    assert (child.model.support is not None) == keeps


def test_no_held_out_loan_or_borrower_is_fitted():
    frame = simulate_loans(1200, 4).assign(person=np.arange(1200) % 900)
    others = simulate_loans(300, 5).assign(person=np.arange(300) * 3)
    whole = frame.iloc[::2].combine_first(others.set_axis(range(2000, 2300)))[frame.columns]
    table = table_from_frame(whole, ColumnRules(TARGET, group="person"))
    loans, split, _ = join_ledger(table, applicants(frame, frame[TARGET]), SETTINGS)
    held = np.append(split.certification, split.test)
    hashes = row_hashes(loans.rows)
    assert len(np.unique(hashes)) == len(hashes)
    assert len(np.unique(loans.groups[held])) == len(held)
    assert not np.isin(loans.groups[split.fitting], loans.groups[held]).any()
    assert any("held-out borrower" in warning for warning in loans.warnings)


def test_a_column_that_the_ledger_lacks_is_set_aside_and_one_it_spells_otherwise_refused():
    frame, table = simulate_loans(300, 6), loan_table(300)
    lacking = applicants(frame.drop(columns="late_payments"), frame[TARGET])
    assert "late_payments" in join_ledger(table, lacking, SETTINGS).loans.schema.ignored
    worded = frame.assign(amount=frame.amount.astype(object).mask(frame.index < 60, "large"))
    with pytest.raises(DataError, match="60 of the ledger's applications do not fit"):
        join_ledger(table, applicants(worded, frame[TARGET]), SETTINGS)


@pytest.mark.parametrize("keeps_the_rule", [True, False])
def test_a_rule_on_a_hidden_column_costs_approvals_only_if_it_is_dropped(keeps_the_rule):
    frame = simulate_loans(1500, 8)
    rule = {"code": "AGE", "when": "age < 30", "action": "decline", "text": "Too young"}
    flags = {"target": TARGET, "family": "robust-linear", "horizon_days": 0, "protected": "age"}
    config = load_config(None, flags | {"rules": [rule] * keeps_the_rule})
    table = table_from_frame(simulate_loans(300), config.rules())
    labels = np.where(frame.age < 30, UNAPPROVED, frame[TARGET])
    fitted = fit(table, config.settings(), applicants=applicants(frame, labels))
    warnings = support_warnings(fitted.calibrated.model, fitted.table.take(fitted.split.test))
    assert any(warnings) != keeps_the_rule


def test_an_unproven_approval_loses_the_most_that_a_default_can():
    frame, settings = simulate_loans(600, 9), replace(SETTINGS, loss_given_default=0.4)
    recorded = applicants(frame, np.where(frame.housing == "rent", UNAPPROVED, frame[TARGET]))
    loans, _, ledger = join_ledger(loan_table(300, amount="amount"), recorded, settings)
    unproven = ledger.unproven(0.4)
    assert len(unproven.losses) > 50
    assert unproven.losses == pytest.approx(
        0.4 * unproven.rows[:, loans.schema.positions["amount"]]
    )
