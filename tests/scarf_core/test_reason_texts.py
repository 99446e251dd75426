"""What reasons say: true in direction, in the lender's words, and all listed for counsel."""

from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from markupsafe import escape
from scipy.special import expit

from model_store import ModelStore
from scarf_core.errors import SettingsError
from scarf_core.model import ReasonGroup
from scarf_core.reasons.phrasebook import Phrasebook
from scarf_core.rules.rulebook import Rule
from scarf_core.scorer import Scorer
from tests.models import UNTUNED, loan_table
from training.data import ColumnRules, code_frame, table_from_frame
from training.estimator import ScarfClassifier
from training.pipeline import train
from training.report.page import render
from training.settings import Settings

TOO_HIGH, TOO_SHORT, HOUSING = "Amount is too high", "Time in work is too short", "Type of housing"
GROUPS = (
    ReasonGroup("R1", ("amount",), TOO_HIGH),
    ReasonGroup("R2", ("tenure",), TOO_SHORT),
    ReasonGroup("R3", ("home",), HOUSING),
)
LABELS = {"AMOUNT": "Sum {asked} for", "purpose": "<Use> of the loan", "purpose = P3": "a holiday"}


def loans(rows, seed):
    """Both ends of `amount` and `tenure` are risky, but one more so. The commonest home is fair."""
    rng = np.random.default_rng(seed)
    amount, tenure = rng.normal(size=(2, rows))
    home = rng.choice(["own", "rent", "hostel"], rows, p=[0.2, 0.6, 0.2])
    purpose, in_arrears = rng.choice(["P1", "P2", "P3"], rows, p=[0.6, 0.2, 0.2]), rng.random(rows)
    odds = 0.6 * (amount**2 + amount + tenure**2 - tenure) - 3 + 1.5 * (in_arrears < 0.2)
    odds += 1.2 * (home == "hostel") - 0.5 * (home == "own") + 1.5 * (purpose == "P3")
    columns = {"amount": amount, "tenure": tenure, "home": home, "purpose": purpose}
    bad = (rng.random(rows) < expit(odds)).astype(int)
    return pd.DataFrame(columns | {"in_arrears": 1 * (in_arrears < 0.2), "bad": bad})


@cache
def trained(family):
    settings = Settings(family=family, trees=40, forest=UNTUNED, reasons=GROUPS, labels=LABELS)
    return train(table_from_frame(loans(4000, 0), ColumnRules("bad")), settings)


def issued(model, rows=30_000):
    """A row for each reason of each decline, beside the application. Also those approved."""
    frame = loans(rows, 1)
    answers = Scorer(model).answer(code_frame(frame, model.schema))
    frame["decision"] = [answer["decision"] for answer in answers]
    frame["text"] = [[reason.text for reason in answer["reasons"]] for answer in answers]
    return frame.query("decision == 'decline'").explode("text"), frame.query(
        "decision == 'approve'"
    )


@pytest.mark.parametrize(
    ("family", "has_trends"), [("blend", True), ("forest", False), ("robust-linear", False)]
)
def test_no_reason_is_false_in_direction(family, has_trends):
    model = trained(family).model
    if not has_trends:  # as release 1.0 stored it
        model = replace(model, reasons=replace(model.reasons, trends=()))
    reasons, _ = issued(model)
    assert reasons.index.nunique() >= 10_000
    for name, lenders, default, sign in (
        ("amount", TOO_HIGH, "Sum {asked} for is lower", 1),
        ("tenure", TOO_SHORT, "Tenure is higher", -1),
    ):
        values, scores = model.encoder.knots_of(position := model.schema.positions[name])
        gaps = sign * (reasons[name] - np.interp(model.reasons.encoded[position], scores, values))
        adverse, opposite = (
            gaps[reasons.text == lenders],
            gaps[reasons.text.str.contains(default, regex=False)],
        )
        assert len(adverse) > 1000
        assert (adverse > 0).all()
        assert (opposite < 0).all()
        assert len(opposite) > 100 or family == "robust-linear"  # which has one risky end
    assert set(reasons.home[reasons.text == HOUSING]) == {"hostel"}


def test_a_declared_direction_wins_over_the_trend():
    model = trained("blend").model
    features = [replace(f, direction=-(f.name == "amount")) for f in model.schema.features]
    declared = replace(model, schema=replace(model.schema, features=tuple(features)))
    reasons, approved = issued(declared, 3000)
    assert reasons.amount[reasons.text == TOO_HIGH].max() < approved.amount.quantile(0.6)


def test_a_text_is_withheld_where_no_direction_is_adverse():
    frame = loans(3000, 0)
    frame = pd.concat([frame, frame.assign(amount=-frame.amount)], ignore_index=True)
    settings = Settings(family="forest", trees=10, forest=UNTUNED, reasons=GROUPS[:1])
    version = train(table_from_frame(frame, ColumnRules("bad")), settings)
    texts = {text for text in issued(version.model, 1000)[0].text if text.startswith("Amount")}
    assert texts == {
        f"Amount is {s} than for a typical approved applicant" for s in ("higher", "lower")
    }
    assert "It has no clear direction" in render(version)
    assert "R1 will not be given for 'amount'" in " ".join(version.summary.provenance.warnings)


def test_a_category_or_a_flag_is_named_with_what_counts_against_it():
    reasons, _ = issued(trained("blend").model, 3000)
    for text, column, value in (
        ('<Use> of the loan is "a holiday", which is rated riskier than "p1"', "purpose", "P3"),
        ('In arrears is "yes", unlike that of a typical approved applicant', "in_arrears", 1),
    ):
        assert set(reasons[column][reasons.text == text]) == {value}


def test_the_report_lists_every_text_and_counts_those_given(tmp_path):
    store = ModelStore(tmp_path)
    version = store.load(store.publish(trained("blend"), by="test").name)
    rows = code_frame(loans(3000, 2), version.model.schema)
    rows[::7, 0], rows[1::7, 1], rows[2::7, 3], rows[3::70] = 1e9, np.nan, -1, np.nan
    scorer, page = Scorer(version.model), render(version)
    answers = [*scorer.answer(rows), *scorer.answer(rows[:1], halted=True)]
    given = {reason for answer in answers for reason in answer["reasons"]}
    assert given <= set(possible := Phrasebook(version.model).every_reason())
    assert all(escape(reason.text) in page for reason in possible)

    counted, test = version.validation["reasons"], version.summary.test
    assert counted["decisions"] == round(test.rows * (1 - test.shares["approve"]))
    assert sum(own["first"] for own in counted["texts"]) == counted["decisions"]
    commonest = counted["texts"][0]
    fresh = [a["reasons"] for a in scorer.answer(code_frame(loans(3000, 2), version.model.schema))]
    times = Counter(reason.text for own in fresh for reason in own)[commonest["text"]]
    share = commonest["given"] / counted["decisions"]
    assert share == pytest.approx(times / sum(map(bool, fresh)), abs=0.1)
    assert f"<td>{commonest['given']}</td><td>{share:.1%}</td>" in page


@pytest.mark.parametrize("family", ["blend", "robust-linear"])
def test_the_report_lists_no_text_that_a_declared_direction_rules_out(family):
    directions = {"riskier_when_higher": ("amount", "in_arrears"), "safer_when_higher": ("tenure",)}
    settings = Settings(family=family, trees=10, forest=UNTUNED, **directions)
    version = train(table_from_frame(loans(1500, 0), ColumnRules("bad")), settings)
    given, page = set(issued(version.model, 3000)[0].text), render(version)
    assert given <= {reason.text for reason in Phrasebook(version.model).every_reason()}
    for possible, impossible in (
        ("Amount is higher", "Amount is lower"),
        ("Tenure is lower", "Tenure is higher"),
    ):
        assert possible in page
        assert impossible not in page


def test_labels_come_from_the_file_or_the_estimator(tmp_path):
    (config := tmp_path / "scarf.toml").write_text('[labels]\ntenure = "Time in work"')
    frame = loans(600, 0)
    outcomes = frame.pop("bad")
    for given in ({"config": config}, {"labels": {"tenure": "Time in work"}}):
        fitted = ScarfClassifier(family="robust-linear", **given).fit(frame, outcomes)
        assert fitted.decide(frame).reasons.str.contains("tenure: Time in work is lower").any()


def test_a_bar_in_a_text_is_not_taken_for_the_separator():
    frame, labels = loans(600, 0), {"tenure": r"Work | study \| training"}
    outcomes = frame.pop("bad")
    fitted = ScarfClassifier(family="robust-linear", labels=labels).fit(frame, outcomes)
    model, cells = fitted.version_.model, fitted.decide(frame).reasons
    answers = Scorer(model).answer(code_frame(frame, model.schema))
    assert cells.str.contains("study").any()
    for cell, answer in zip(cells, answers, strict=True):
        parts = [part.replace(r"\|", "|") for part in cell.split(" | ") if part]
        assert parts == [f"{own.code}: {own.text}" for own in answer["reasons"]]


@pytest.mark.parametrize(
    ("labels", "complaint"),
    [
        ({"housnig": "Home"}, "not a column .* Did you mean 'housing'"),
        ({"housing": " "}, "is empty"),
        ({"housing=castle": "Castle"}, "has no such category"),
        ({"amount=5": "Five"}, "has no such category"),
        ({"housing": "Home", "HOUSING": "House"}, "twice"),
    ],
)
def test_a_wrong_label_is_refused_before_training(labels, complaint):
    with pytest.raises(SettingsError, match=complaint):
        train(loan_table(300), Settings(labels=labels), lambda *_: pytest.fail("it trained"))


def test_the_credit_policy_uses_labels_and_has_its_texts_listed():
    rule = Rule("AGE", "age < 0", "decline", "Not born yet")
    labels = {"age": "Age at application"}
    settings = Settings(family="robust-linear", rules=(rule,), required=("age",), labels=labels)
    page = render(train(loan_table(600, for_rules=("age",)), settings))
    section = page.partition('<section id="reasons">')[2].partition("</section>")[0]
    assert "Age at application is required" in section
    assert "Not born yet" in section
