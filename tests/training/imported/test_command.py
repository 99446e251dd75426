"""`scarf train --model` and the estimator, from a lender's files to a served version."""

import contextlib
import json
import pickle
import subprocess
import sys

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from model_store import ModelStore
from scarf_core.assessment import assess
from scarf_core.errors import DataError
from scarf_core.scorer import Scorer
from tests.lenders_models import fit, imported, save
from training.data import code_frame
from training.data.models.opening import parse_model
from training.estimator import ScarfClassifier
from training.simulation import TARGET, simulate_loans

BOOK = simulate_loans(6000).astype({"purpose": "category", "housing": "category"})
BOOK["made_on"] = pd.date_range("2020-01-01", periods=6000, freq="4h").date
LABELS, LOANS = BOOK[TARGET], BOOK.drop(columns=[TARGET, "loan_id", "age", "made_on"])
OLD, UNTIL = slice(2196), "2020-12-31"
MODELS = {name: fit(name, LOANS[OLD], LABELS[OLD], trees=20) for name in ("lightgbm", "xgboost")}
MODEL = MODELS["lightgbm"]
SCORES = MODEL.predict_proba(LOANS)[:, 1]


@pytest.fixture
def train(scarf, tmp_path):
    def run(*flags, model=MODEL, book=BOOK, scores=SCORES, status=0):
        book.assign(pd=scores).to_csv(table := tmp_path / "loans.csv", index=False)
        file = save(model, tmp_path) if hasattr(model, "fit") else model
        named = "--target", TARGET, "--model", file, "--model-score", "pd"
        store = "--store", tmp_path / "own"
        return scarf("train", table, *named, *store, "--json", *flags, status=status)

    return run


def test_a_model_is_certified_on_later_loans_and_explained_in_its_own_features(
    train, scarf, tmp_path
):
    found = train("--fitted-until", UNTIL, "--max-bad-rate", 0.08)
    assert (found["family"], found["certificate"]["status"]) == ("imported", "certified")
    assert found["champion"]
    assert found["ladder"]
    parts = found["provenance"]["parts"]
    assert sum(parts.values()) == 6000 - 2196 == 2 * parts["certification"]

    version = ModelStore(tmp_path / "own").load()
    rows = code_frame(LOANS, version.model.schema)
    assert np.abs(assess(version.model, rows).raw[:, 1] - SCORES).max() < 1e-9
    answers = Scorer(version.model).answer(rows)
    firsts = {a["reasons"][0].feature for a in answers if a["decision"] == "decline"}
    assert {"credit_score", "late_payments"} <= firsts <= set(LOANS)
    assert [Scorer(version.model).answer(row[None])[0] for row in rows[:3]] == answers[:3]

    scarf("report", "--store", tmp_path / "own", "--out", page := tmp_path / "report.html")
    assert "a LightGBM model of 20 trees" in page.read_text()
    serving = (
        "import sys; from model_store import ModelStore; from scarf_core.scorer import Scorer; "
        "Scorer(ModelStore(sys.argv[1]).load().model); "
        "sys.exit(bool({'lightgbm', 'xgboost', 'sklearn', 'training'} & sys.modules.keys()))"
    )
    subprocess.run([sys.executable, "-c", serving, tmp_path / "own"], check=True)


def test_without_the_date_of_fitting_it_is_doubted_and_held_back(train):
    found = train("--max-bad-rate", 0.08)
    assert (found["certificate"]["status"], found["champion"]) == ("doubted", False)
    assert "fitted_rows" in [doubt["kind"] for doubt in found["certificate"]["doubts"]]


def test_it_reads_derived_fields_beside_rules(train, tmp_path):
    loans = LOANS.assign(burden=LOANS.amount / LOANS.annual_income)
    model = fit("xgboost", loans[OLD], LABELS[OLD])
    (config := tmp_path / "own.toml").write_text(
        '[derived]\nburden = "amount / annual_income"\n[[rules]]\ncode = "young"\n'
        'when = "age < 23"\naction = "decline"\ntext = "Too young"\n'
    )
    book = BOOK.assign(region=np.where(loans.burden > 0.2, "north", "south"))
    flags = "--config", config, "--protected", "region"
    found = train(*flags, model=model, book=book, scores=model.predict_proba(loans)[:, 1])
    proxies = ModelStore(tmp_path / "own").load("v1").validation["proxies"]
    assert {one["column"]: one for one in proxies}["region"]["carriers"][0]["feature"] == "burden"
    assert "burden" in [feature["name"] for feature in found["features"]]
    assert found["rule_inputs"] == ["age"]


def test_a_model_of_repayment_is_turned_round(train):
    model = fit("lightgbm", LOANS[OLD], 1 - LABELS[OLD], trees=20)
    assert train(model=model, scores=model.predict_proba(LOANS)[:, 1])["test"]["auc"] > 0.75


@pytest.mark.parametrize(
    "scores",
    [
        SCORES.round(3),
        [float(f"{score:.4g}") for score in SCORES],
        1 - SCORES,
        (100 * SCORES).round(2),
        (500 - 29 * logit(SCORES)).round(),
    ],
)
def test_scores_may_be_rounded_or_scaled_as_lenders_keep_them(scores, tmp_path):
    assert (
        imported(MODEL, LOANS, LABELS, tmp_path, scores).imported.evidence["checked_rows"] == 6000
    )


@pytest.mark.parametrize(
    ("scores", "cause"),
    [
        (MODELS["xgboost"].predict_proba(LOANS)[:, 1], "does not give the scores"),
        (SCORES + 1e-5 * (np.arange(6000) == 7), "for 1 of 6,000 loans: line 9"),
        (SCORES.round(), "rounded too much"),
        (np.where(np.arange(6000) < 5, SCORES, np.nan), "Only 5 of 6,000"),
    ],
)
def test_a_model_that_does_not_give_the_lenders_scores_is_refused(train, scores, cause):
    assert cause in train(scores=scores, status=1)


def test_a_trait_inside_the_model_must_be_allowed_by_name(train):
    loans = LOANS.assign(age=BOOK.age)
    model = fit("lightgbm", loans[OLD], LABELS[OLD])
    given = {"model": model, "scores": model.predict_proba(loans)[:, 1]}
    assert "reads 'age', which is protected" in train(**given, status=1)
    assert train("--allow-trait", "age", **given)["allowed_traits"] == ["age"]


def test_a_direction_is_taken_only_if_the_model_keeps_it(train):
    flag = "--safer-when-higher", "credit_score"
    assert "cannot be shown to keep" in train(*flag, status=1)
    model = fit("lightgbm", LOANS[OLD], LABELS[OLD], monotone_constraints=[0, 0, -1, *[0] * 5])
    found = train(*flag, model=model, scores=model.predict_proba(LOANS)[:, 1])
    assert {f["name"] for f in found["features"] if f["direction"]} == {"credit_score"}


def other_kinds():
    numbers, labels = LOANS.select_dtypes("number")[:500], LABELS[:500]
    quiet = {"n_estimators": 2, "verbosity": -1}
    yield lightgbm.LGBMRegressor(**quiet).fit(numbers, labels), "a regression model"
    yield lightgbm.LGBMRanker(**quiet).fit(numbers, labels, group=[500]), "a ranking model"
    yield fit("lightgbm", numbers, labels, trees=2, linear_tree=True), "linear trees"
    yield fit("lightgbm", numbers, np.arange(500) % 3, trees=2), "several classes"
    yield xgboost.XGBRegressor(n_estimators=2).fit(numbers, labels), "a regression model"
    yield xgboost.XGBRanker(n_estimators=2).fit(numbers, labels, qid=[0] * 500), "a ranking model"
    yield fit("xgboost", numbers, labels, trees=2, booster="gblinear"), "has no trees"


def test_other_kinds_of_model_are_refused(train):
    for model, cause in other_kinds():
        assert cause in train(model=model, status=1)


def test_files_that_cannot_be_used_are_refused(train, tmp_path):
    file = tmp_path / "model.bin"
    for content, cause in (
        (pickle.dumps(MODEL), "a pickle"),
        (pickle.dumps(MODEL, 0), "a pickle"),
        (MODEL.booster_.model_to_string()[:3000].encode(), "damaged or cut short"),
        (json.dumps(MODEL.booster_.dump_model()).encode(), "no model that XGBoost saved"),
        (bytes(MODELS["xgboost"].get_booster().save_raw("ubj")), "binary formats"),
    ):
        file.write_bytes(content)
        assert cause in train(model=file, status=1)
    with file.open("wb") as huge:
        huge.truncate(2**31)
    assert "over 128 MiB" in train(model=file, status=1)


def test_a_table_or_flags_that_do_not_suit_the_model_are_refused(train):
    renamed = BOOK.rename(columns={"credit_score": "credit_scor"})
    assert "lacks 'credit_score', which the model reads. Did" in train(book=renamed, status=1)
    assert "cannot be dropped" in train("--drop", "credit_score", status=1)
    assert "no family" in train("--family", "forest", status=1)
    assert "0 of 6,000 loans" in train("--fitted-until", "2030-01-01", status=1)
    undated = BOOK.drop(columns="made_on")
    assert "needs the date" in train("--fitted-until", UNTIL, book=undated, status=1)


SAVED = [
    MODEL.booster_.model_to_string().encode(),
    bytes(MODELS["xgboost"].get_booster().save_raw("json")),
]


@given(st.sampled_from(SAVED), st.integers(0, 3000), st.sampled_from([*b"0 9-,e["]))
def test_a_damaged_file_is_refused_or_holds_sound_trees(content, place, byte):
    with contextlib.suppress(DataError):
        file = parse_model(content[:place] + bytes([byte]) + content[place + 1 :], "model")
        for tree in file._ensemble.trees if file else ():
            assert all(at + 1 < n.right < len(tree) for at, n in enumerate(tree) if n.feature >= 0)


@pytest.mark.parametrize("model", [MODEL, MODEL.booster_, FrozenEstimator(MODELS["xgboost"])])
def test_the_estimator_takes_a_fitted_model(model):
    book = BOOK.drop(columns=TARGET).astype({"purpose": str})
    estimator = ScarfClassifier(model=model, fitted_until=UNTIL)
    estimator = clone(estimator) if isinstance(model, FrozenEstimator) else estimator
    served = estimator.fit(book, LABELS).version_.model
    theirs = SCORES if model in (MODEL, MODEL.booster_) else model.predict_proba(LOANS)[:, 1]
    assert np.abs(assess(served, code_frame(book, served.schema)).raw[:, 1] - theirs).max() < 1e-6
    assert set(estimator.decide(book).decision) == {"approve", "decline", "refer"}
    with pytest.raises(ValueError, match="no fitted LightGBM or XGBoost model"):
        ScarfClassifier(model=clone(MODEL)).fit(book, LABELS)


def test_no_recalibration_certifies_it_on_loans_that_may_have_fitted_it(train, scarf, tmp_path):
    def recalibrate(book, version, status=0):
        book.to_csv(file := tmp_path / "again.csv", index=False)
        flags = "--store", tmp_path / "own", "--sample", "all_applicants", "--version", version
        return scarf("recalibrate", file, *flags, "--json", status=status)

    def doubts(found):
        return [doubt["kind"] for doubt in found["certificate"]["doubts"]]

    later = {"book": BOOK[2196:4000], "scores": SCORES[2196:4000]}
    train("--fitted-until", UNTIL, **later)
    train(**later)
    assert "may have been fitted" in recalibrate(BOOK[OLD], "v1", status=1)
    mixed = recalibrate(pd.concat([BOOK[OLD], BOOK[4000:]]), "v1")
    assert (mixed["rows"]["fitted"], "fitted_rows" in doubts(mixed)) == (2196, False)
    assert "fitted_rows" in doubts(recalibrate(BOOK[OLD].drop(columns="made_on"), "v1"))
    assert "fitted_rows" in doubts(recalibrate(BOOK[OLD], "v2"))


def test_whatif_and_a_backtest_keep_the_model(train, scarf, tmp_path):
    train("--fitted-until", UNTIL)
    command = scarf("whatif", "--store", tmp_path / "own", "--json")["command"]
    assert (flags := f"--model-score pd --fitted-until {UNTIL}") in command
    model, out = ("--model", tmp_path / "model.txt"), ("--out", tmp_path / "backtest")
    more = "--target", TARGET, "--max-bad-rate", 0.1, "--horizon-days", 0, "--periods", 1, "--json"
    assert scarf("backtest", tmp_path / "loans.csv", *model, *flags.split(), *out, *more)["periods"]


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_the_estimator_takes_a_model_of_an_array_with_derived_columns():
    read = LOANS[["late_payments", "credit_score"]].assign(rents=(LOANS.housing == "rent") * 1)
    model = fit("lightgbm", read[OLD].to_numpy(), LABELS[OLD])
    given = {"features": tuple(read), "derived": {"rents": "housing == 'rent'"}}
    estimator = ScarfClassifier(model=model, fitted_until=UNTIL, **given)
    served = estimator.fit(BOOK.drop(columns=TARGET), LABELS).version_.model
    ours = assess(served, code_frame(BOOK, served.schema)).raw[:, 1]
    assert np.abs(ours - model.predict_proba(read.to_numpy())[:, 1]).max() < 1e-9
