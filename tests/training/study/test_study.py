import sys
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config

from scarf_core.certification.limits import Limits
from scarf_core.costs import Cost
from scarf_core.errors import DataError, SettingsError
from tests.models import UNTUNED, loan_table
from training.data import ColumnRules, table_from_frame
from training.pipeline import train
from training.settings import CostSettings, Settings
from training.simulation import TARGET, simulate_loans
from training.study.design import PAPER_SEEDS, Design, Unit, parse_seeds
from training.study.folder import opened
from training.study.models.catalogue import MODELS
from training.study.output.writing import write_study
from training.study.runner import run_study
from training.study.unit import run_unit

SMALL = Design(
    Settings(trees=12, forest=UNTUNED),
    seeds=(1, 2),
    models=("scarf", "logistic"),
    regimes=("clean", "mar"),
    subsample=400,
    ablations="none",
)


@pytest.fixture(scope="module")
def table():
    return loan_table()


def run(path, table, design=SMALL, **options):
    with opened(path, table, design) as folder:
        return run_study(table, design, folder, **options)


@pytest.mark.parametrize("model", ["scarf", "blend", "paper"])
def test_the_study_measures_the_model_that_training_would_publish(table, model):
    preset, family = "paper" if model == "paper" else None, "forest" if model == "scarf" else None
    settings = Settings(trees=20) if preset else Settings(trees=20, forest=UNTUNED, family=family)
    design = Design(settings, regimes=("clean",), ablations="none")
    results = run_unit(table, design, np.zeros(0), Unit(3, "clean", model))[1]["results"]
    (ours,) = (r for r in results if (r["costs"], r["limit"]) == ("own", "0.20"))
    costs = CostSettings(Cost(5.0), Cost(1.0), Cost(0.75))
    asked = replace(settings, costs=costs, seed=3, preset=preset, limits=Limits(max_error=0.2))
    published = train(table, asked).summary.test
    assert 0 < published.coverage < 1
    assert ours["cost"] == pytest.approx(published.cost)
    assert ours["coverage"] == pytest.approx(published.coverage)


def test_an_interrupted_study_resumes_in_parallel_to_the_serial_result(tmp_path, table):
    def interrupt(step, done, total):
        if done == 2:
            raise KeyboardInterrupt

    whole, seen = run(tmp_path / "whole", table), []
    with pytest.raises(KeyboardInterrupt), warnings.catch_warnings(action="ignore"):
        run(tmp_path / "broken", table, progress=interrupt)
    (tmp_path / "broken/units/1-clean-logistic.json").write_text('{"results": [')
    with parallel_config("loky", n_jobs=2):
        resumed = run(tmp_path / "broken", table, progress=lambda _, done, __: seen.append(done))
    assert seen == [1, 2, 3, 4]
    for ours, theirs in zip(whole, resumed, strict=True):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


def test_a_folder_takes_more_seeds_but_no_other_data_or_settings(tmp_path, table):
    with opened(tmp_path, table, SMALL), pytest.raises(SettingsError, match="Another benchmark"):
        run(tmp_path, table)
    assert set(run(tmp_path, table, replace(SMALL, seeds=(7,))).results["seed"]) == {7}
    with pytest.raises(SettingsError, match="differs in: data"):
        run(tmp_path, replace(table, labels=1 - table.labels))
    with pytest.raises(SettingsError, match="differs in: subsample"):
        run(tmp_path, table, replace(SMALL, subsample=500))
    with pytest.raises(SettingsError, match="holds other files"):
        run(tmp_path / "units", table)


def test_every_model_runs_on_many_classes_with_a_rare_one(tmp_path):
    frame = simulate_loans(700).drop(columns=TARGET)
    frame["grade"] = np.where(frame["credit_score"] > 690, "b", "<c>")
    frame.loc[:11, "grade"] = "a"
    table = table_from_frame(frame, ColumnRules("grade"))
    asked = replace(SMALL, seeds=(1,), models=tuple(MODELS), subsample=150)
    design, notices = replace(asked, regimes=("clean", "label_noise")).suited_to(table)
    study = run(tmp_path, table, design)
    write_study(tmp_path, study, notices, table.schema.classes)
    summary = (tmp_path / "summary.md").read_text()
    assert "Skipped label_noise" in summary
    assert "<c>" not in summary
    assert set(study.results["costs"]) == {"own"}
    assert set(study.results["model"]) == set(MODELS) - {"robust_linear"}
    assert "Skipped robust_linear" in summary
    assert study.results["auc"].min() > 0.75


def test_xgboost_is_skipped_with_a_notice_when_absent(table, monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    design, notices = Design(regimes=("clean",)).suited_to(table)
    assert "xgboost" not in design.models
    assert "scarf-decisions[xgboost]" in notices[0]


def test_too_few_defaults_to_fit_on_are_refused(tmp_path, table):
    with pytest.raises(DataError, match="larger --subsample"):
        run(tmp_path, replace(table, labels=(np.arange(4000) < 8).astype(np.int64)))


def test_seeds_are_counted_or_listed():
    assert parse_seeds("3") == PAPER_SEEDS[:3]
    assert len(set(parse_seeds("100"))) == 100
    assert parse_seeds("4, 2") == (4, 2)
    assert parse_seeds("404,") == (404,)
    for text in ("", "0", "404", "-1", "1.5", "9" * 5000):
        with pytest.raises(SettingsError, match="--seeds"):
            parse_seeds(text)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"models": ("xgbost",)}, "Did you mean 'xgboost'"),
        ({"regimes": ("out_of_time",)}, "no date column"),
        ({"seeds": (1, 1)}, "none twice"),
        ({"subsample": 5}, "number of rows"),
    ],
)
def test_a_design_that_cannot_run_is_refused(table, changes, message):
    with pytest.raises(SettingsError, match=message):
        Design(**changes).suited_to(table)
