from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from scarf_core.errors import SettingsError
from scarf_core.families import FAMILIES, IMPORTED
from scarf_core.families.blend import FLOOR
from scarf_core.model import ReasonGroup
from scarf_core.reasons.wording import readable
from scarf_core.schema import GOOD
from scarf_core.scorer import Scorer
from tests.models import UNTUNED, loan_table, small_version
from training.data import ColumnRules, code_frame, table_from_frame
from training.pipeline import train
from training.settings import Settings

CAUSES = ["debt", "arrears", "savings", "region", "enquiries"]
ROWS = loan_table(1000, seed=5).rows


def planted_loans(rows, seed):
    """A quarter of applicants have one thing wrong with them, amid noise and a decoy."""
    rng = np.random.default_rng(seed)
    cause = np.where(rng.random(rows) < 0.25, rng.choice(CAUSES, rows), "")
    frame = pd.DataFrame(rng.normal(size=(rows, 5)), columns=[f"noise_{n}" for n in range(5)])
    frame["debt"] = rng.normal(size=rows) + 4 * (cause == "debt")
    frame["arrears"] = rng.poisson(0.2, rows) + 4 * (cause == "arrears")
    frame["savings"] = rng.lognormal(9 - 4 * (cause == "savings"), 0.8).round(2)
    frame["region"] = np.where(cause == "region", "east", rng.choice(["north", "west"], rows))
    frame["enquiries"] = rng.poisson(2 + 10 * (cause == "enquiries"))
    frame["decoy"] = frame["debt"] + 2 * rng.normal(size=rows)
    risk = expit(-3.5 + 4 * (cause != "") + 0.2 * frame["noise_0"])
    return frame.assign(bad=(rng.random(rows) < risk).astype(int)), cause


def test_the_first_reason_is_the_planted_cause(record_property):
    table = table_from_frame(planted_loans(8000, 0)[0], ColumnRules("bad"))
    model = train(table, Settings(trees=60, forest=UNTUNED)).model
    frame, causes = planted_loans(4000, 1)
    answers = Scorer(model).answer(code_frame(frame, model.schema))
    hits = [
        answer["reasons"][0].feature == cause
        for answer, cause in zip(answers, causes, strict=True)
        # A few others are declined for natural extremes, and have no planted cause to find.
        if answer["decision"] == "decline" and cause
    ]
    record_property("hits", f"{sum(hits)} of {len(hits)}")
    assert len(hits) > 500
    assert np.mean(hits) >= 0.95


@pytest.mark.parametrize("family", [name for name in FAMILIES if name != IMPORTED])
def test_the_columns_parts_sum_to_the_rise_in_log_odds(family):
    model = small_version(family=family).model
    encoded, reference = model.encoder.encode(ROWS)[0], model.reasons.encoded
    parts = model.family.attribution(reference, GOOD)(encoded)
    raw = model.family.predict(np.vstack([encoded, reference])).raw
    odds = np.diff(np.log(raw + FLOOR * (family == "forest")))[:, 0]
    assert parts.sum(axis=1) == pytest.approx(odds[:-1] - odds[-1], abs=1e-6)
    assert not parts[encoded == reference].any()


def test_a_wide_table_whose_trees_see_only_mixed_columns_gives_the_planted_cause():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(3000, 80))).add_prefix("x")
    frame["bad"] = (rng.random(3000) < expit(2 * frame.x50 - 2 * frame.x70 - 2)).astype(int)
    forest = replace(UNTUNED, columns="transformed")
    settings = Settings(family="forest", trees=20, forest=forest)
    model = train(table_from_frame(frame, ColumnRules("bad")), settings).model
    rows = rng.normal(scale=0.5, size=(200, 80))
    rows[:100, 50], rows[100:, 70] = 2.5, -2.5
    firsts = [answer["reasons"][0].feature for answer in Scorer(model).answer(rows)]
    assert firsts == ["x50"] * 100 + ["x70"] * 100


def test_with_three_classes_a_referral_names_the_feature_that_is_in_doubt():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(2000, 4))).add_prefix("x")
    frame["grade"] = np.array(list("abc"))[
        np.digitize(frame.x2 + rng.normal(0, 0.3, 2000), [-1, 1])
    ]
    table = table_from_frame(frame, ColumnRules("grade"))
    model = train(table, Settings(trees=20, forest=UNTUNED)).model
    answers = Scorer(model).answer(table.rows)
    features = [
        a["reasons"][0].feature for a in answers if a["referral_causes"] == ("review_is_cheapest",)
    ]
    assert len(features) > 50
    assert features.count("x2") > 0.8 * len(features)


@pytest.mark.parametrize("halted", [False, True])
def test_every_decline_and_referral_has_one_to_four_reasons_and_no_approval_has_any(
    version, halted
):
    for answer in Scorer(version.model).answer(ROWS, halted):
        codes = [reason.code for reason in answer["reasons"]]
        assert len(codes) == len(set(codes)) <= 4
        assert bool(codes) == (answer["decision"] != "approve")
        assert {r.feature for r in answer["reasons"]} <= {*version.model.schema.positions, None}


def test_a_group_gives_one_reason_with_the_lenders_code_and_text():
    group = ReasonGroup("R7", ("Late_Payments", "credit_score"), "Poor credit {history}")
    answers = Scorer(small_version(reasons=(group,)).model).answer(ROWS)
    reasons = [r for a in answers if a["decision"] == "decline" for r in a["reasons"]]
    grouped = {(r.code, r.text) for r in reasons if r.feature in ("late_payments", "credit_score")}
    assert grouped == {("R7", "Poor credit {history}")}


def test_a_group_of_an_unknown_or_protected_column_is_refused():
    for name, cause in (("age", "is protected"), ("wage", "is not a feature")):
        with pytest.raises(SettingsError, match=f"'{name}', which {cause}"):
            small_version(reasons=(ReasonGroup("R1", (name,)),))


@pytest.mark.parametrize("name", ["MonthlyIncome", "monthly_income", "MONTHLY INCOME"])
def test_default_texts_spell_names_as_words(name):
    assert readable(name) == "Monthly income"


def test_under_the_stop_switch_nothing_is_held_against_an_approvable_applicant(version):
    scorer = Scorer(version.model)
    for usual, halted in zip(scorer.answer(ROWS), scorer.answer(ROWS, True), strict=True):
        assert halted["reasons"][0].code == "halted"
        assert halted["reasons"][1:] == usual["reasons"][:3]


def test_a_group_does_not_blame_a_value_for_what_a_gap_did():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"late": rng.poisson(1, 3000), "score": rng.normal(size=3000)})
    frame.loc[::5, "score"] = np.nan
    frame["bad"] = (rng.random(3000) < np.where(frame["score"].isna(), 0.7, 0.03)).astype(int)
    group = ReasonGroup("R1", ("late", "score"), "Poor record")
    settings = Settings(trees=20, forest=UNTUNED, reasons=(group,))
    model = train(table_from_frame(frame, ColumnRules("bad")), settings).model
    (answer,) = Scorer(model).answer(np.array([[0, np.nan]]))
    assert [(r.code, r.text) for r in answer["reasons"]] == [("R1", "Score is missing")]
