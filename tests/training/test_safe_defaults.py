"""Settings and tables that would give a wrong result are refused, or raise a doubt."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from app.cli.summary import summarise
from app.recalibration.child_process import answer
from scarf_core.certification.certificate import Certificate, LimitResult
from scarf_core.certification.limits import Limits
from scarf_core.costs import Cost, Costs
from scarf_core.errors import ScarfError, SettingsError
from scarf_core.metrics.cost_checks import check_units
from scarf_core.metrics.performance import rate
from scarf_core.rules.rulebook import CreditPolicy, Rule
from tests.models import UNTUNED, loan_table, simulated_applications, small_version
from tests.training.data.loan_files import book, learn
from training import pipeline
from training.data import ColumnRules, table_from_frame
from training.data.rule_inputs import with_rule_inputs
from training.evaluation.doubts import contradictions, undated_doubts
from training.report.page import render
from training.settings import CostSettings, Settings
from training.simulation import TARGET, simulate_loans

QUICK = Settings(family="forest", trees=12, forest=UNTUNED)
IN_MONEY = CostSettings(Cost(share=0.55), Cost(share=0.1), Cost(50))
FLAT = ["--cost-bad-approval", 5000, "--cost-good-decline", 900, "--cost-review", 50]
SHARES = ["--review-catches", 0.6, "--review-turns-away", 0.15]
LATER = simulate_loans(1500, 41)


def recalibrated(store, dates=None, **body):
    rows = [
        {"features": features, "outcome": outcome} | ({"date": dates[at]} if dates else {})
        for at, (features, outcome) in enumerate(
            zip(simulated_applications(1500, 41), LATER[TARGET], strict=True)
        )
    ]
    body = {"rows": rows, "sample": "all_applicants"} | body
    return answer(store, "v1", json.dumps(body).encode(), "test")


def kinds(child):
    return [doubt["kind"] for doubt in child["certificate"]["doubts"]]


@pytest.mark.parametrize("catches", [None, 0.9])
def test_training_asks_for_both_shares_when_review_would_take_most_applicants(catches):
    settings = replace(QUICK, costs=replace(IN_MONEY, review_catches=catches))
    with pytest.raises(SettingsError, match=r"cheapest for \d\d%.*--review-turns-away"):
        pipeline.fit(loan_table(1500, amount="amount"), settings)


def test_a_saving_that_rests_on_perfect_reviews_says_so(store):
    for shares, is_said in (((1, 0), True), ((0.6, 0.15), False)):
        costs = replace(IN_MONEY, review_catches=shares[0], review_turns_away=shares[1])
        version = pipeline.train(loan_table(1500, amount="amount"), replace(QUICK, costs=costs))
        version = store.publish(version, by="test")
        assert ("reviews never err" in summarise(version)) == is_said
        assert ("reviews never err" in render(version)) == is_said


def test_the_default_costs_never_ask_even_where_most_risks_lie_in_their_band():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.random(3000), TARGET: (rng.random(3000) < 0.2) * 1})
    version = pipeline.train(table_from_frame(frame, ColumnRules(TARGET)), QUICK)
    assert version.summary.test.shares["refer"] > 0.5


@pytest.mark.parametrize("sample", ["all_applicants", "approved_only"])
def test_new_costs_ask_for_the_shares_in_a_recalibration(scarf, store, tmp_path, sample):
    LATER.to_csv(tmp_path / "later.csv", index=False)
    command = "recalibrate", tmp_path / "later.csv", "--sample", sample, *FLAT
    assert "--review-catches" in scarf(*command, status=1)
    assert store.names() == ["v1"]
    assert "reviews never err" not in scarf(*command, *SHARES)


def test_new_costs_ask_for_the_shares_in_whatif_and_its_command_repeats_them(scarf):
    assert "--review-catches" in scarf("whatif", *FLAT, status=1)
    found = scarf("whatif", *FLAT, "--review-catches", 1, "--review-turns-away", 0, "--json")
    assert "--review-catches 1 --review-turns-away 0" in found["command"]
    assert any("reviews never err" in note for note in found["notes"])


def test_a_flat_fraction_beside_money_is_refused_wherever_costs_are_given(scarf, store):
    with pytest.raises(SettingsError, match=r"bad_approval = \{ share = 0.6 \}"):
        check_units(Costs.binary(Cost(0.6), Cost(share=0.1), Cost(50)))
    check_units(Costs.binary(Cost(1), Cost(0.2), Cost(0.15)))
    costs = {"bad_approval": 0.6, "good_decline": 0.1, "review": 150}
    with pytest.raises(SettingsError, match="shares of the amount"):
        recalibrated(store, costs=costs)
    flags = (part for name, cost in costs.items() for part in (f"--cost-{name}", cost))
    said = scarf("whatif", *(str(flag).replace("_", "-") for flag in flags), status=1)
    assert "shares of the amount" in said


def test_an_old_exports_loans_are_aged_to_its_latest_date(store):
    last = np.datetime64("today") - 395
    dates = (last - np.arange(1500)[::-1] // 2).astype(str).tolist()
    assert recalibrated(store, dates, outcome_horizon_days=200)["rows"]["immature"] == 400
    later = recalibrated(store, dates, outcome_horizon_days=200, as_of=str(last + 150))
    assert later["rows"]["immature"] == 100
    with pytest.raises(ScarfError, match="--as-of"):
        recalibrated(store, dates, outcome_horizon_days=700)
    with pytest.raises(ScarfError, match="in the future"):
        recalibrated(store, [*dates[1:], str(last + 3650)], outcome_horizon_days=200)


def test_a_horizon_that_undated_rows_cannot_honour_is_a_doubt(store):
    assert kinds(recalibrated(store, outcome_horizon_days=200)) == ["immature"]


def test_test_rows_that_contradict_a_limit_take_its_promise_away():
    table, settings = loan_table(), replace(QUICK, limits=Limits(max_bad_rate=0.1))
    test = pipeline.fit(table, settings).split.test
    assert pipeline.train(table, settings).summary.certificate.status == "certified"
    rows, defaults = table.rows.copy(), test[table.labels[test] == 1]
    rows[defaults] = loan_table(seed=5).rows[: len(defaults)]  # as risky as anyone
    certificate = pipeline.train(replace(table, rows=rows), settings).summary.certificate
    assert (certificate.status, certificate.doubts[0].kind) == ("doubted", "contradicted")


@pytest.mark.parametrize(("events", "is_doubted"), [(55, False), (70, True)])
def test_a_test_rate_that_chance_explains_is_no_contradiction(events, is_doubted):
    certificate = Certificate("certified", 0.95, {"max_bad_rate": LimitResult(0.05, "certified")})
    test = replace(small_version().summary.test, rates={"bad_rate": rate(events, 1000)})
    assert bool(list(contradictions(certificate, test))) == is_doubted


DAYS = ["2021-03-04", "2022-05-06", "2022-07-08"]


@pytest.mark.parametrize(
    ("columns", "is_dated", "is_doubted"),
    [
        ({"issued": DAYS, "application_date": DAYS[::-1]}, False, True),
        ({"issue_date": ["22-Jul", "21-Dec"]}, False, True),
        ({"date": DAYS, "date_of_birth": DAYS[::-1]}, True, False),
        ({"last_payment": DAYS, "date_of_birth": DAYS[::-1]}, False, False),
    ],
)
def test_dates_that_order_nothing_are_a_doubt(columns, is_dated, is_doubted):
    table = learn(book(**columns))
    assert (table.dates is not None, bool(list(undated_doubts(table)))) == (is_dated, is_doubted)


@pytest.mark.parametrize(
    ("when", "is_doubted"),
    [
        ("x == 'gamlbing'", True),
        ("x in ['gamblin', 'car']", True),
        ("x == 'self employed'", True),
        ("x in ['gambling', 'gamblin']", False),
        ("x == 'crypto'", False),
        ("x == 'IA'", False),
        ("x == 'grade g'", False),
        ("x == 'branch 13'", False),
    ],
)
def test_a_category_in_a_rule_that_nearly_matches_the_tables_is_a_doubt(when, is_doubted):
    table = learn(book(x=["gambling", "car", "self-employed", "IN", "grade a", "branch 12"]))
    doubts = with_rule_inputs(table, CreditPolicy((Rule("R", when, "decline", "No"),))).doubts
    assert [doubt.kind for doubt in doubts] == ["misspelt_rule"] * is_doubted


def test_a_misspelt_rule_is_a_doubt_of_a_child_too(store):
    schema = store.load().model.schema
    right = max(schema.inputs[schema.positions["purpose"]].levels, key=len)
    for level, doubts in ((right[:-1], ["misspelt_rule"]), (right, [])):
        rule = {"code": "R", "when": f"purpose == '{level}'", "action": "refer", "text": "No"}
        assert kinds(recalibrated(store, rules=[rule])) == doubts
