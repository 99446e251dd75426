from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest

from model_store.codec import flatten
from scarf_core.certification.limits import Limits
from scarf_core.costs import Cost
from scarf_core.decision import decide
from scarf_core.errors import DataError, SettingsError
from scarf_core.features.fingerprints import row_hashes
from tests.models import UNTUNED, loan_table, small_version
from training.data import ColumnRules, table_from_frame
from training.data.split import split_rows
from training.families.forest.fit import fit_surrogate
from training.families.forest.sensitivities import measure_sensitivities
from training.pipeline import fitting_rows, train
from training.settings import CostSettings, ForestSettings, Settings
from training.simulation import TARGET, simulate_loans

QUICK = Settings(trees=20, forest=UNTUNED)


def same(first, second):
    arrays, other_arrays = {}, {}
    plain = flatten(first, "", arrays) == flatten(second, "", other_arrays)
    return plain and all(np.array_equal(arrays[name], other_arrays[name]) for name in arrays)


def trained_on(frame, settings=QUICK, **rules):
    return train(table_from_frame(frame, ColumnRules(TARGET, **rules)), settings)


def test_the_same_seed_gives_the_same_model_on_any_number_of_workers():
    table, settings = loan_table(1500), Settings(trees=20, limits=Limits(max_error=0.15))
    with joblib.parallel_config(backend="sequential"):
        alone = train(table, settings)
    assert same(alone.model, train(table, settings).model)
    assert not same(alone.model, train(table, replace(settings, seed=1)).model)


def test_label_spelling_and_protected_columns_change_nothing():
    frame = simulate_loans(1500)
    respelt = frame.assign(age=frame[TARGET], **{TARGET: frame[TARGET].map({0: "Good", 1: "bad "})})
    first, second = (trained_on(own, protected=("age",)).model for own in (frame, respelt))
    assert same(replace(first, schema=second.schema), second)


def test_certification_and_test_labels_never_reach_the_fitted_parts():
    table, settings = loan_table(2000), replace(QUICK, limits=Limits(max_error=0.2))
    split = split_rows(table.labels, None, settings.seed, certifying=True)
    rows = table.rows.copy()
    held = np.append(split.certification, split.test)
    rows[held] = rows[held[::-1]]
    first, second = train(table, settings), train(replace(table, rows=rows), settings)
    for part in ("encoder", "family", "severity"):
        assert same(getattr(first.model, part), getattr(second.model, part))
    assert same(first.model.layer.calibrator, second.model.layer.calibrator)


def test_the_certificate_counts_exactly_what_is_served():
    table, version = loan_table(), small_version(limits=Limits(max_bad_rate=0.08))
    held = table.take(np.isin(row_hashes(table.rows), version.certification_rows))
    approved = decide(version.model, held.rows).result.actions == 0
    result = version.summary.certificate.limits["max_bad_rate"]
    assert (result.rows, result.events) == (approved.sum(), held.labels[approved].sum())
    assert not np.isin(version.certification_rows, version.fitted_rows).any()


def test_parts_are_disjoint_and_stratified_and_dates_put_the_latest_in_the_test():
    labels = (np.arange(1000) % 10 == 0).astype(int)
    split = split_rows(labels, None, 0, certifying=True)
    assert sorted(np.concatenate(split)) == list(range(1000))
    assert [labels[part].mean() for part in split] == pytest.approx([0.1] * 3, abs=0.007)
    assert split_rows(labels, np.arange(1000.0), 0, certifying=True).test.min() == 850


def test_noise_under_a_tight_limit_is_infeasible():
    frame = simulate_loans(1500).assign(**{TARGET: np.random.default_rng(0).integers(2, size=1500)})
    summary = trained_on(frame, Settings(trees=20, limits=Limits(max_error=0.05)), bad="1").summary
    assert (summary.certificate.status, summary.test.coverage) == ("infeasible", 0)


def test_a_category_of_many_levels_does_not_fool_the_calibration():
    branches = np.random.default_rng(0).integers(400, size=4000)
    frame = simulate_loans(4000).assign(branch=[f"b{number}" for number in branches])
    with_noise = trained_on(frame, kinds={"branch": "category"}).summary.test
    assert with_noise.cost < 1.1 * trained_on(frame.drop(columns="branch")).summary.test.cost


def test_constant_copied_and_empty_columns_leave_distances_finite():
    frame = simulate_loans(600)
    frame = frame.assign(one=1.0, empty=np.nan, twin=frame["amount"], double=frame["amount"] * 2)
    table = table_from_frame(frame.drop(columns="loan_id"), ColumnRules(TARGET, infer=False))
    assessment = decide(train(table, QUICK).model, table.rows).assessment
    assert np.isfinite(assessment.severity.parts).all()
    assert np.mean(assessment.gate != 0) < 0.03


@pytest.mark.parametrize("kind", ["forest", "logistic", "boosted"])
def test_sensitivities_find_the_features_that_matter_counts_included(kind):
    frame = simulate_loans(4000)
    table = table_from_frame(frame, ColumnRules(TARGET, allow_traits=("age",)))
    data = fitting_rows(table, split_rows(table.labels, None, 0, certifying=False), QUICK)
    found = measure_sensitivities(data, fit_surrogate(data, kind, 0), ForestSettings())
    share = dict(zip(table.schema.positions, found.shares, strict=True))
    assert min(share["credit_score"], share["late_payments"]) > share["age"]
    assert found.transform.trace() == pytest.approx(len(share))
    assert not found.directions[:, data.encoder.is_category].any()
    assert set(np.linalg.norm(found.directions, axis=1).round(9)) <= {0, 1}


def test_the_paper_preset_takes_the_papers_settings_and_has_no_gate():
    version = small_version(preset="paper", forest=ForestSettings(), limits=Limits(max_error=0.7))
    chosen = version.summary.provenance.settings["chosen"]
    assert (chosen["leaf_size"], chosen["columns"], chosen["masked_share"]) == (1, "transformed", 0)
    assert version.describe()["costs"]["bad_approval"] == 25
    assert (version.model.layer.policy.kind, version.summary.test.gated_share) == ("paper", 0)


def test_more_classes_take_max_error_and_refuse_the_two_class_limits():
    frame = simulate_loans(3000)
    frame[TARGET] = np.array(["c", "b", "a"])[np.digitize(frame["credit_score"], [660, 720])]
    accepted = {"leak": "The classes are bands of the score."}
    settings = replace(QUICK, limits=Limits(max_error=0.05), accepted_doubts=accepted)
    version = trained_on(frame, settings)
    assert version.summary.certificate.status == "certified"
    assert list(version.summary.test.shares) == ["a", "b", "c", "refer"]
    with pytest.raises(SettingsError, match="needs two classes"):
        trained_on(frame, replace(QUICK, limits=Limits(max_bad_rate=0.05)))


def test_repeated_loans_count_once_so_that_none_certifies_its_own_copy():
    frame, settings = simulate_loans(1500), replace(QUICK, limits=Limits(max_bad_rate=0.15))
    once, twice = (
        trained_on(f.drop(columns="loan_id"), settings) for f in (frame, pd.concat([frame] * 2))
    )
    assert same(once.model, twice.model)
    assert "1,500 rows repeat" in " ".join(twice.summary.provenance.warnings)


def test_a_table_of_few_categories_keeps_its_twins_and_refers_a_recoded_feed():
    version = trained_on(simulate_loans(3000)[["purpose", "housing", TARGET]])
    assert sum(version.summary.provenance.parts.values()) == 3000
    rows = np.array([version.model.schema.code_row({"purpose": "P1", "housing": "H2"})])
    assert decide(version.model, rows).result.actions == 2


def test_latest_loans_that_contradict_a_limit_make_it_infeasible():
    frame = simulate_loans(6000).assign(issued=pd.date_range("2020-01-01", periods=6000, freq="6h"))
    frame.loc[5100::4, TARGET] = 1
    version = trained_on(frame, replace(QUICK, limits=Limits(max_bad_rate=0.08)), date="issued")
    assert "contradict max_bad_rate" in version.summary.certificate.limits["max_bad_rate"].advice
    assert (version.summary.certificate.status, version.summary.test.shares["approve"]) == (
        "infeasible",
        0,
    )


def test_classes_in_the_wrong_order_do_not_invert_the_model():
    with pytest.raises(DataError, match="Swap the two"):
        trained_on(simulate_loans(500), classes=("1", "0"))


def test_shares_of_the_amount_that_were_given_as_flat_costs_are_refused():
    meant = CostSettings(Cost(0.6), Cost(0.1), Cost(150))
    with pytest.raises(SettingsError, match=r"bad_approval = \{ share = 0.6 \}"):
        small_version(rows=1000, amount="amount", costs=meant)
