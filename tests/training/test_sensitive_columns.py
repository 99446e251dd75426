"""Columns that reveal a protected trait: what reviewers may not see, and what a report raises."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from tests.ruled_book import loans
from training.estimator import ScarfClassifier
from training.report.page import render
from training.simulation import TARGET

DROPPED = {"date_of_birth", "verified_dob", "Geschlecht", "code_7"}
RULES = {
    "YOUNG": "age < 21",
    "SHORT_RECORD": "started < 10",
    "TITLE": "code_7 in ['Mrs', 'Miss']",
    "LARGE": "amount > 40000 and account_age < 3",
}


@cache
def trained():
    frame, rng = loans(1200, 3), np.random.default_rng(3)
    frame = frame.assign(
        date_of_birth=[f"{2025 - age:.0f}-04-05" for age in frame.age],
        verified_dob="1970-01-01",
        Geschlecht=rng.choice(["a", "b"], len(frame)),
        code_7=rng.choice(["Mr", "Mrs", "Miss"], len(frame)),
        marital_status=rng.choice(["married", "single"], len(frame)),
        account_age=rng.integers(0, 12, len(frame)),
        first_year=rng.integers(1950, 2000, len(frame)),
    )
    return (
        ScarfClassifier(
            family="robust-linear",
            protected=("age", "senior"),
            drop=(*sorted(DROPPED), "first_year", "home state"),
            allow_traits=("marital_status",),
            derived={"started": "age - years_employed", "senior": "first_year < 1963"},
            rules=[
                {"code": code, "when": when, "action": "refer", "text": "Look"}
                for code, when in RULES.items()
            ],
            required=("Geschlecht",),
        )
        .fit(frame.drop(columns=TARGET), frame[TARGET])
        .version_
    )


def test_traits_and_what_they_are_made_from_are_withheld_and_nothing_else():
    assert trained().outline.withheld == {*DROPPED, "age", "started", "senior", "first_year"}


@pytest.mark.parametrize("role", ["ignored", "date", "feature"])
def test_a_trait_that_an_earlier_release_did_not_protect_is_withheld(version, role):
    schema = version.model.schema
    if role == "feature":
        renamed = replace(schema.features[0], name="fecha_nacimiento")
        schema = replace(schema, features=(renamed, *schema.features[1:]))
    else:
        date = "fecha_nacimiento" if role == "date" else None
        schema = replace(schema, ignored=(*schema.ignored, "fecha_nacimiento"), date=date)
    assert replace(version.outline, schema=schema).withheld == {"age", "fecha_nacimiento"}


def test_each_rule_that_reads_a_trait_is_raised_before_signing():
    raised = render(trained()).split("Look at these before signing")[1].split("</ul>")[0]
    for said in ("YOUNG reads", "SHORT_RECORD reads", "TITLE reads", "requires &#39;Geschlecht"):
        assert said in raised
    assert "LARGE" not in raised
