"""A loan book with a credit policy, and the same policy written out by hand to judge it."""

import json
from functools import cache
from pathlib import Path

import numpy as np

from training.estimator import ScarfClassifier
from training.simulation import TARGET, simulate_loans

RULES = [
    {"code": "LARGE", "when": "amount / annual_income > 0.6", "action": "refer", "text": "Large"},
    {"code": "MIN_AGE", "when": "age < 23", "action": "decline", "text": "Too young"},
    {
        "code": "PLACE",
        "when": "`home state` == 'WY' or purpose in ['Gambling']",
        "action": "decline",
        "text": "Not offered",
    },
]
REQUIRED = ("years_employed",)


def loans(rows, seed):
    frame = simulate_loans(rows, seed)
    states = np.random.default_rng(seed).choice(["WY", "NY", "CA"], rows, p=[0.04, 0.48, 0.48])
    return frame.assign(**{"home state": states})


def as_json(frame):
    return json.loads(frame.drop(columns=TARGET).to_json(orient="records"))


@cache
def ruled_classifier():
    frame = loans(4000, 0)
    return ScarfClassifier(
        config=Path(__file__).parent / "training" / "untuned.toml",
        protected=("age",),
        drop=("home state",),
        rules=RULES,
        required=REQUIRED,
        max_bad_rate=0.1,
    ).fit(frame.drop(columns=TARGET), frame[TARGET])


def by_hand(frame):
    """Who must be declined, and who else must be referred."""
    declined = (frame.age < 23) | (frame["home state"].str.upper() == "WY")
    declined |= frame.purpose.str.lower() == "gambling"
    read = ["amount", "annual_income", "age", "home state", "purpose", *REQUIRED]
    referred = (frame.amount / frame.annual_income > 0.6) | frame[read].isna().any(axis=1)
    return declined.to_numpy(), (referred & ~declined).to_numpy()
