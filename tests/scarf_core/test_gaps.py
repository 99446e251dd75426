from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from model_store import ModelStore
from scarf_core import causes
from scarf_core.certification.limits import Limits
from scarf_core.decision import decide
from scarf_core.errors import SettingsError
from scarf_core.recalibration.refit import recalibrate
from scarf_core.schema import BAD, GOOD
from scarf_core.scorer import Scorer
from tests.models import UNTUNED, small_version
from training.data import ColumnRules, code_frame, table_from_frame
from training.estimator import ScarfClassifier
from training.evaluation.stressors import blanked
from training.families.assembly import calibrate
from training.pipeline import fit, train
from training.settings import BoostedSettings, Settings

ALWAYS_GIVEN = ("score", "tenure", "balance", "trade", "arrears", "hair")
SAFE = {"score": 2.0, "tenure": 0.0, "balance": 0.0, "trade": "office", "arrears": False}
SAFE |= {"hair": "dark", "savings": 0.0, "employer": "e1", "searches": 1}


def book(rows, seed):
    """Risk falls with `score`, peaks within `tenure`, and turns with `trade` along `balance`."""
    rng = np.random.default_rng(seed)
    score, tenure, balance, savings = rng.normal(size=(4, rows)).round(3)
    trade = rng.choice(["office", "shop", "casino"], rows, p=[0.5, 0.42, 0.08])
    arrears = rng.random(rows) < 0.06
    log_odds = -3.5 - 1.5 * score + 3.5 * (abs(tenure - 0.9) < 0.3) + 4 * arrears
    log_odds += 4 * (trade == "casino") + 1.5 * balance * np.where(trade == "shop", -1, 1)
    return pd.DataFrame(
        {
            "score": score,
            "tenure": tenure,
            "balance": balance,
            "trade": trade,
            "arrears": arrears,
            "hair": rng.choice(["dark", "fair"], rows),
            "savings": np.where(rng.random(rows) < 0.1, np.nan, savings),
            "employer": [f"e{number}" for number in rng.zipf(1.8, rows)],
            "searches": rng.poisson(2, rows),
            "bad": (rng.random(rows) < expit(log_odds)).astype(int),
        }
    )


@cache
def table():
    return table_from_frame(book(4000, 0), ColumnRules("bad", special_codes={"tenure": (-99.0,)}))


@cache
def fitted(family):
    quick = {"trees": 40, "forest": UNTUNED, "boosted": BoostedSettings(leaves=8)}
    return fit(table(), Settings(family=family, **quick))


def trained(family="boosted", **settings):
    parts = fitted(family)
    if not settings:
        return parts.calibrated.model
    return calibrate(parts.data, parts.family, Settings(family=family, **settings)).model


def coded(model, frame):
    return code_frame(frame.drop(columns="bad"), model.schema)


def actions(model, rows):
    return decide(model, rows).result.actions


def won(model, name, value=np.nan):
    """The share of the declined who are approved once the feature's value is hidden."""
    rows = coded(model, book(2000, 1))
    declined = rows[actions(model, rows) == BAD]
    declined[:, model.schema.positions[name]] = value
    return np.mean(actions(model, declined) == GOOD)


def answer(model, features):
    return Scorer(model).answer(np.array([model.schema.code_row(features)]))[0]


@pytest.mark.parametrize("family", ["blend", "forest", "boosted", "robust-linear"])
def test_leaving_out_a_field_that_training_always_had_wins_no_approval(family):
    model = trained(family)
    assert model.checks_gaps
    assert max(won(model, name) for name in ALWAYS_GIVEN) <= 0.01
    assert max(won(replace(model, gaps=None), name) for name in ALWAYS_GIVEN) > 0.03


@pytest.mark.parametrize("name", ["tenure", "balance", "trade", "arrears"])
def test_the_riskiest_value_is_found_whatever_the_shape_of_the_risk(name):
    model = trained()
    assert won(replace(model, gaps=None), name) > 0.03
    assert won(model, name) == 0


def test_several_gaps_at_once_win_no_approval():
    model = trained()
    rows = coded(model, book(4000, 1))
    declined = rows[actions(model, rows) == BAD]
    given = [model.schema.positions[name] for name in ALWAYS_GIVEN]
    declined[:, given] = blanked(declined[:, given], 0.4, np.random.default_rng(0))
    assert np.mean(actions(replace(model, gaps=None), declined) == GOOD) > 0.1
    assert np.mean(actions(model, declined) == GOOD) <= 0.002


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, "Trade is missing"),
        (" ", "Trade is missing"),
        ("circus", "Trade has a value not seen in past applications"),
    ],
)
def test_the_referral_names_the_hidden_field(value, text):
    model, middling = trained(), SAFE | {"score": 0.0}
    assert answer(model, middling)["decision"] == "approve"
    found = answer(model, middling | {"trade": value, "hair": None})
    assert (found["decision"], found["referral_causes"]) == ("refer", ("unfamiliar_gaps",))
    assert (found["reasons"][0].feature, found["reasons"][0].text) == ("trade", text)


@pytest.mark.parametrize("value", [None, "green"])
def test_a_gap_that_could_hide_no_harm_is_approved(value):
    assert answer(trained(), SAFE | {"hair": value})["decision"] == "approve"


def test_a_special_code_that_training_never_saw_is_a_gap():
    model = trained()
    assert won(replace(model, gaps=None), "tenure", -99.0) > 0.03
    assert won(model, "tenure", -99.0) == 0


def test_familiar_gaps_and_new_values_of_an_open_category_are_scored_once():
    model = trained()
    rows = coded(model, book(500, 1).assign(savings=np.nan, employer="a new firm"))
    found = decide(model, rows)
    assert found.assessment.gaps is None
    assert found.assessment.worst is None


def test_may_be_missing_frees_only_the_features_that_it_names():
    model, unchecked = trained(may_be_missing=("t*", "Score")), replace(trained(), gaps=None)
    assert won(model, "tenure") == won(unchecked, "tenure") > 0
    assert won(model, "trade", -1.0) == won(unchecked, "trade", -1.0) > 0
    assert answer(model, SAFE | {"score": None})["decision"] == "approve"
    assert won(model, "arrears") == 0


def test_the_estimator_can_free_every_feature():
    frame = book(600, 0)
    estimator = ScarfClassifier(family="robust-linear", may_be_missing=("*",))
    estimator.fit(frame[["score", "tenure", "searches"]], frame["bad"])
    assert estimator.version_.model.checks_gaps
    found = estimator.decide(frame[["tenure", "searches"]].assign(score=np.nan))
    assert not found["referral_causes"].str.contains("unfamiliar_gaps").any()


@pytest.mark.parametrize(
    ("name", "advice"), [("scor", "'score'"), ("x*", "fits no feature"), ("bad", "fits no feature")]
)
def test_a_name_that_fits_no_feature_is_refused(name, advice):
    with pytest.raises(SettingsError, match=f"may_be_missing.*{advice}"):
        train(table(), Settings(may_be_missing=(name,)))


def test_a_row_with_gaps_is_answered_alike_alone_and_in_a_batch():
    model = trained("blend")
    rows = blanked(coded(model, book(400, 2)), 0.15, np.random.default_rng(0))
    scorer = Scorer(model)
    together = scorer.answer(rows)
    assert together == [scorer.answer(row[None])[0] for row in rows]
    assert sum("unfamiliar_gaps" in found["referral_causes"] for found in together) > 20


def test_a_gap_is_no_way_round_the_robustness_budget():
    model = trained("robust-linear", robust_budget=0.5)
    rows, at = coded(model, book(2000, 1)), model.schema.positions["tenure"]
    rows[:, at] = model.gaps.adverse[at]
    fragile = decide(model, rows).result.causes == causes.NOT_ROBUST
    rows[:, at] = np.nan
    assert (actions(replace(model, gaps=None), rows)[fragile] == GOOD).any()
    hidden = decide(model, rows).result
    assert (hidden.actions[fragile] != GOOD).all()
    assert {causes.NOT_ROBUST, causes.UNFAMILIAR_GAPS} <= set(hidden.causes.tolist())


def test_the_check_survives_the_store_and_recalibration(tmp_path):
    store, version = ModelStore(tmp_path), train(table(), Settings(family="robust-linear"))
    parent = store.load(store.publish(version, by="test").name)
    later = book(6000, 3)
    child = recalibrate(
        parent.model,
        parent.fitted_rows,
        coded(parent.model, later),
        later["bad"].to_numpy(),
        "approved_only",
        parent.model.layer.costs,
        Limits(),
    ).model
    assert child.vetoes
    assert won(replace(child, gaps=None), "arrears") > 0.03
    assert won(parent.model, "arrears") == won(child, "arrears") == 0


def test_the_paper_preset_has_no_check():
    assert not small_version(preset="paper").model.checks_gaps
