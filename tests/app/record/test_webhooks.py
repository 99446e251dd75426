"""What webhooks carry, where they begin, and how they get past a bad receiver."""

import asyncio
import logging
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from app.ledger import timestamps
from app.ledger.events import NewEvent, all_events, log_event
from app.ledger.outbox import Outbox
from app.monitoring import alarm_log
from app.settings import Settings
from app.webhooks import endpoint, sender
from app.webhooks.messages import message_id
from model_store import ModelStore
from scarf_core.errors import SettingsError
from tests.in_process import worker_on_a_thread
from tests.ledger_traffic import erase, monitoring, record
from tests.receiver import SECRET, Receiver
from tests.servers import wait_until

on_sqlite = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


@pytest.fixture
def receiver(monkeypatch):
    for name in ("POLL_SECONDS", "FIRST_PAUSE_SECONDS", "LONGEST_PAUSE_SECONDS"):
        monkeypatch.setattr(sender, name, 0.02)
    with Receiver() as started:
        yield started


@contextmanager
def sending(receiver, store, url=None, **settings):
    with worker_on_a_thread(store.root, database_url=url, **receiver.settings, **settings) as http:
        yield http


def breach(ledger, version, days_ago=0):
    at = timestamps.now() - days_ago * timestamps.DAY
    log_event(ledger.database, NewEvent("breach", "test", None, {"version": version}, at))


def breached(receiver):
    return [data["version"] for data in receiver.accepted("breach")]


def backlog(http):
    return float(
        re.search(r"\nscarf_webhook_backlog_age_seconds (.+)", http.get("/metrics").text)[1]
    )


@on_sqlite
def test_a_verdict_carries_only_ids_and_loses_one_to_an_erasure(
    receiver, store, ledger, applications
):
    receiver.answer = lambda _: 503
    with sending(receiver, store) as http:
        sent = {"application_id": "A-1", "customer_id": "C-1", "features": applications[0]}
        made = http.post("/decide", json=sent).json()["decision_id"]
        verdict = {"verdict": "decline", "reasons": ["Thin file"], "note": "Earns 900"}
        http.post(f"/decisions/{made}/verdict", json=verdict).raise_for_status()
        first = wait_until(lambda: receiver.answered(503))[0]
        erase(ledger.database, decision_ids=[made])
        wait_until(lambda: receiver.answered(503)[-1] != first)
    (event,) = (event for event in all_events(ledger.database) if event["kind"] == "verdict")
    data = {"product": None, "sequence": event["sequence"], "decision_id": made}
    data |= {"application_id": "A-1", "verdict": "decline", "lower_amount": None}
    assert first == {"type": "verdict", "timestamp": event["at"], "data": data}
    assert receiver.answered(503)[-1]["data"] == data | {"application_id": None}
    assert len({name for name, *_ in receiver.calls}) == 1


def test_history_is_not_replayed_and_nothing_since_the_start_is_missed(
    receiver, store, ledger, url, sql
):
    breach(ledger, "from a wrong clock", days_ago=-900)
    breach(ledger, "old", days_ago=900)
    sql("ALTER TABLE webhook_cursor RENAME TO unreachable")
    with sending(receiver, store, url):
        breach(ledger, "before the cursor")
        sql("ALTER TABLE unreachable RENAME TO webhook_cursor")
        wait_until(lambda: sql("SELECT 1 FROM webhook_cursor WHERE event_sequence >= 3"))
    breach(ledger, "while stopped", days_ago=1)
    with sending(receiver, store, url):
        wait_until(lambda: "while stopped" in breached(receiver))
    assert breached(receiver) == ["before the cursor", "while stopped"]


def test_a_refused_event_lets_others_pass_and_is_never_dropped(
    receiver, store, ledger, url, monkeypatch
):
    monkeypatch.setattr(sender, "DEFERRAL_SECONDS", 0.1)
    receiver.answer = lambda payload: 400 if payload["data"]["version"] == "refused" else 204
    with sending(receiver, store, url) as http:
        for version in ("refused", "refused", "later"):
            breach(ledger, version)
        wait_until(lambda: len(receiver.answered(400)) > 2 * sender.MOST_REFUSALS + 2)
        assert breached(receiver) == ["later"]
        wait_until(lambda: backlog(http) > 0)
        receiver.answer = lambda _: 204
        wait_until(lambda: backlog(http) == 0)
    assert breached(receiver) == ["later", "refused", "refused"]


@on_sqlite
def test_an_unavailable_receiver_keeps_the_order(receiver, store, ledger):
    receiver.answer = lambda _: 503
    with sending(receiver, store):
        breach(ledger, "first"), breach(ledger, "second")
        wait_until(lambda: len(receiver.calls) > sender.MOST_REFUSALS + 1)
    assert {payload["data"]["version"] for payload in receiver.answered(503)} == {"first"}


def test_products_are_named_and_one_that_hangs_holds_up_no_other(receiver, store, version, serve):
    other = ModelStore(store.root.with_name("auto"))
    other.publish(version, by="test")
    receiver.answer = lambda payload: "hang" if payload["data"]["product"] == "auto" else 204
    http = serve({"cards": store.root, "auto": other.root}, **receiver.settings)
    http.post("/products/auto/halt").raise_for_status()
    wait_until(lambda: receiver.answered("hang"))
    http.post("/products/cards/halt").raise_for_status()
    (data,) = wait_until(lambda: receiver.accepted("halt"))
    assert data == {"product": "cards", "sequence": 2, "version": "v1"}
    assert len({name for name, *_ in receiver.calls}) == 2


def test_a_restored_ledger_repeats_no_id():
    before, after = ({"sequence": 7, "at": f"2026-01-0{day}"} for day in (1, 2))
    assert message_id("same", "", before) != message_id("same", "", after)


def test_one_sender_at_a_time_until_its_lease_lapses(ledger, sql):
    outbox = Outbox(ledger.database, ["breach"])
    outbox.start(timestamps.now())
    breach(ledger, "v1")
    with ThreadPoolExecutor(4) as pool:
        (lease,) = filter(None, pool.map(outbox.take, [300] * 8))
    outbox.renew(lease, 0)
    successor = outbox.take(300)
    outbox.renew(lease, 0)  # which it has lost
    assert (successor.event, outbox.take(300)) == (lease.event, None)
    sql("UPDATE webhook_cursor SET until = until + ?", timestamps.DAY)  # the clock went back
    outbox.delivered(outbox.take(300))
    assert (outbox.take(300), outbox.backlog_seconds()) == (None, 0)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [("drip", "no answer in 0.5 seconds"), (307, "status 307"), ("flood", None)],
)
def test_an_attempt_ends_whatever_the_receiver_sends(receiver, monkeypatch, answer, cause):
    if answer == "drip":
        monkeypatch.setattr(endpoint, "DEADLINE_SECONDS", 0.5)
    receiver.answer = lambda _: answer
    failure = asyncio.run(endpoint.Endpoint(Settings(**receiver.settings)).post("msg_1", "{}"))
    assert (failure and failure.cause) == cause
    assert len(receiver.calls) <= 1


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[
            ("url", one)
            for one in (None, "ftp://localhost/a", "localhost/a", "http://localhost:99999")
        ],
        *[("secret", one) for one in (None, SECRET[6:], SECRET[:34], SECRET.replace("=", "é"))],
    ],
)
def test_an_unusable_setting_is_named_and_not_quoted(name, value):
    given = {"webhook_url": "https://localhost", "webhook_secret": SECRET, f"webhook_{name}": value}
    with pytest.raises(SettingsError, match=f"SCARF_WEBHOOK_{name.upper()}") as refusal:
        sender.check_webhook(Settings(**given), logging.getLogger(__name__))
    assert str(value) not in str(refusal.value)


def test_plain_http_gets_a_warning_unless_on_loopback(caplog):
    for address in (
        "http://los.invalid",
        "https://los.invalid",
        "http://[::1]",
        "http://localhost",
    ):
        settings = Settings(webhook_url=address, webhook_secret=SECRET)
        sender.check_webhook(settings, logging.getLogger(__name__))  # which connects to nothing
    assert caplog.text.count("not https") == 1


def test_workers_log_each_change_of_an_alarm_once(ledger, store, applications, monkeypatch, scarf):
    with monitoring(ledger, store, window=200) as look:
        record(ledger, applications)
        quiet = look().drift
        record(ledger, [features | {"housing": None} for features in applications])
        gappy = look().drift
    workers = [alarm_log.AlarmLog(ledger.database) for _ in range(4)]

    def logged_after(*drifts):
        with ThreadPoolExecutor(len(workers)) as pool:
            for drift in drifts:
                list(pool.map(lambda worker, drift=drift: worker.note("v1", drift), workers))
        found = all_events(ledger.database)
        return [event["kind"] for event in found if event.get("alarm") == "missingness"]

    assert logged_after(quiet, gappy, quiet, gappy, quiet) == ["alarm"]
    monkeypatch.setattr(alarm_log, "QUIET_SECONDS", 0)
    assert logged_after(gappy, quiet, quiet, gappy) == ["alarm", "alarm_cleared", "alarm"]
    listed = scarf("audit")
    assert "alarm on v1 (housing) by the monitor: The missingness alarm is firing.\n" in listed
    assert "alarm cleared on v1 by the monitor: The missingness alarm has stopped.\n" in listed
