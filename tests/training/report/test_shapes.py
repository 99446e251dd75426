from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from app.cli.summary import summarise
from scarf_core.decision import decide
from tests.models import UNTUNED
from training.data import ColumnRules, table_from_frame
from training.evaluation.shapes import reversals
from training.pipeline import train
from training.report.findings import findings
from training.report.page import render
from training.settings import Settings

ROWS, NO_RECORD = 8000, -9
FOREST = Settings(family="forest", trees=30, forest=UNTUNED)


@cache
def table():
    rng = np.random.default_rng(0)
    score, tenure = rng.normal(size=(2, ROWS)).round(3)
    late, purpose = rng.integers(0, 2, ROWS), rng.choice(["car", "boat"], ROWS)
    bankrupt = (rng.random(ROWS) < 0.012).astype(int)
    log_odds = -3 - score + 0.8 * tenure**2 + 0.3 * late + (purpose == "boat") + 2 * bankrupt
    columns = {"score": score, "tenure": tenure, "late": late, "bankrupt": bankrupt}
    frame = pd.DataFrame(columns).assign(purpose=purpose, bad=rng.random(ROWS) < expit(log_odds))
    frame.loc[:799, "score"] = NO_RECORD
    return table_from_frame(frame, ColumnRules("bad", special_codes={"score": (NO_RECORD,)}))


@cache
def trained(**changes):
    return train(table(), replace(FOREST, **changes))


def by_feature(found):
    return {own["feature"]: own for own in found}


def test_the_shapes_are_those_that_made_the_table():
    shapes = by_feature(trained().validation["shapes"])
    score, tenure, purpose = (shapes[name] for name in ("score", "tenure", "purpose"))
    assert score["values"][::4] == pytest.approx([-2.05, 0, 2.05], abs=0.15)
    assert score["risks"][0] > 1.5 * score["risks"][4] > 2.25 * score["risks"][-1]
    assert min(tenure["risks"][0], tenure["risks"][-1]) > 2 * tenure["risks"][4]
    assert purpose["values"][np.argmax(purpose["risks"])] == "boat"
    assert shapes["bankrupt"]["values"] == [0, 1]


def test_the_count_of_worse_decisions_is_that_of_deciding_both_values():
    model, rows = trained().model, table().rows[1000:2500]
    at, decided = model.schema.positions["late"], []
    for value in (0, 1):
        changed = rows.copy()
        changed[:, at] = value
        decided.append(decide(model, changed).result.proposed)
    worse = {(2, 0), (1, 0), (1, 2)}  # approve is 0, decline 1 and refer 2
    expected = sum(pair in worse for pair in zip(*decided, strict=True))
    (found,) = reversals(model, rows, rows, np.array([at]))
    assert (found["better"], found["worse"]["rows"]) == ("lower", len(rows))
    assert found["worse"]["events"] == expected > 0


def test_a_shape_that_turns_is_raised_on_the_first_screen_and_codes_are_not_moved():
    found = by_feature(trained().validation["reversals"])
    assert found.keys() == {"score", "tenure", "late", "bankrupt"}
    assert found["score"]["better"] == "higher"
    assert found["score"]["worse"]["rows"] < 0.95 * found["tenure"]["worse"]["rows"]
    (text,) = (own.text for own in findings(trained()) if own.section == "shapes")
    assert "tenure" in text
    assert text in render(trained())


def test_a_linear_model_never_treats_a_better_value_worse():
    version = trained(family="robust-linear")
    found = version.validation["reversals"]
    assert [(own["riskier"], own["worse"]["events"]) for own in found] == [(0, 0)] * 4
    assert not [own for own in findings(version) if own.section == "shapes"]


def test_a_true_direction_costs_little_and_a_false_one_is_raised():
    true, false = (trained(safer_when_higher=(name,)) for name in ("score", "tenure"))
    for version, name, is_costly in ((true, "score", False), (false, "tenure", True)):
        found = version.validation
        assert name not in by_feature(found["reversals"])
        assert (np.diff(by_feature(found["shapes"])[name]["risks"]) <= 0).all()
        assert any("may be wrong" in own.text for own in findings(version)) == is_costly
        for text in (summarise(version), render(version)):
            assert "Safer when higher: " in text
            assert "{auc:.3f} with them and {auc_without:.3f}".format(**found["directions"]) in text
    assert "directions" not in summarise(trained())
