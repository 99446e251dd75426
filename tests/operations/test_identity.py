"""A worker knows when its ledger or its version is no longer the one on disk."""

import json
import shutil

import pytest

from tests.models import small_version
from tests.servers import Server, database_url, open_ledger, run_scarf, wait_until


@pytest.fixture
def call(applications):
    return lambda server: server.http.post("/decide", json={"features": applications[0]})


def test_nothing_is_answered_into_a_ledger_that_was_replaced(store, call, tmp_path):
    with Server(store.root) as server:
        before = call(server).json()["decision_id"]
        backup = shutil.copytree(store.root, tmp_path / "backup")
        shutil.rmtree(store.root)
        assert call(server).status_code == 503
        assert not store.root.exists()  # which a restore would then land inside
        backup.rename(store.root)
        assert {call(server).status_code for _ in range(20)} == {503}
        assert server.http.get("/health/ready").status_code == 503
        assert "scarf_ledger_up 0" in server.http.get("/metrics").text
        wait_until(lambda: "deleted or replaced" in server.log)
        server.stop()
        after = call(server.launch().wait()).json()["decision_id"]
    with open_ledger(store.root) as ledger:
        assert [record.decision_id for record in ledger.records()] == [before, after]


def test_nothing_is_answered_into_a_log_that_was_deleted(store, call):
    with Server(store.root) as server:
        before = call(server).json()["decision_id"]
        (store.root / "ledger.sqlite3-wal").unlink()
        assert {call(server).status_code for _ in range(5)} == {503}
        assert server.http.get("/health/ready").status_code == 503
        wait_until(lambda: "-wal was deleted" in server.log)
        server.kill()
    with open_ledger(store.root) as ledger:
        assert ledger.find(before)


def test_another_version_of_the_same_name_inherits_nothing(store, applications, tmp_path):
    backup = shutil.copytree(store.root, tmp_path / "backup")
    old = store.publish(small_version(seed=1), by="test")
    store.promote("v2", by="test")
    batch = {"applications": [{"features": features} for features in applications]}
    with (
        database_url("postgresql") as url,
        Server(store.root, database_url=url, outcome_horizon_days="0") as server,
    ):

        def approvals_counted():
            return sum(filter(None, server.http.get("/monitor").json()["matured"].values()))

        def decide_and_report():
            decisions = server.http.post("/decide/batch", json=batch).json()["decisions"]
            outcomes = [{"decision_id": own["decision_id"], "outcome": 0} for own in decisions]
            server.http.post("/outcomes", json={"outcomes": outcomes})
            approved = sum(own["decision"] == "approve" for own in decisions)
            wait_until(lambda: approvals_counted() == approved, 10)
            return server.http.get(f"/decisions/{decisions[0]['decision_id']}").json()

        assert decide_and_report()["model_checksum"] == old.summary.checksum
        restored = type(store)(backup)
        new = restored.publish(small_version(seed=2), by="test")
        restored.promote(new.name, by="test")
        shutil.rmtree(store.root)
        backup.rename(store.root)
        wait_until(lambda: server.http.get("/model").json().get("checksum") == new.summary.checksum)
        assert (new.name, approvals_counted()) == ("v2", 0)
        assert decide_and_report()["model_checksum"] == new.summary.checksum
        done = run_scarf("ledger", "replay", "--json", store=store.root, database_url=url)
    replayed = json.loads(done.stdout)
    assert (replayed["same"], replayed["different"], replayed["version_missing"]) == (200, 0, 200)
    assert (done.returncode, "does not hold" in done.stderr) == (1, True)
