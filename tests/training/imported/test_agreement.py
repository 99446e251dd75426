"""Imported trees against their own library. `make versions` runs this on its oldest and newest."""

import numpy as np
import pandas as pd
import pytest
import xgboost

from tests.lenders_models import (
    CREDIT_TABLES,
    awkward_loans,
    beside_every_split,
    credit_table,
    fit,
    imported,
    our_scores,
)

LOANS, LABELS = awkward_loans()
EARLY = {"stop_early": True, "trees": 200, "learning_rate": 0.5}
MODELS = [
    ("lightgbm", {}),
    ("lightgbm", {"zero_as_missing": True}),
    ("lightgbm", {"use_missing": False}),
    ("lightgbm", {"categorical_feature": ["branch", "region", "term"], "min_data_per_group": 5}),
    ("lightgbm", {"sigmoid": 0.7, "boosting_type": "dart"}),
    ("lightgbm", {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}),
    ("lightgbm", EARLY),
    ("xgboost", {}),
    ("xgboost", {"max_cat_to_onehot": 100, "base_score": 0.8}),
    ("xgboost", {"booster": "dart", "rate_drop": 0.3}),
    ("xgboost", {"trees": 600, "max_depth": 3}),
    ("xgboost", EARLY),
    ("xgboost", EARLY | {"num_parallel_tree": 3, "subsample": 0.7}),
]


def largest_gap(model, table, loans):
    return np.abs(our_scores(table, loans) - model.predict_proba(loans)[:, 1]).max()


@pytest.mark.parametrize(("library", "settings"), MODELS)
def test_scores_agree_beside_every_split(library, settings, tmp_path):
    model = fit(library, LOANS, LABELS, **settings)
    table = imported(model, LOANS, LABELS, tmp_path)
    for loans in (awkward_loans(seed=1)[0], beside_every_split(model, LOANS)):
        assert largest_gap(model, table, loans) < 1e-6


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
@pytest.mark.parametrize("name", CREDIT_TABLES)
def test_scores_agree_on_the_credit_tables(library, name, tmp_path):
    loans, labels = credit_table(name, 10_000)
    model = fit(library, loans, labels, trees=40)
    table = imported(model, loans, labels, tmp_path)
    assert largest_gap(model, table, pd.concat([loans, beside_every_split(model, loans)])) < 1e-6


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_category_that_the_model_never_saw_is_scored_as_its_library_scores_it(library, tmp_path):
    model = fit(library, LOANS, LABELS)
    table = imported(model, LOANS, LABELS, tmp_path)
    # pandas makes a gap of it, and XGBoost takes it in no other way.
    theirs = model.predict_proba(LOANS.assign(region=LOANS.region.where(LOANS.constant == 0)))
    assert np.abs(our_scores(table, LOANS.assign(region="Atlantis")) - theirs[:, 1]).max() < 1e-6


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_category_that_only_the_model_knows_keeps_its_score(library, tmp_path):
    if library == "xgboost" and tuple(map(int, xgboost.__version__.split(".")[:2])) < (3, 1):
        pytest.skip("this release stores no names of categories")
    model, kept = fit(library, LOANS, LABELS), (LOANS.region != "r02").to_numpy()
    assert largest_gap(model, imported(model, LOANS[kept], LABELS[kept], tmp_path), LOANS) < 1e-6


def test_all_the_trees_are_kept_if_the_lender_scores_with_them_all(tmp_path):
    model = fit("xgboost", LOANS, LABELS, **EARLY)
    whole = model.get_booster().inplace_predict(LOANS)
    assert np.abs(whole - model.predict_proba(LOANS)[:, 1]).max() > 0.01
    table = imported(model, LOANS, LABELS, tmp_path, whole)
    assert np.abs(our_scores(table, LOANS) - whole).max() < 1e-6


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_model_of_an_array_takes_the_columns_in_order(library, tmp_path):
    loans = LOANS[["balance", "arrears", "branch"]].assign(branch=LOANS.branch * 3 + 5)
    coded = {"categorical_feature": [2]} if library == "lightgbm" else {"feature_types": [*"qqc"]}
    model = fit(library, loans.to_numpy(), LABELS, **coded)
    theirs = model.predict_proba(loans.to_numpy())[:, 1]
    for given, rules in ((loans, {}), (loans.iloc[:, ::-1], {"features": tuple(loans)})):
        table = imported(model, given, LABELS, tmp_path, theirs, **rules)
        assert np.abs(our_scores(table, loans) - theirs).max() < 1e-6


def test_columns_that_lightgbm_was_given_as_float32_are_compared_as_float32(tmp_path):
    rng = np.random.default_rng(0)
    rates = rng.integers(1, 400, (6000, 2))
    rates[:3000] &= ~1  # so that later loans lie halfway between those that fitted it
    loans = pd.DataFrame({"narrow": (rates[:, 0] / 1000).astype("f4"), "wide": rates[:, 1] / 1000})
    labels = (rng.random(6000) < rates.sum(axis=1) / 900).astype(int)
    model = fit("lightgbm", loans[:3000], labels[:3000])
    assert largest_gap(model, imported(model, loans, labels, tmp_path), loans) < 1e-9
