"""Grades, counter-offers and final decisions by protected group, in the portfolio."""

import json
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from app.cli.main import build_cli
from app.portfolio import plots
from app.portfolio.fair_lending import final_decisions
from model_store import ModelStore
from scarf_core.grades import Grade
from tests.app.test_portfolio import MARKUP, portfolio, table, text
from tests.fair_book import reviewed_book, warnings_of
from tests.ledger_traffic import erase
from tests.models import simulated_applications
from tests.offered_book import offering_version
from tests.servers import open_ledger
from tests.simulated_book import (
    answer,
    decide_at,
    give_verdicts,
    months_ago,
    report,
    take_offers,
    with_horizon,
)

SEEDS, THEN = range(2000, 2020), months_ago(12)


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch):
    monkeypatch.setattr(plots, "_chart", lambda *_: plots.ChartImages("", ""))


@pytest.fixture
def version(tmp_path):
    return ModelStore(tmp_path).publish(with_horizon(offering_version()), by="test")


@pytest.fixture
def ledger(tmp_path):
    with open_ledger(tmp_path) as ledger:
        ledger.database.prepare()
        yield ledger


def figures(store, *command):
    arguments = [*(command or ["portfolio"]), "--store", str(store), "--json"]
    return json.loads(CliRunner().invoke(build_cli(), arguments, catch_exceptions=False).stdout)


def decided_as(version, action, count):
    sent = simulated_applications(3000)
    pairs = zip(sent, answer(version, sent), strict=True)
    return [one for one, reply in pairs if reply["decision"] == action][:count]


def test_a_planted_bias_is_flagged_and_names_its_group():
    found = [warnings_of(seed, 6000, bias=1.0) for seed in SEEDS]
    assert sum(any("“north”" in one and "less" in one for one in texts) for texts in found) >= 16


@pytest.mark.parametrize("planted", [{}, {"known": 0.7, "skill": 2}, {"hidden": 0.5, "skill": 2}])
def test_fair_reviewers_are_rarely_flagged_even_if_a_group_is_riskier(planted):
    assert sum(bool(warnings_of(seed, 6000, **planted)) for seed in SEEDS) <= 2


def test_risk_that_only_reviewers_see_explains_a_gap_once_outcomes_show_it():
    planted = {"hidden": 0.7, "skill": 2}
    region = final_decisions(reviewed_book(0, 20_000, **planted))[0]
    (north,) = (group for group in region["groups"] if group["label"] == "north")
    assert north["verdicts"]["refer"]["reading"] == "explained"
    assert north["default_odds"]["low"] > 1
    assert "too few outcomes to tell" in warnings_of(0, 20_000, reported=False, **planted)[0]


def test_loans_at_an_offered_amount_count_in_money_and_in_no_vintage(version, ledger, tmp_path):
    sent = simulated_applications(600)
    ids = [f"A-{number}" for number in range(len(sent))]
    decide_at(ledger, version, THEN, sent, ids)  # so that every application is retried
    first = decide_at(ledger, version, THEN, sent, ids)
    asked = [reply for reply in first if reply["decision"] == "approve"]
    offered = [pair for pair in zip(sent, first, strict=True) if pair[1]["offer"]]
    taken = take_offers(ledger, version, THEN, offered[:40])
    report(ledger, [(reply, "0", None) for reply in asked] + [(r, "1", 100.0) for r in taken])

    found, page = figures(tmp_path), portfolio(tmp_path)
    offers, (vintage,) = found["offers"], found["automatic"]["vintages"]
    assert (vintage["loans"], vintage["defaults"]) == (len(asked), 0)
    assert (offers["made"], offers["taken_up"]["events"]) == (len(offered), 40)
    assert offers["lent"] == sum(reply["offer"]["amount"] for _, reply in offered[:40])
    risk = np.mean([reply["probability_of_default"] for reply in taken])
    assert offers["judged"]["predicted"] == pytest.approx(risk)
    assert "Reported lost 4,000" in text(page)
    assert "at an offered amount in the vintages old enough to judge, 100.0% defaulted" in page
    groups = found["protected"][0]["groups"]
    assert sum(group["applications"] for group in groups) == len(sent)
    assert sum(group["approval"]["events"] for group in groups) == len(asked) + 40
    assert sum(int(row[0]) for row in table(page, "groups").values()) == 2 * len(sent)

    compared = figures(tmp_path, "compare", "v1", "v1")
    assert (compared["rows"], compared["left_out"]["takes_offer"]) == (2 * len(sent), 40)
    assert compared["groups"]["approved_by_both"]["bad_rate"]["estimate"] == 0

    erase(ledger.database, application_ids=[reply["application_id"] for reply in taken[:5]])
    found = figures(tmp_path)
    assert (found["offers"]["loans"], found["automatic"]["vintages"][0]["defaults"]) == (40, 0)


def test_loans_keep_the_grade_and_terms_of_their_reply(version, ledger, tmp_path):
    model = replace(version.model, grades=(Grade("A", 1, {"apr": MARKUP}),))
    repriced = ModelStore(tmp_path).publish(replace(version, model=model), by="test")
    sent = decided_as(version, "approve", 200)
    made = decide_at(ledger, version, THEN, sent)
    decide_at(ledger, repriced, months_ago(0), sent[:7])
    report(ledger, [(reply, str(int(reply["grade"] == "B")), None) for reply in made])
    found = {(row["name"], row["terms"].get("apr")): row for row in figures(tmp_path)["grades"]}
    risks = [reply["probability_of_default"] for reply in made if reply["grade"] == "B"]
    b = found["B", 12.9]["matured"]
    assert (b["observed"]["events"], b["predicted"]) == (len(risks), pytest.approx(np.mean(risks)))
    assert found["A", 7.9]["matured"]["observed"]["estimate"] == 0
    assert (found["A", MARKUP]["young"], found["A", MARKUP]["matured"]) == (7, None)
    assert MARKUP not in portfolio(tmp_path)


def test_final_rates_go_by_what_stands_and_a_bias_leads_the_page(version, ledger, tmp_path):
    referred, declined = decided_as(version, "refer", 60), decided_as(version, "decline", 30)
    for group, approvals, reversals in ((MARKUP, 10, 0), ("b", 45, 6)):
        cases = decide_at(ledger, version, THEN, [one | {"age": group} for one in referred])
        others = decide_at(ledger, version, THEN, [one | {"age": group} for one in declined])
        give_verdicts(ledger, [(case, "decline", THEN) for case in cases[:50]])
        changed = cases[:approvals] + others[:reversals]
        give_verdicts(ledger, [(case, "approve", THEN + 1) for case in changed])
    decide_at(ledger, version, THEN, [one | {"age": "island"} for one in referred[:19]])

    (found,), page = figures(tmp_path)["protected"], portfolio(tmp_path)
    worse, better = found["groups"]
    assert (found["reference"], found["left_out"], worse["open_referrals"]) == ("b", 19, 10)
    assert [group["approval"]["estimate"] for group in (worse, better)] == [10 / 80, 51 / 80]
    assert (better["declines_reversed"]["estimate"], better["approvals_reversed"]) == (0.2, None)
    assert worse["calibration"] is None
    opening = text(page.split("</header>")[0])
    assert f"20% of the referrals that they reviewed in the group “{MARKUP}”" in opening
    assert "70 percentage points less than for others" in opening
    assert (MARKUP in page, "island" in page) == (False, False)
