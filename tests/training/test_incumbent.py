"""The old score or decision: how it is read, and how a model is compared with it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from app.cli.summary import summarise
from model_store import ModelStore
from scarf_core.decision import decide
from scarf_core.errors import ScarfError
from scarf_core.rules.rulebook import Rule
from tests.models import UNTUNED
from training.config import load_config
from training.data import ColumnRules, table_from_frame
from training.data.inference.incumbent import oriented
from training.estimator import ScarfClassifier
from training.evaluation.incumbent import against_incumbent
from training.inspection.config_file import config_text
from training.inspection.survey import survey
from training.pipeline import train
from training.report.findings import findings
from training.report.page import render
from training.settings import Settings
from training.simulation import TARGET, simulate_loans

LOANS = simulate_loans(2000, 7)
SCORE, BAD = LOANS.credit_score.to_numpy(), LOANS[TARGET].to_numpy() == 1
PASSED = SCORE >= 670
GRADES = np.digitize(-SCORE, [-740, -700, -660, -620])


def table_with(cells, name="old", **rules):
    rules = ColumnRules(TARGET, protected=("age",), incumbent=name, **rules)
    table = table_from_frame(LOANS.assign(**{name: cells}), rules)
    return replace(table, incumbent=oriented(table.incumbent, table.labels, np.arange(len(LOANS))))


def compared(version, table):
    return against_incumbent(table, decide(version.model, table.rows), seed=0)


@pytest.mark.parametrize(
    ("name", "yes", "no"),
    [
        ("old", "Accepted", "DECLINE"),
        ("old", "auto-approved", "Referred"),
        ("old", "manual approval", "rejected"),
        ("approved", "Y", "N"),
        ("was_declined", False, True),
        ("not_approved", 0, 1),
        ("old", 1, 0),
        ("old", "no", "yes"),
    ],
)
def test_a_decision_is_read_in_any_of_its_spellings(name, yes, no):
    old = table_with(np.where(PASSED, yes, no), name).incumbent
    assert old.kind == "decision"
    assert ((old.risks == 0) == PASSED).all()


@pytest.mark.parametrize(
    ("cells", "rules", "cause"),
    [
        (np.where(PASSED, "A", "D"), {}, "no score, grade or known decision"),
        (np.where(PASSED, "approved", "not approved"), {}, "known decision: rows"),
        (GRADES.clip(0, 2), {}, "scores or codes"),
        (np.ones(len(LOANS), int), {}, "which means approved"),
        (np.arange(len(LOANS)) % 2, {}, "which means approved"),
        ((PASSED | BAD) * 1, {}, "which means approved"),  # the declined never got a loan
        (np.nan, {}, "is empty"),
        (SCORE, {"amount": "old"}, "cannot also be"),
    ],
)
def test_what_is_ambiguous_is_refused(cells, rules, cause):
    with pytest.raises(ScarfError, match=cause):
        table_with(cells, **rules)


def test_a_score_may_run_either_way_and_its_gaps_are_counted(version):
    gaps = np.where(np.arange(len(SCORE)) < 50, np.nan, SCORE)
    safer, riskier = (compared(version, table_with(own)) for own in (gaps, 1 - gaps / 1000))
    assert (safer["higher_is"], riskier["higher_is"]) == ("safer", "riskier")
    assert (safer["rows"], safer["missing"]) == (1950, 50)
    assert safer["statements"] == riskier["statements"]
    assert safer["same_approval_rate"]["difference"]["high"] < 0
    assert safer["same_bad_rate"]["difference"]["low"] > 0


def test_tied_grades_are_approved_in_part_whatever_the_order_of_rows(version):
    table = table_with(np.array(list("ABCDE"))[GRADES])
    approved = decide(version.model, table.rows).result.actions == 0
    wanted, defaults = approved.sum(), 0.0
    for grade in range(5):
        taken = min(wanted, np.sum(grade == GRADES))
        wanted, defaults = wanted - taken, defaults + taken * BAD[grade == GRADES].mean()
    for order in (np.argsort(BAD), np.argsort(~BAD)):
        found = compared(version, table.take(order))
        swaps, level = found["same_approval_rate"], found["same_bad_rate"]
        assert swaps["approved_by_a"]["bad_rate"]["estimate"] == pytest.approx(
            defaults / approved.sum()
        )
        assert swaps["gain_approval"]["count"] == swaps["lose_approval"]["count"] > 0
        assert level["approved_by_a"]["bad_rate"]["estimate"] == pytest.approx(BAD[approved].mean())


def test_against_decisions_the_models_cut_off_moves(version):
    table = table_with(np.where(PASSED, "approve", "decline"))
    found, served = compared(version, table), decide(version.model, table.rows)
    gains = (served.result.actions == 0) & ~PASSED
    assert found["as_served"]["gain_approval"]["count"] == gains.sum()
    safest = np.argsort(served.assessment.expected.probabilities[:, 1])
    ours = found["same_approval_rate"]["approved_by_b"]
    assert ours["count"] == PASSED.sum()
    assert ours["bad_rate"]["estimate"] == pytest.approx(
        BAD[safest[: PASSED.sum()]].mean(), abs=2e-3
    )
    running = BAD[safest].cumsum() / np.arange(1, len(BAD) + 1)
    most = np.flatnonzero(running <= BAD[PASSED].mean())[-1] + 1
    assert found["same_bad_rate"]["approved_by_b"]["count"] == pytest.approx(most, abs=2)


def test_an_equal_incumbent_is_not_beaten_and_a_better_one_is_pointed_out(version):
    risks = decide(version.model, table_with(SCORE).rows).assessment.expected.probabilities[:, 1]
    gap = compared(version, table_with(risks))["same_approval_rate"]["difference"]
    assert gap["low"] <= 0 <= gap["high"]
    better = compared(version, table_with(risks + BAD))
    assert "the incumbent is better" in better["statements"][0]
    assert "better" not in better["statements"][1]
    assert "flatters the incumbent" in " ".join(better["notes"])
    told = replace(version, validation={"diagnostics": {"incumbent": better}})
    assert "incumbent" in [own.section for own in findings(told)]


def test_booked_loans_that_were_all_approved_match_no_cut_off(version):
    found = compared(version, table_with("approve"))
    assert found["same_approval_rate"] is None
    assert found["as_served"]["gain_approval"]["count"] == 0


def test_it_is_never_a_feature_and_reaches_the_summary_and_the_report(tmp_path):
    name, plain = "<i>old</i>", LOANS.drop(columns=TARGET)
    model = ScarfClassifier(family="forest", trees=10, incumbent=name, amount="amount")
    model.fit(plain.assign(**{name: SCORE + 7 * LOANS.years_employed}), LOANS[TARGET])
    assert len(model.decide(plain[:5])) == 5
    stored = ModelStore(tmp_path).load(model.save(tmp_path))
    assert name in stored.model.schema.ignored
    page = render(stored)
    assert name not in page
    for text in (summarise(stored), page):
        assert "At the same approval rate of" in text
        assert "At the same bad rate of" in text
        assert "is safer, as the fitting rows show" in text


def test_inspect_writes_it_into_the_configuration(tmp_path):
    data, config = tmp_path / "loans.csv", tmp_path / "loans.toml"
    LOANS.assign(old=GRADES.clip(0, 2)).to_csv(data, index=False)
    found = survey(data, ColumnRules(TARGET, incumbent="OLD", kinds={"old": "number"}))
    config.write_text(config_text(found))
    again = survey(data, load_config(config, {}).rules()).table
    assert (again.incumbent.column, again.incumbent.kind) == ("old", "score")


@pytest.mark.parametrize("kind", ["score", "decision"])
def test_the_lenders_rules_win_nothing_over_an_exact_probability(kind):
    rng, rows = np.random.default_rng(3), 8000
    score, fraud = rng.normal(size=rows), rng.random(rows) < 0.1
    exact = 1 / (1 + np.exp(2.5 + score))
    frame = pd.DataFrame(
        {
            "score": score,
            "fraud": np.where(fraud, "Y", "N"),
            "old": exact if kind == "score" else np.where(exact < 0.1, "approve", "decline"),
            TARGET: (rng.random(rows) < np.where(fraud, 0.8, exact)) * 1,
        }
    )
    rules = (Rule("FRAUD", "fraud == 'Y'", "decline", "No"),)
    settings = Settings(family="forest", trees=20, forest=UNTUNED, rules=rules)
    version = train(table_from_frame(frame, ColumnRules(TARGET, incumbent="old")), settings)
    found = version.validation["diagnostics"]["incumbent"]
    matched = found["same_approval_rate"]
    assert matched["difference"]["high"] >= 0
    assert matched["approved_by_a"]["count"] == matched["approved_by_b"]["count"]
    assert matched["approved_by_a"]["bad_rate"]["estimate"] < 0.08
    assert matched["approved_by_neither"]["count"] >= found["stopped_by_rules"] > 0
    if kind == "score":
        assert found["auc"]["incumbent"]["high"] > found["auc"]["new"]["estimate"]
    declined = version.validation["benchmark"]["performance"]["shares"]["decline"]
    assert declined >= found["stopped_by_rules"] / found["rows"]
