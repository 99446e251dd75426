"""One log of who did what, when and why."""

import json

import httpx
import pytest

from app.ledger import timestamps
from model_store.findings import Finding
from scarf_client import Client
from tests.ledger_traffic import record
from tests.models import small_version
from tests.servers import wait_until

LOS = {"Authorization": "Bearer los-token-for-tests"}


def test_every_deed_is_logged_once_and_in_order(http, decide, kinds, scarf, store, ledger, sql):
    store.publish(small_version(seed=1), "test")
    made = decide(kinds["refer"], application_id="A-1").json()
    scarf("models", "challenge", "v2")
    http.post("/models/v2/promote", json={"accept": ["drops_limit"], "reason": "Trial"})
    verdict = {"verdict": "decline", "reasons": ["Thin file"], "note": "Seen"}
    address = f"/decisions/{made['decision_id']}/verdict"
    http.post(address, json=verdict, headers={"Authorization": "Bearer ana-token-for-tests"})
    for _ in range(2):
        http.post("/halt", json={"reason": "Feed down"})
    scarf("resume", "--reason", "Feed back")
    scarf("models", "rollback")
    scarf("ledger", "export", "--reason", "For the auditor")
    scarf("ledger", "erase", "--decision-id", record(ledger, [{}])[0], "--reason", "Request 77")
    sql(
        "UPDATE decisions SET decided_at = ? WHERE sequence <= 20",
        timestamps.from_text("2020-01-01"),
    )
    scarf("ledger", "purge", "--older-than-days", 365, "--yes", "--reason", "Retention")

    events = scarf("audit", "--json")["events"]
    assert [(event["kind"], event["reason"]) for event in events] == [
        *[("promote", None), ("challenge", None), ("end_challenge", None), ("promote", "Trial")],
        *[("verdict", "Thin file"), ("halt", "Feed down"), ("halt", "Feed down")],
        *[("resume", "Feed back"), ("rollback", None), ("export", "For the auditor")],
        *[("erasure", "Request 77"), ("purge", "Retention")],
    ]
    assert events[3]["accepted"][0]["kind"] == "drops_limit"
    assert (events[4]["by"], events[4]["application_id"]) == ("ana", "A-1")
    assert len(scarf("audit").splitlines()) == len(events)

    paged, following = [], "/events?limit=5"
    while following:
        page = http.get(following).json()
        paged, following = paged + page["events"], page["next"]
    assert paged == events
    with Client(str(http.base_url), "los-token-for-tests", trust_env=False) as client:
        assert list(client.events()) == [events[4] | {"reason": None, "note": None}]
        assert list(client.events(after=events[4]["sequence"])) == []


def test_a_halt_works_while_the_ledger_is_down_and_is_logged_afterwards(http, ledger, sql):
    with ledger.database.bulk_step():
        assert http.post("/halt", json={"reason": "Ledger down"}).json()["halted"]
    wait_until(lambda: sql("SELECT 1 FROM events WHERE kind = 'halt' AND reason = 'Ledger down'"))


def test_no_body_stands_in_the_way_of_a_halt(http):
    for body in ("{", json.dumps({"reason": "\0" + "x" * 5000}), '{"reason": 5}'):
        assert http.post("/halt", content=body).json()["halted"]
    assert [event["kind"] for event in http.get("/events").json()["events"]].count("halt") == 3


@pytest.mark.parametrize("url", ["postgresql"], indirect=True)
def test_a_role_that_may_only_read_gets_the_log(ledger, scarf, sql, url, monkeypatch):
    scarf("audit"), scarf("halt")
    sql("CREATE ROLE auditor LOGIN")
    sql("GRANT SELECT ON ALL TABLES IN SCHEMA public TO auditor")
    monkeypatch.setenv("SCARF_DATABASE_URL", str(httpx.URL(url).copy_with(username="auditor")))
    assert "promote v1" in scarf("audit")


def test_workers_that_find_one_breach_agree_on_when(store):
    summary = store.summary()
    first, second = (
        Finding("breached", "Too many", f"2026-01-01T00:00:0{second}Z", 0, ("max_bad_rate",))
        for second in (1, 2)
    )
    assert store.record_finding(summary, first) == store.record_finding(summary, second) == first
