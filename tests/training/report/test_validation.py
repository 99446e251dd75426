import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.models import UNTUNED, loan_table, small_version
from training import pipeline
from training.data import ColumnRules, table_from_frame
from training.report.budget_units import budget_in_own_units
from training.report.page import render
from training.settings import Settings
from training.simulation import TARGET, simulate_loans

QUICK = Settings(trees=10, forest=UNTUNED)


def test_what_is_stored_is_small_plain_and_repeatable():
    first, second = (pipeline.train(loan_table(1000), QUICK).validation for _ in range(2))
    assert json.loads(json.dumps(first, allow_nan=False)) == second
    assert len(json.dumps(first)) < 20_000


def test_the_benchmark_and_the_stressors_start_from_the_test_rows(version):
    found, test = version.validation, version.summary.test
    benchmark, stress = found["benchmark"], found["stress"]
    saving = benchmark["performance"]["cost"] - test.cost
    assert benchmark["saving"]["estimate"] == pytest.approx(saving)
    assert benchmark["scores"]["auc"] > 0.75
    assert stress["clean"]["performance"]["cost"] == pytest.approx(test.cost)
    assert stress["lost_feed"]["features"] == [found["sensitivities"][0]["feature"]]
    assert stress["lost_feed"]["performance"]["auc"] < test.auc
    assert stress["blanks"]["performance"]["cost"] > test.cost
    assert stress["shift"]["performance"]["gated_share"] > test.gated_share


def test_a_family_without_sensitivities_still_loses_its_main_feed(monkeypatch):
    fit = pipeline.fit_family
    monkeypatch.setattr(pipeline, "fit_family", lambda *a: replace(fit(*a), sensitivities=None))
    version = pipeline.train(loan_table(1000), QUICK)
    assert version.validation["stress"]["lost_feed"]["features"]
    assert "None were measured" in render(version)


def odd_tables():
    rng, loans = np.random.default_rng(0), simulate_loans(400)
    yield "tiny", simulate_loans(100)
    yield "categories only", loans[["purpose", "housing", "age", TARGET]]
    yield "huge numbers", loans.assign(amount=rng.normal(size=400) * 1e200)
    many = pd.DataFrame({"x": rng.normal(size=600), "age": rng.integers(20, 70, 600)})
    yield "many classes", many.assign(**{TARGET: [f"<k{row % 15}>" for row in range(600)]})


@pytest.mark.parametrize("name", [name for name, _ in odd_tables()])
def test_an_odd_table_gets_a_model_and_a_report(name):
    rules = ColumnRules(TARGET, protected=("age",))
    version = pipeline.train(table_from_frame(dict(odd_tables())[name], rules), QUICK)
    assert json.loads(json.dumps(version.validation, allow_nan=False))["stress"]
    page = render(version)
    assert "Sign-off" in page
    assert "<k1>" not in page


def test_a_leeway_moves_the_scaled_value_by_exactly_the_budget():
    version = small_version(robust_budget=0.1, robust_features=("credit_score",))
    model = version.model
    at, leeways = model.schema.positions["credit_score"], budget_in_own_units(model)
    assert [len(own) for own in leeways.values()] == [3]
    for value, down, up in leeways["credit_score"]:
        rows = np.full((3, len(model.schema.inputs)), np.nan)
        rows[:, at] = value - down, value, value + up
        assert np.diff(model.encoder.encode(rows)[0][:, at]) == pytest.approx([0.1, 0.1])
    assert "robust_radius" in render(version)
