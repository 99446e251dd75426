"""A lender's damaged model or notice template is used or refused, and is never a fault."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

from scarf_core.errors import ScarfError, SettingsError
from scarf_pages.notice import DEFAULT_TEMPLATE, check_template
from tests.fuzz.damage import damaged_bytes, damaged_json
from tests.fuzz.effort import fuzzing, randoms
from tests.lenders_models import awkward_loans, fit, imported, our_scores, save
from tests.offered_book import GRADES
from training.data import ColumnRules, load_table

SCORECARDPY = Path(__file__).parents[1] / "fixtures" / "scorecardpy"


def try_damage(path, loans, score, damage):
    """`path` is the model's, beside its table. One that is let in must score every loan."""
    intact = path.read_bytes()
    rules = ColumnRules("bad", bad="1", model=path, model_score=score, protect_traits=False)

    def scores():
        return our_scores(load_table(path.with_name("loans.csv"), rules), loans)

    scores()

    @fuzzing(0.6)
    @given(randoms)
    def check(rng):
        path.write_bytes(damage(rng, intact))
        with suppress(ScarfError):
            assert np.isfinite(scores()).all()

    check()


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_damaged_trees(tmp_path, library):
    loans, labels = awkward_loans(400)
    loans = loans[["balance", "net income", "arrears", "branch"]]
    imported(model := fit(library, loans, labels, trees=3), loans, labels, tmp_path)

    def damage(rng, content):
        if library == "xgboost":
            return damaged_json(rng, json.loads(content))
        trees, end, rest = content.partition(b"end of trees")
        return damaged_bytes(rng, trees) + end + rest

    try_damage(save(model, tmp_path), loans, "pd", damage)


def test_damaged_points_tables(tmp_path):
    for name in ("card.csv", "loans.csv"):
        (tmp_path / name).write_bytes((SCORECARDPY / name).read_bytes())
    try_damage(tmp_path / "card.csv", pd.read_csv(tmp_path / "loans.csv"), "total", damaged_bytes)


def test_damaged_notice_templates():
    body = DEFAULT_TEMPLATE.partition("<body")[2].encode()
    check_template(body.decode(), GRADES)

    @fuzzing(2)
    @given(randoms)
    def check(rng):
        with suppress(SettingsError):
            check_template(damaged_bytes(rng, body).decode(errors="replace"), GRADES)

    check()
