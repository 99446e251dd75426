"""A rule that meets a value which nobody foresaw refers the application."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from app.cli.summary import summarise
from training.estimator import ScarfClassifier
from training.simulation import TARGET, simulate_loans

SAFE = {
    "amount": 8000,
    "annual_income": 70_000,
    "credit_score": 780,
    "card_utilisation": 0.2,
    "late_payments": 0,
    "years_employed": 9,
    "purpose": "car",
    "housing": "mortgage",
    "age": 40,
    "watchlist": "clear",
    "region": "north",
    "bureau_code": 1,
    "district": "D7",
    "arrears": 0,
    "rent": 500,
}
RULES = {
    "WATCH": "watchlist == 'match'",
    "REGION": "region in ['islands']",
    "BUREAU": "bureau_code == 4",
    "DISTRICT": "district == 'D13'",
    "YOUNG": "age < 18",
    "ARREARS": "arrears >= 60",
    "RENT": "amount / rent > 500",
}
ONLY_FOR_RULES = ("watchlist", "bureau_code", "district", "arrears", "rent")


@cache
def trained(open_columns=("district",)):
    frame, rng = simulate_loans(3000, 0).drop(columns="loan_id"), np.random.default_rng(0)
    frame = frame.assign(
        watchlist=rng.choice(["clear", "pending", "match"], 3000, p=[0.9, 0.07, 0.03]),
        region=rng.choice(["north", "south", "islands"], 3000, p=[0.5, 0.47, 0.03]),
        bureau_code=rng.integers(1, 5, 3000),
        district=[f"D{n}" for n in rng.integers(0, 2000, 3000)],
        arrears=np.where(rng.random(3000) < 0.04, 99, rng.integers(0, 20, 3000)),
        rent=rng.integers(300, 900, 3000),
    )
    return ScarfClassifier(
        config=Path(__file__).with_name("untuned.toml"),
        rules=[{"code": c, "when": w, "action": "decline", "text": "No"} for c, w in RULES.items()],
        drop=ONLY_FOR_RULES,
        open_columns=open_columns,
    ).fit(frame.drop(columns=TARGET), frame[TARGET])


def answer(estimator, **changes):
    return estimator.decide(pd.DataFrame([SAFE | changes])[estimator.feature_names_in_]).iloc[0]


@pytest.mark.parametrize(
    ("changes", "decision", "why"),
    [
        ({}, "approve", ""),
        ({"watchlist": "Pending"}, "approve", ""),
        ({"watchlist": "HIT"}, "refer", "unknown_value"),
        ({"region": "isles"}, "refer", "unknown_value"),
        ({"bureau_code": 7}, "refer", "unknown_value"),
        ({"watchlist": "HIT", "bureau_code": 4}, "decline", "BUREAU"),
        ({"district": "D-new"}, "approve", ""),
        ({"district": "d13"}, "decline", "DISTRICT"),
        ({"watchlist": "mat\u200bch"}, "decline", "WATCH"),
        ({"region": "\ufeffis\u00adlands\u2060"}, "decline", "REGION"),
        ({"age": 999}, "refer", "out_of_range"),
        ({"age": 17}, "decline", "YOUNG"),
        ({"arrears": 99}, "decline", "ARREARS"),
    ],
)
def test_no_value_slips_past_a_rule(changes, decision, why):
    found = answer(trained(), **changes)
    assert found.decision == decision
    assert why in [*found.referral_causes.split("|"), found.rules]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"rent": 0}, "divide by zero"),
        ({"rent": None}, "missing"),
        ({"watchlist": "HIT"}, "does not recognise"),
    ],
)
def test_a_rule_that_cannot_be_checked_gives_the_true_cause(changes, words):
    assert words in answer(trained(), **changes).reasons.split("|")[0]


def test_training_says_how_often_a_new_value_will_refer():
    closed = trained(open_columns=None)
    assert answer(closed, district="D-new").referral_causes == "unknown_value"
    [line] = [own for own in summarise(closed.version_).splitlines() if "value of district" in own]
    # A new applicant's district, one of 2,000, is among 3,000 earlier ones with chance 78%.
    assert 18 < float(line.split("%")[0].split()[-1]) < 27
    assert any("open_columns" in own for own in closed.version_.summary.provenance.warnings)
    assert "value of district" not in summarise(trained().version_)


@pytest.mark.parametrize("classes", [2, 3])
def test_no_value_slips_past_a_formula(classes):
    frame, rng = simulate_loans(3000, 0).drop(columns="loan_id"), np.random.default_rng(0)
    frame = frame.assign(
        watchlist=rng.choice(["clear", "match"], 3000, p=[0.9, 0.1]),
        bureau_code=rng.integers(0, 4, 3000),
    )
    labels = frame[TARGET] + (classes == 3) * frame[TARGET] * rng.integers(0, 2, 3000)
    estimator = ScarfClassifier(
        config=Path(__file__).with_name("untuned.toml"),
        family="forest",
        derived={"listed": "watchlist == 'match'", "worst": "max(bureau_code, 1)"},
        rules=[{"code": "WORST", "when": "worst == 3", "action": "refer", "text": "No"}],
        drop=("watchlist", "bureau_code", "worst"),
        may_be_missing=("listed",) if classes == 2 else None,
    ).fit(frame.drop(columns=TARGET), labels)
    assert answer(estimator).decision != "refer"
    for changes in ({"watchlist": "HIT"}, {"bureau_code": 4}):
        assert "unknown_value" in answer(estimator, **changes).referral_causes
    assert "new value of watchlist" in summarise(estimator.version_)
