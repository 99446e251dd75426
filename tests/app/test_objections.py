"""Each objection, on each path by which a version comes to decide."""

import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from app import promotion
from app.recalibration import child_process
from model_store import ModelStore
from model_store.findings import Finding
from model_store.objections import KINDS, ObjectedError
from scarf_core.certification.certificate import Certificate, Doubt, LimitResult
from scarf_core.rules.rulebook import CreditPolicy, Rule
from tests.ledger_traffic import record
from tests.models import simulated_applications
from tests.servers import open_ledger, wait_until
from training.simulation import TARGET, simulate_loans

LOW_SCORE = Rule("LOW", "credit_score < 500", "decline", "The score is too low")
POLICY = CreditPolicy((LOW_SCORE,), ("amount",))
PROVED = Certificate("certified", 0.95, {"max_bad_rate": LimitResult(0.1, "certified")})
LEAK = Doubt("leak", "The outcome is given away.")
BREACH = Finding("breached", "Too many defaulted.", "2026-01-01T00:00:00+00:00", None)
UNTUNED = (Path(__file__).parents[1] / "training" / "untuned.toml").read_text()


def variant(version, policy=POLICY, schema=None, **certificate):
    model = replace(version.model, layer=replace(version.model.layer, credit_policy=policy))
    model = replace(model, schema=replace(model.schema, **schema or {}))
    summary = replace(version.summary, certificate=replace(PROVED, **certificate))
    return replace(version, model=model, summary=summary)


def limited(limit, status="certified"):
    return {"limits": {"max_bad_rate": LimitResult(limit, status, advice="Use more rows.")}}


FLAWS = {
    "infeasible": {"status": "infeasible", **limited(0.1, "infeasible")},
    "doubted": {"doubts": (LEAK,)},
    "breached": {},
    "drops_rule": {"policy": CreditPolicy(required=("amount",))},
    "drops_limit": limited(0.2),
    "breaks_callers": {"schema": {"protected": ()}},
}


@pytest.fixture
def store(tmp_path, version):
    store = ModelStore(tmp_path / "models")
    store.publish(variant(version), "test")
    with open_ledger(store.root) as ledger:
        record(ledger, simulated_applications(20))
    return store


def publish_flawed(store, version, kind):
    flawed = store.publish(variant(version, **FLAWS[kind]), "test")
    if kind == "breached":
        store.record_finding(flawed.summary, BREACH)
    return flawed.name


def kinds(objections):
    return [objection["kind"] for objection in objections]


def found(store, name):
    return [objection.kind for objection in store.objections(name)]


@pytest.mark.parametrize("kind", KINDS)
def test_a_command_changes_nothing_until_its_objection_is_accepted(store, version, scarf, kind):
    publish_flawed(store, version, kind)
    other = KINDS[KINDS.index(kind) - 1]
    for change in (["challenge", "v2", "--share", 0.1], ["promote", "v2"]):
        before = store.state()
        refusal = scarf("models", *change, status=1)
        assert f"Objection ({kind})" in refusal
        assert f"--accept {kind} --reason TEXT" in refusal
        assert kind in scarf("models", *change, "--accept", other, "--reason", "x", status=1)
        for reason in ([], ["--reason", " "]):
            assert "Give a reason" in scarf("models", *change, "--accept", kind, *reason, status=1)
        assert store.state() == before
        scarf("models", *change, "--accept", kind, "--reason", "Minute 7\x1b")
        entry = store.describe()["history"][-1]
        assert (entry["action"], kinds(entry["accepted"])) == (change[0], [kind])
    assert store.state().champion == "v2"
    assert f"accepting {kind}: Minute 7\\x1b" in scarf("models", "list")


def test_a_route_changes_nothing_until_its_objection_is_accepted(store, version, http):
    for kind in KINDS:
        name = publish_flawed(store, version, kind)
        for change, terms in (("challenge", {"share": 0.1}), ("promote", {})):
            path, before = f"/models/{name}/{change}", store.state()
            refusal = http.post(path, json=terms)
            assert (refusal.status_code, kinds(refusal.json()["objections"])) == (409, [kind])
            for wrong in ({"accept": [kind]}, {"accept": ["all"], "reason": "x"}, {"force": True}):
                assert http.post(path, json=terms | wrong).status_code == 422
            assert store.state() == before
            http.post(
                path, json=terms | {"accept": [kind], "reason": "Minute 7"}
            ).raise_for_status()
            entry = http.get("/models").json()["history"][-1]
            assert (kinds(entry["accepted"]), entry["reason"]) == ([kind], "Minute 7")
        assert http.post("/models/rollback").json()["champion"] == "v1"


@pytest.mark.parametrize("kind", KINDS)
def test_a_rollback_meets_only_a_breach(store, version, scarf, kind):
    scarf("models", "promote", publish_flawed(store, version, kind), "--force")
    assert kinds(store.describe()["history"][-1]["accepted"]) == [kind]
    store.promote("v1", "test")
    if kind == "breached":
        before = store.state()
        assert "Objection (breached)" in scarf("models", "rollback", status=1)
        assert store.state() == before
    scarf("models", "rollback", "--accept", "breached", "--reason", "The lesser harm")
    assert store.state().champion == "v2"


def test_the_route_of_a_rollback_meets_a_breach_that_may_be_hidden(store, version, http):
    store.promote(store.publish(variant(version), "test").name, "test")
    store.record_finding(store.summary("v1"), BREACH)
    for findings in ((store.root / "findings.json").read_text(), "{"):
        (store.root / "findings.json").write_text(findings)
        assert kinds(http.post("/models/rollback").json()["objections"]) == ["breached"]
    reply = http.post("/models/rollback", json={"accept": ["breached"], "reason": "v2 is worse"})
    assert reply.json()["champion"] == "v1"


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"policy": CreditPolicy((LOW_SCORE,))}, "drops_rule"),
        ({"policy": replace(POLICY, rules=(replace(LOW_SCORE, action="refer"),))}, "drops_rule"),
        (
            {"policy": replace(POLICY, rules=(replace(LOW_SCORE, when="amount < 500"),))},
            "drops_rule",
        ),
        (
            {"policy": replace(POLICY, rules=(Rule("X", "(credit_score<500)", "decline", "y"),))},
            None,
        ),
        ({"status": "no_limits", "limits": {}}, "drops_limit"),
        ({"status": "untested", **limited(0.1, "untested")}, "drops_limit"),
        ({"confidence": 0.9}, "drops_limit"),
        (limited(0.05), None),
        ({"stress": 2}, None),
        ({"doubts": (replace(LEAK, accepted=True), Doubt("follows_breach", "A note."))}, None),
    ],
)
def test_what_counts_as_a_loss(store, version, change, expected):
    name = store.publish(variant(version, **change), "test").name
    assert found(store, name) == [expected] * bool(expected)


def test_less_stress_loosens_a_limit_and_a_doubt_objects_without_one(store, version):
    store.promote(store.publish(variant(version, stress=2), "test").name, "test")
    assert found(store, "v1") == ["drops_limit"]
    empty = ModelStore(store.root.with_name("empty"))
    empty.publish(variant(version, status="no_limits", limits={}, doubts=(LEAK,)), "test")
    assert (empty.state().champion, found(empty, "v1")) == (None, ["doubted"])


def test_a_shadow_or_a_smaller_share_needs_no_acceptance(store, version, scarf):
    publish_flawed(store, version, "drops_rule")
    assert "lacks the rule LOW" in scarf("models", "challenge", "v2", "--json")["warnings"][0]
    scarf("models", "challenge", "v2", "--share", 0.2, "--force")
    scarf("models", "challenge", "v2", "--share", 0.1)
    assert "drops_rule" in scarf("models", "challenge", "v2", "--share", 0.15, status=1)


def test_only_a_store_that_never_had_a_champion_chooses_one_itself(tmp_path, version):
    store = ModelStore(tmp_path / "new")
    for kind in ("infeasible", "doubted"):
        publish_flawed(store, version, kind)
        assert store.state().champion is None
    with pytest.raises(ObjectedError):
        store.promote("v2", "test")
    store.publish(variant(version), "test")
    assert store.state().champion == "v3"
    (store.root / "state.json").unlink()
    store.publish(variant(version), "test")
    assert store.state().champion is None


def test_a_champion_whose_rules_cannot_be_read_is_replaced_only_on_purpose(store, version):
    store.publish(variant(version), "test")
    next((store.root / "v1").glob("*.family.*")).unlink()
    assert found(store, "v2") == []
    (store.root / "v1" / "manifest.json").write_text("{")
    assert found(store, "v2") == ["drops_rule"]


@pytest.mark.parametrize("kind", [None, *(kind for kind in KINDS if kind != "breached")])
def test_training_writes_a_version_that_it_may_not_promote_and_fails(store, scarf, tmp_path, kind):
    loans, limit = simulate_loans(3000), {"infeasible": 0.001, "drops_limit": 0.2}.get(kind, 0.1)
    if kind == "doubted":
        loans["late_payments"] += 50 * loans[TARGET]
    if kind == "breaks_callers":
        del loans["housing"]
    loans.to_csv(table := tmp_path / "loans.csv", index=False)
    rules = "".join(f"{key} = {getattr(LOW_SCORE, key)!r}\n" for key in ("code", "when", "text"))
    rules = f'[[rules]]\naction = "decline"\n{rules}' * (kind != "drops_rule")
    (config := tmp_path / "c.toml").write_text(f'required = ["amount"]\n{UNTUNED}\n{rules}')
    command = "train", table, "--target", TARGET, "--config", config, "--max-bad-rate", limit
    told = scarf(*command, "--protected", "age", "--promote", status=int(bool(kind)))
    assert store.names() == ["v1", "v2"]
    assert store.state().champion == ("v1" if kind else "v2")
    assert (f"Objection ({kind})" if kind else "v2 is the champion") in told
    if kind in ("infeasible", "doubted"):
        first = scarf(*command, "--store", tmp_path / "first")
        assert f"v1 is held back by an objection ({kind})" in first
        assert ModelStore(tmp_path / "first").state().champion is None


def labelled(count=2500):
    outcomes = simulate_loans(count, 31)[TARGET]
    rows = zip(simulated_applications(count, 31), outcomes, strict=True)
    return {"rows": [{"features": f, "outcome": o} for f, o in rows], "sample": "all_applicants"}


@pytest.mark.parametrize(
    ("kind", "asked"),
    [
        ("infeasible", {"limits": {"max_bad_rate": 0.001}}),
        ("doubted", {}),
        ("drops_rule", {"rules": []}),
        ("drops_limit", {"limits": {"max_bad_rate": None}}),
        ("breaks_callers", {"required": ["amount", "loan_id"], "limits": {"max_bad_rate": 0.1}}),
    ],
)
def test_a_recalibration_is_not_promoted_over_an_objection(store, version, kind, asked):
    if kind == "doubted":
        store.promote(
            store.publish(variant(version, doubts=(LEAK,)), "test").name,
            "x",
            force=True,
        )
    body, before = labelled() | asked | {"promote": True}, store.state()
    for number, row in enumerate(body["rows"]):
        row["features"]["loan_id"] = f"L-{number}"
    child = child_process.answer(store, before.champion, json.dumps(body).encode(), "test")
    assert (child["promoted"], kinds(child["objections"])) == (False, [kind])
    assert (store.state(), store.names()[-1]) == (before, child["version"])


def test_the_command_fails_when_its_child_is_not_promoted(store, scarf, tmp_path):
    simulate_loans(2500, 31).to_csv(table := tmp_path / "new.csv", index=False)
    command = "recalibrate", table, "--sample", "all_applicants", "--max-bad-rate", 0.2
    assert "--accept drops_limit" in scarf(*command)
    assert "Objection (drops_limit)" in scarf(*command, "--promote", status=1)
    assert (store.state().champion, store.names()[-1]) == ("v1", "v3")


def test_a_rollback_during_a_recalibration_stands(store, version, http, monkeypatch):
    store.promote(store.publish(variant(version), "test").name, "test")
    begun, run = threading.Event(), child_process.run
    monkeypatch.setattr(child_process, "run", lambda *asked: begun.set() or run(*asked))
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(http.post, "/recalibrate", json=labelled() | {"promote": True})
        assert begun.wait(60)
        store.rollback("test")
    child = pending.result().json()
    assert (child["parent"], child["promoted"], store.state().champion) == ("v2", False, "v1")
    assert "changed meanwhile" in child["warnings"][-1]


def test_a_challenger_that_breaches_loses_its_share(store, version, http, applications):
    def decided(prefix):
        batch = [
            {"application_id": f"{prefix}{n}", "features": f} for n, f in enumerate(applications)
        ]
        return http.post("/decide/batch", json={"applications": batch}).json()["decisions"]

    store.publish(variant(version), "test")
    http.post("/models/v2/challenge", json={"share": 1}).raise_for_status()
    approved = [one["decision_id"] for one in decided("A") if one["decision"] == "approve"]
    http.post("/outcomes", json={"outcomes": [{"decision_id": i, "outcome": 1} for i in approved]})
    alert = 'scarf_challenger_certificate_state{model_version="v2",state="breached"} 1'
    wait_until(lambda: alert in http.get("/metrics").text)
    turns = itertools.count()  # a worker polls the store
    wait_until(lambda: {one["model_version"] for one in decided(f"B{next(turns)}-")} == {"v1"})
    entry = http.get("/models").json()["history"][-1]
    assert (entry["share"], entry["by"], "defaults" in entry["reason"]) == (0, "the monitor", True)

    terms = {"share": 0.5, "accept": ["breached"], "reason": "The outcomes were swapped"}
    http.post("/models/v2/challenge", json=terms).raise_for_status()
    http.post("/models/v2/challenge", json={"share": 0.2}).raise_for_status()
    assert (
        http.get("/monitor").json()["challenger"]["monitor"]["certificate"]["state"] == "breached"
    )
    assert store.state().challenger.share == 0.2


def test_a_breach_can_be_accepted_before_the_monitor_acts_on_it(store, version, scarf):
    store.challenge(store.publish(variant(version), "test").name, "test", 0.1)
    store.record_finding(store.summary("v2"), BREACH)
    for _ in range(2):
        scarf("models", "challenge", "v2", "--share", 0.1, "--accept", "breached", "--reason", "x")
    store.end_breached_share("v2", BREACH)
    assert [change.share for change in store.state().challenges] == [0.1, 0.1]


def test_a_training_that_began_with_no_champion_replaces_none(store, version):
    name = store.publish(variant(version), "test").name
    assert not promotion.debut(store, None, name, "test", None, is_wanted=True).is_champion


@pytest.mark.parametrize("kind", ["immature", "drift", "contradicted"])
def test_recalibrating_on_the_same_table_does_not_shed_a_doubt(
    store, version, scarf, tmp_path, kind
):
    store.publish(variant(version, doubts=(Doubt(kind, "So it seems."),)), "test")
    simulate_loans(4000, 0).to_csv(table := tmp_path / "same.csv", index=False)
    command = "recalibrate", table, "--version", "v2", "--sample", "all_applicants", "--promote"
    assert f"the doubt {kind}" in scarf(*command, status=1)


def test_figures_from_different_test_rows_are_said_to_be_so(store, version, scarf):
    store.publish(variant(version), "test")
    assert "different rows" not in scarf("models", "list")
    elsewhere = replace(version.summary.provenance, data_sha256="0" * 64)
    store.publish(replace(version, summary=replace(version.summary, provenance=elsewhere)), "test")
    assert "tested on different rows" in scarf("models", "list")
