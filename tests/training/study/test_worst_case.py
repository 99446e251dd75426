from functools import cache

import numpy as np
import pandas as pd
import pytest

from benchmarks.robustness_radius import changed_choices
from scarf_core.costs import Cost
from tests.models import UNTUNED, loan_table, small_version
from tests.real_data import real_file
from training.data import ColumnRules, load_table
from training.pipeline import train
from training.settings import CostSettings, Settings
from training.study.design import Design
from training.study.folder import opened
from training.study.runner import run_study
from training.study.worst_case_search import RISKIER, misstated


@cache
def heloc():
    table = load_table(real_file("heloc.csv"), ColumnRules("RiskPerformance"))
    order = np.random.default_rng(0).permutation(len(table.labels))
    return table.take(order[1000:5000]), table.rows[order[:1000]]


@pytest.mark.parametrize("family", ["forest", "robust-linear"])
def test_no_search_within_the_radius_changes_a_real_decision_and_one_beyond_it_does(family):
    past, rows = heloc()
    model = train(past, Settings(family=family, robust_budget=0.2, trees=20, forest=UNTUNED)).model
    assert changed_choices(model, rows) == 0
    assert changed_choices(model, rows[:200], stretch=5) > 0


def test_the_search_keeps_to_its_radius_and_nearly_reaches_the_linear_bound():
    model = small_version(family="robust-linear", robust_budget=0.1).model
    rows = loan_table(200, seed=7).rows
    moved = misstated(model, rows, np.full(200, 0.1), RISKIER, np.random.default_rng(0))
    before, after = (model.encoder.encode(own)[0] for own in (rows, moved))
    assert np.linalg.norm(after - before, axis=1).max() <= 0.1 + 1e-9
    assert np.array_equal(moved[:, ~model.movable], rows[:, ~model.movable], equal_nan=True)
    exposure = np.linalg.norm(model.family.weights[: len(model.movable)][model.movable])
    assert np.median((after - before) @ model.family.weights) > 0.9 * 0.1 * exposure


def test_the_regime_prices_both_families_with_and_without_the_guard(tmp_path):
    table, settings = loan_table(1500), Settings(trees=10, forest=UNTUNED)
    asked = Design(settings, (1,), ("robust_linear",), ("worst_case",), ablations="none")
    design, _ = asked.suited_to(table)
    with opened(tmp_path, table, design) as folder:
        assert set(run_study(table, design, folder).results["model"]) == {"scarf", "robust_linear"}
    found = pd.read_csv(tmp_path / "worst_case.csv")
    assert len(found) == 2 * 2 * 4
    assert (found["worst_cost"] > found["honest_cost"]).all()
    approved = found.pivot(index=["model", "budget"], columns="guard", values="approved")
    assert (approved[True] < approved[False]).all()
    assert (tmp_path / "worst-case.png").exists()


def test_the_linear_family_is_skipped_where_review_never_pays():
    asked = Design(Settings(costs=CostSettings(review=Cost(2.0))), regimes=("worst_case",))
    design, notices = asked.suited_to(loan_table(500))
    assert design.worst_case_models == ("scarf",)
    assert any("Skipped robust_linear" in notice for notice in notices)
