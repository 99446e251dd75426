"""The lender's rules, by every way to a decision, and when a recalibration changes them."""

import json

import numpy as np
import pandas as pd
import pytest

from model_store import ModelStore
from scarf_client import Decision
from scarf_core.decision import decide as decide_rows
from scarf_core.drift.detection import detect_drift
from scarf_core.scorer import Scorer
from tests.ruled_book import REQUIRED, RULES, as_json, by_hand, loans, ruled_classifier
from tests.servers import run_scarf
from training.data import code_frame
from training.report.page import render
from training.simulation import TARGET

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
    "home state": "NY",
}
RISKY = SAFE | {"credit_score": 580, "card_utilisation": 0.9, "late_payments": 3}


@pytest.fixture
def store(tmp_path):
    ruled_classifier().save(tmp_path / "models", promote=True)
    return ModelStore(tmp_path / "models")


def test_no_way_in_approves_an_applicant_who_breaks_a_rule(http, store, tmp_path):
    frame = loans(600, 5)
    frame.loc[::20, "purpose"], frame.loc[1::20, "purpose"] = "GAMBLING", "boat"
    frame.loc[2::20, "home state"], frame.loc[3::20, "home state"] = "wy", None
    frame.loc[4::20, "age"], frame.loc[5::20, "home state"] = np.nan, "TX"
    applications = as_json(frame)
    batch = {"applications": [{"features": own} for own in applications]}
    served = http.post("/decide/batch", json=batch).json()["decisions"]
    decisions, fired = [own["decision"] for own in served], [own["rules"] for own in served]

    declined, referred = by_hand(frame)
    assert min(declined.sum(), referred.sum(), decisions.count("approve")) > 50
    assert set(np.array(decisions)[declined]) == {"decline"}
    assert set(np.array(decisions)[referred]) == {"refer"}
    for own, is_stopped in zip(served, declined | referred, strict=True):
        by_rule = own["rules"] or {"policy_rule", "required_missing"} & {*own["referral_causes"]}
        assert bool(by_rule) == is_stopped

    alone = [http.post("/decide", json={"features": own}).json() for own in applications[:40]]
    assert [own["decision"] for own in alone] == decisions[:40]

    inputs = [
        own | {"shape": [600], "data": [row[own["name"]] for row in applications]}
        for own in http.get("/v2/models/scarf").json()["inputs"]
    ]
    outputs = http.post("/v2/models/scarf/infer", json={"inputs": inputs}).json()["outputs"]
    tensors = {own["name"]: own["data"] for own in outputs}
    assert (tensors["decision"], [*map(json.loads, tensors["rules"])]) == (decisions, fired)

    frame.to_csv(tmp_path / "in.csv", index=False)
    done = run_scarf("score", tmp_path / "in.csv", "--out", tmp_path / "out.csv", store=store.root)
    assert done.returncode == 0, done.stderr
    scored = pd.read_csv(tmp_path / "out.csv", keep_default_na=False)
    for table in (scored, ruled_classifier().decide(frame.drop(columns=TARGET))):
        assert table["decision"].tolist() == decisions
        assert table["rules"].tolist() == ["|".join(own) for own in fired]

    replayed = json.loads(run_scarf("ledger", "replay", "--json", store=store.root).stdout)
    assert (replayed["same"], replayed["different"]) == (1240, 0)


def test_a_reply_says_which_rule_decided_and_keeps_its_values_private(decide, http):
    def reply(**changes):
        own = Decision.read(decide(SAFE | changes).json())
        return own.decision, own.rules, own.referral_causes, [r.code for r in own.reasons]

    assert reply() == ("approve", [], [], [])
    assert reply(age=15) == ("decline", ["MIN_AGE"], [], ["MIN_AGE"])
    assert reply(age=None) == ("refer", [], ["policy_rule"], ["MIN_AGE"])
    assert reply(years_employed=None) == ("refer", [], ["required_missing"], ["years_employed"])
    large = reply(amount=43_000)
    assert (*large[:2], large[2][0], large[3][0]) == ("refer", ["LARGE"], "policy_rule", "LARGE")
    # A decline stands over the gate, a referring rule and a gap.
    both = reply(age=15, amount=1e9, years_employed=None)
    assert both == ("decline", ["MIN_AGE", "LARGE"], [], ["MIN_AGE", "LARGE"])
    reasons = decide(RISKY | {"age": 15}).json()["reasons"]
    assert reasons[0] == {"feature": None, "code": "MIN_AGE", "text": "Too young"}
    assert reasons[1:] == decide(RISKY).json()["reasons"][:3]

    refused = decide(SAFE | {"age": "fifteen"})
    assert refused.json()["field"] == "features.age"
    assert decide(SAFE | {"home state": "Atlantis"}).json()["warnings"] == []
    shown = refused.text + http.get("/metrics").text + http.get("/monitor").text
    assert not any(word in shown.lower() for word in ("fifteen", "atlantis", "home state"))
    schemas = http.get("/openapi.json").json()["components"]["schemas"]
    assert "policy_rule" in schemas["Decision"]["properties"]["referral_causes"]["items"]["enum"]
    assert "rules" in schemas["Features"]["properties"]["age"]["description"]


def test_the_stop_switch_stands_over_a_rule():
    model = ruled_classifier().version_.model
    [answer] = Scorer(model).answer(np.array([model.schema.code_row(SAFE | {"age": 15})]), True)
    assert (answer["decision"], answer["abstained"]) == ("refer", True)
    assert answer["referral_causes"] == ("halted", "policy_rule")


def alarms(version, frame):
    decisions = decide_rows(version.model, code_frame(frame, version.model.schema))
    return detect_drift(version.model, version.reference, decisions).firing


def test_the_monitor_expects_the_rules_referrals_and_notices_a_lost_feed():
    version, frame = ruled_classifier().version_, loans(2000, 6)
    assert alarms(version, frame) == []
    assert alarms(version, frame.assign(age=np.nan)) == ["abstention"]


def recalibrated(http, frame, **request):
    pairs = zip(as_json(frame), frame[TARGET].tolist(), strict=True)
    rows = [{"features": own, "outcome": outcome} for own, outcome in pairs]
    return http.post("/recalibrate", json={"rows": rows, **request})


def action(version, **changes):
    row = version.model.schema.code_row(SAFE | changes)
    return Scorer(version.model).answer(np.array([row]))[0]["decision"]


def test_approved_loans_can_tighten_a_rule_but_cannot_let_anyone_new_in(http, store):
    new = {"code": "NEW", "when": "loan_id == 'L-X' or age > 60", "action": "refer", "text": "Ask"}
    reply = recalibrated(http, loans(5000, 7), rules=[RULES[0], RULES[2], new]).json()
    child = store.load(reply["version"])
    assert reply["certificate"]["status"] == "certified"
    assert any("rule MIN_AGE" in own and "never approve" in own for own in reply["warnings"])
    cases = [{"age": 40}, {"age": 22}, {"age": 61}, {"loan_id": "l-x"}]
    found = [action(child, **{"loan_id": "L-1"} | own) for own in cases]
    assert found == ["approve", "refer", "refer", "refer"]
    assert alarms(child, loans(2000, 8)) == []
    assert "an ancestor stopped with" in render(child)


def test_a_tighter_rule_is_not_said_to_be_looser(http):
    rules = [RULES[0], RULES[1] | {"when": "age < 25"}, RULES[2]]
    warnings = recalibrated(http, loans(5000, 7), rules=rules).json()["warnings"]
    [warning] = [own for own in warnings if "stopped by rule MIN_AGE" in own]
    assert "only tightens the policy, there is nothing to do" in warning


def test_a_new_rule_takes_every_spelling_of_yes_and_a_misspelt_category_is_warned_of(http, store):
    when = "loan_id == 'Yes' or purpose == 'baot' or `home state` == 'CA'"
    new = {"code": "NEW", "when": when, "action": "decline", "text": "No"}
    frame = loans(5000, 7).assign(loan_id=np.arange(5000) % 50 == 0)
    reply = recalibrated(http, frame, rules=[*RULES, new]).json()
    assert [own for own in reply["warnings"] if "spelling" in own] == [
        "A rule names 'baot', which no row has in 'purpose'. Check its spelling."
    ]
    child = store.load(reply["version"])
    found = [action(child, loan_id=own) for own in ("yes", True, "Y", False)]
    assert found == ["decline", "decline", "decline", "approve"]


def test_a_newly_required_column_takes_any_value_until_a_rule_gives_its_kind(http, store):
    frame = loans(5000, 7).assign(loan_id=np.arange(5000))
    reply = recalibrated(http, frame, required=[*REQUIRED, "loan_id"], promote=True).json()
    child = store.load(reply["version"])
    found = [action(child, loan_id=own) for own in (7, "L-7", None, "N/A")]
    assert found == ["approve", "approve", "refer", "refer"]

    new = {"code": "NEW", "when": "loan_id < 10", "action": "decline", "text": "No"}
    frame = loans(5000, 8).assign(loan_id=np.arange(5000))
    reply = recalibrated(http, frame, rules=[*RULES, new]).json()
    assert reply["parent"] == child.name
    found = [action(store.load(reply["version"]), loan_id=own) for own in (7, 70, "N/A")]
    assert found == ["decline", "approve", "refer"]


def test_rows_of_all_applicants_can_loosen_a_rule(store, tmp_path):
    frame = pd.concat([loans(3000, 9), loans(4000, 0)[:1000]])
    frame.to_csv(tmp_path / "all.csv", index=False)
    (tmp_path / "rules.toml").write_text(
        'required = []\n[[rules]]\ncode = "MIN_AGE"\nwhen = "age < 22"\n'
        'action = "decline"\ntext = "Too young"\n'
    )
    flags = "--sample", "all_applicants", "--rules", tmp_path / "rules.toml"
    done = run_scarf("recalibrate", tmp_path / "all.csv", *flags, store=store.root)
    assert done.returncode == 0, done.stderr
    assert "MIN_AGE declines" in done.stdout
    assert "seen before" in done.stdout  # though the rules now read other columns
    child = store.load("v2")
    assert child.summary.certificate.status == "certified"
    assert [action(child, age=age) for age in (21, 22)] == ["decline", "approve"]
    assert [own.name for own in child.model.schema.rule_inputs] == ["age"]


def test_a_bad_rule_makes_no_child(http, store):
    refused = recalibrated(http, loans(5, 7), rules=[RULES[1] | {"when": "agee < 18"}])
    assert refused.status_code == 422
    assert "Rule MIN_AGE, at character 1" in refused.json()["detail"]
    assert store.names() == ["v1"]
