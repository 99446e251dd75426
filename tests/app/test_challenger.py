"""A challenger in shadow and with a share: who decides, what is shown, and what is refused."""

import json
import shutil
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from app.backup import back_up
from app.cli.main import build_cli
from app.ledger.records import Entry
from app.loans.replay import replay
from app.monitoring import challenger as shadow
from app.product.lineup import log_of
from app.recalibration.evidence import recorded
from app.serving.challenger import ChallengerWatcher, draw
from app.serving.served import Served
from app.serving.switch import StopSwitch
from model_store import ModelStore
from scarf_core.certification.limits import Limits
from scarf_core.errors import ScarfError
from scarf_core.scorer import Scorer
from tests.models import small_version
from tests.servers import database_url, on_both_databases, open_ledger, wait_until

IDS = [f"A-{n}" for n in range(200)]


@pytest.fixture
def store(store):
    store.publish(small_version(seed=1), by="test")
    return store


def scarf(store, *arguments):
    arguments = [*arguments, "--store", str(store.root)]
    return CliRunner().invoke(build_cli(), arguments, catch_exceptions=False).stdout


def decide_all(http, applications, ids=IDS, **headers):
    batch = [{"application_id": i, "features": f} for i, f in zip(ids, applications, strict=False)]
    reply = http.post("/decide/batch", json={"applications": batch}, headers=headers)
    decisions = reply.raise_for_status().json()["decisions"]
    assert [own["application_id"] for own in decisions] == ids
    return decisions


def taken(decisions):
    return {own["application_id"] for own in decisions if own["model_version"] == "v2"}


def drawn(share, ids=IDS):
    return {own for own in ids if draw("v2", own) < share}


def challenge(http, share):
    return http.post("/models/v2/challenge", json={"share": share}).raise_for_status().json()


def with_schema(version, **changes):
    model = replace(version.model, schema=replace(version.model.schema, **changes))
    return replace(version, model=model)


def test_the_draw_is_the_documented_one():
    assert draw("v2", "A-1") == 0x8EF73950EC4B / 2**48  # printf v2:A-1 | sha256sum


def test_an_id_keeps_its_version_through_every_change_of_share(http, serve, store, applications):
    before, first, second, last = (IDS[at : at + 50] for at in range(0, 200, 50))
    decide_all(http, applications, before)
    challenge(http, 0.3)
    expected = drawn(0.3, first)
    assert taken(decide_all(http, applications, before + first)) == expected != set()
    challenge(http, 0.8)
    expected |= drawn(0.8, second)
    assert taken(decide_all(http, applications, before + first + second)) == expected
    store.challenge("v2", "test", 0.1)
    restarted = serve(store.root)
    assert taken(decide_all(restarted, applications)) == expected | drawn(0.1, last)
    assert http.delete("/models/challenger").json()["challenger"] is None
    assert not taken(decide_all(http, applications))
    with open_ledger(store.root) as ledger:
        assert replay(ledger.records(), store).same == 700


@on_both_databases
def test_the_ledger_knows_who_last_decided_an_id(database, tmp_path):
    made = enumerate([("A", "v1"), ("B", "v1"), ("A", "v2"), ("C", "v2"), (None, "v2")])
    with database_url(database) as url, open_ledger(tmp_path, url) as ledger:
        ledger.append(
            [Entry(str(n), n, v, "refer", None, None, 0, i, "{}", "{}", None) for n, (i, v) in made]
        )
        assert ledger.latest_versions(["A", "B", "new"]) == {"A": "v2", "B": "v1"}


def test_the_champion_keeps_what_the_challenger_cannot_take(serve, store, version, applications):
    store.publish(with_schema(version, ignored=("branch",)), by="test")
    store.challenge("v3", "test", 1)
    http = serve(store.root)

    def answer(application_id, **more):
        body = {"application_id": application_id, "features": applications[0] | more}
        reply = http.post("/decide", json=body)
        return reply.json().get("model_version", reply.status_code)

    assert [answer("A"), answer(None), answer("")] == ["v3", "v1", "v1"]
    assert answer("B", loan_id=7) == "v1"  # only the champion knows this name
    assert answer("C", branch=7) == 422  # and only the challenger this one


def test_a_repeat_gets_its_first_reply_and_a_halt_covers_both(serve, store, applications):
    store.challenge("v2", "test", 0.5)
    http, key = serve(store.root), {"Idempotency-Key": "once"}
    first = decide_all(http, applications, **key)
    http.post("/halt")
    halted = decide_all(http, applications)
    assert taken(halted) == taken(first) == drawn(0.5)
    assert all("halted" in own["referral_causes"] for own in halted)
    http.delete("/models/challenger")
    assert decide_all(http, applications, **key) == first


def test_the_inference_protocol_says_who_decided_each_row(serve, store):
    store.challenge("v2", "test", 0.5)
    http = serve(store.root)
    columns = {"application_id": IDS, "housing": ["None"] * len(IDS)}
    inputs = [{"name": n, "datatype": "BYTES", "shape": [200], "data": columns[n]} for n in columns]
    reply = http.post("/v2/models/scarf/infer", json={"inputs": inputs}).json()
    (versions,) = (own["data"] for own in reply["outputs"] if own["name"] == "model_version")
    assert reply["model_version"] == "v1+v2"
    assert versions == ["v2" if own in drawn(0.5) else "v1" for own in IDS]
    named = http.post("/v2/models/scarf/versions/v1/infer", json={"inputs": inputs}).json()
    assert named["model_version"] == "v1"


def test_a_shadow_decides_nothing_and_is_compared_when_asked(
    http, store, applications, monkeypatch
):
    assert http.post("/models/v2/challenge").json()["share"] == 0
    decisions = decide_all(http, applications)
    scrape = http.get("/metrics").text
    assert not taken(decisions)
    assert [line for line in scrape.splitlines() if "v2" in line and "route=" not in line] == [
        'scarf_challenger_share{model_version="v2"} 0.0'
    ]
    model = store.load("v2").model
    theirs = Scorer(model).answer(np.array([model.schema.code_row(own) for own in applications]))
    expected = Counter(
        (a["decision"], b["decision"]) for a, b in zip(decisions, theirs, strict=True)
    )
    for seen in (http.get("/monitor").json(), json.loads(scarf(store, "monitor", "--json"))):
        table = seen["challenger"]["comparison"]["decisions"]
        assert Counter({(a, b): table[a][b] for a in table for b in table[a]}) == expected
    assert "v2 approve" in scarf(store, "monitor")

    monkeypatch.setattr(shadow, "decide", None)
    seen = http.get("/monitor").json()
    assert (seen["model_version"], seen["drift"]["rows"]) == ("v1", 200)
    assert "could not be scored" in seen["challenger"]["problem"]


def test_a_challengers_breach_is_its_own(serve, store, applications):
    store.publish(small_version(limits=Limits(max_bad_rate=0.15)), by="test")
    store.challenge("v3", "test", 0.5)
    http = serve(store.root, outcome_horizon_days=0)
    outcomes = [
        {"decision_id": own["decision_id"], "outcome": int(own["model_version"] == "v3")}
        for own in decide_all(http, applications)
    ]
    http.post("/outcomes", json={"outcomes": outcomes}).raise_for_status()
    alarm = 'scarf_challenger_certificate_state{model_version="v3",state="breached"} 1.0'
    wait_until(lambda: alarm in http.get("/metrics").text)
    seen = http.get("/monitor").json()
    assert seen["challenger"]["monitor"]["certificate"]["state"] == "breached"
    assert seen["certificate"]["state"] != "breached"
    assert seen["matured"]["defaulted"] == 0 < seen["matured"]["repaid"]


def test_a_lost_challenger_leaves_all_to_the_champion(serve, store, applications, tmp_path, caplog):
    store.challenge("v2", "test", 1)
    http = serve(store.root)
    shutil.move(store.root / "v2", tmp_path / "away")
    wait_until(lambda: http.get("/health/ready").json()["warning"])
    assert not taken(decide_all(http, applications, IDS[:5]))
    assert "The challenger v2 cannot be loaded" in caplog.text
    assert "cannot be loaded" in http.get("/monitor").json()["challenger"]["problem"]
    assert 'scarf_challenger_loaded{model_version="v2"} 0.0' in http.get("/metrics").text
    shutil.move(tmp_path / "away", store.root / "v2")
    wait_until(lambda: not http.get("/health/ready").json()["warning"])
    assert taken(decide_all(http, applications, IDS[:10])) == set(IDS[5:10])


def test_a_worker_that_is_still_loading_waits_only_for_the_challengers_ids(store):
    store.challenge("v2", "test", 1)
    switch = StopSwitch(store, log_of(""))
    switch.read()
    watcher = ChallengerWatcher(
        store, switch, lambda name: Served(store.load(name), None), log_of("")
    )
    assert watcher.choose(["new"], lambda _: {}) is None
    threading.Timer(0.1, watcher.follow).start()
    assert "known" in watcher.choose(["known"], lambda _: {"known": "v2"})[1]


def test_no_call_waits_for_a_challenger_that_is_loaded_or_has_ended(store):
    switch = StopSwitch(store, log_of(""))
    watcher = ChallengerWatcher(
        store, switch, lambda name: Served(store.load(name), None), log_of("")
    )

    def choose(*change):
        store.challenge(*change)
        switch.read()
        return pool.submit(watcher.choose, ["A-1"], lambda _: {"A-1": "v2"})

    with ThreadPoolExecutor(1) as pool:
        waiting = choose("v2", "test", 1)
        wait_until(waiting.running)
        assert not wait([waiting], 0.1).done
        store.end_challenge("test")
        switch.read()
        watcher.follow()
        assert waiting.result(5) is None
        waiting = choose("v2", "test", 1)
        watcher.follow()
        assert waiting.result(5)[1] == choose("v2", "test", 0.5).result(5)[1] == {"A-1"}


def test_a_halt_reaches_a_call_that_waited_for_the_challenger(
    serve, store, applications, monkeypatch
):
    def wait_through_a_halt(self, *_):
        store.set_halted(True, "ops")
        self._switch.read()

    store.challenge("v2", "test", 1)
    http = serve(store.root)
    monkeypatch.setattr(ChallengerWatcher, "choose", wait_through_a_halt)
    assert all("halted" in own["referral_causes"] for own in decide_all(http, applications))


def test_every_change_is_recorded_and_a_new_champion_ends_the_challenge(store, version):
    store.publish(version, by="test")
    assert "in shadow" in scarf(store, "models", "challenge", "v2")
    for _ in range(2):
        assert "10%" in scarf(store, "models", "challenge", "v2", "--share", "0.1")
    store.set_halted(True, "ops")
    store.challenge("v3", "risk", 0.2)
    store.promote("v3", "risk")
    store.challenge("v2", "risk")
    store.rollback("ops")
    store.challenge("v2", "risk")
    for _ in range(2):
        assert "no challenger" in scarf(store, "models", "challenge", "--stop")
    history = store.describe()["history"]
    assert all(own["by"] and own["at"] for own in history)
    assert ", ".join(f"{own['action']} {own['version']}" for own in history) == (
        "promote v1, challenge v2, challenge v2, halt v1, end_challenge v2, challenge v3, "
        "end_challenge v3, promote v3, challenge v2, end_challenge v2, rollback v1, "
        "challenge v2, end_challenge v2"
    )


def test_a_backup_keeps_the_challenge_and_recalibration_its_own_approvals(
    serve, store, applications, tmp_path
):
    store.challenge("v2", "test", 0.5)
    http = serve(store.root)
    approved = [own for own in decide_all(http, applications) if own["decision"] == "approve"]
    outcomes = [{"application_id": own["application_id"], "outcome": 0} for own in approved]
    http.post("/outcomes", json={"outcomes": outcomes}).raise_for_status()
    with open_ledger(store.root) as ledger:
        evidence = recorded(store, ledger, store.load(), horizon_days=0)
    assert 0 < len(evidence.labels) == len(approved) - len(taken(approved)) < len(approved)
    assert not back_up(store, tmp_path / "copy").warnings
    assert ModelStore(tmp_path / "copy").state().challenger.share == 0.5


def test_bad_input_is_refused_and_changes_nothing(http, store, version):
    store.publish(small_version(limits=Limits(max_bad_rate=0.0001)), by="test")
    store.publish(with_schema(version, classes=("paid", "lost")), by="test")
    before = store.challenge("v2", "test")
    for name, share, status, cause in [
        ("v1", 0.1, 409, "is the champion"),
        ("v3", 0, 409, "infeasible"),
        ("v4", 0.1, 409, "same classes"),
        ("v9", 0.1, 404, "no version"),
        *(("v2", share, 422, "share") for share in (-0.1, 10)),
    ]:
        reply = http.post(f"/models/{name}/challenge", json={"share": share})
        assert (reply.status_code, cause in reply.json()["detail"]) == (status, True)
        with pytest.raises(ScarfError, match=cause):
            scarf(store, "models", "challenge", name, "--share", str(share))
    for arguments in ([], ["v2", "--share", "nan"], ["--stop", "--share", "0"], ["v3", "--stop"]):
        with pytest.raises(ScarfError):
            scarf(store, "models", "challenge", *arguments)
    assert store.state() == before
