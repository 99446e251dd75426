"""One call's trouble is told to that call, and is not taken for an outage of the ledger."""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg

from app.ledger.ownership import LEDGER_FILE
from app.serving import batcher
from scarf_core.reasons.explainer import Explainer
from tests.in_process import worker_on_a_thread
from tests.servers import Postgres, wait_until


def behind_slow_reasons(http, monkeypatch, seconds, calls):
    """The reply to a batch whose reasons take `seconds`, and to the calls that queue behind it."""
    explain, begun = Explainer.explain, threading.Event()

    def slow_once(*given):
        if not begun.is_set():
            begun.set()
            time.sleep(seconds)
        return explain(*given)

    monkeypatch.setattr(Explainer, "explain", slow_once)
    with ThreadPoolExecutor(len(calls) + 1) as pool:
        slow = pool.submit(http.post, "/decide/batch", json={"applications": [{"features": {}}]})
        assert begun.wait(30)
        queued = list(pool.map(lambda call: http.post("/decide", json=call), calls))
        return slow.result(), queued


def test_slow_reasons_do_not_use_up_the_time_for_the_ledger(store, monkeypatch):
    with worker_on_a_thread(store.root, ledger_timeout_seconds=0.5) as http:
        slow, queued = behind_slow_reasons(http, monkeypatch, 2, [{"features": {}}] * 3)
    assert {reply.status_code for reply in (slow, *queued)} == {200}


def test_reasons_that_take_too_long_fail_their_own_call(store, monkeypatch):
    monkeypatch.setattr(batcher, "QUICK_SECONDS", 3)
    with worker_on_a_thread(store.root) as http:
        slow, queued = behind_slow_reasons(http, monkeypatch, 4.5, [{"features": {}}] * 3)
    assert slow.status_code == 503
    assert "The model took over" in slow.text
    assert {reply.status_code for reply in queued} == {200}


def test_a_value_that_the_database_cannot_encode_fails_its_own_call(store, monkeypatch, caplog):
    calls = [{"application_id": name, "features": {}} for name in ("Zoë", "Żaneta", "Zoe")]
    with Postgres() as postgres:
        with psycopg.connect(postgres.url, autocommit=True) as connection:
            connection.execute("CREATE DATABASE old ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
        url = postgres.url.removesuffix("postgres") + "old"
        with worker_on_a_thread(store.root, database_url=url) as http:
            _, replies = behind_slow_reasons(http, monkeypatch, 0.5, calls)
            assert http.get("/health/ready").status_code == 200
    assert [reply.status_code for reply in replies] == [200, 422, 200]
    assert "cannot encode" in replies[1].text
    assert "aneta" not in replies[1].text + caplog.text


def test_with_no_traffic_the_log_says_once_why_the_service_is_not_ready(store, tmp_path, caplog):
    caplog.set_level(logging.INFO, "scarf")
    with worker_on_a_thread(store.root) as http:
        wait_until(lambda: http.get("/health/ready").is_success)
        moved = (store.root / LEDGER_FILE).rename(tmp_path / LEDGER_FILE)
        assert {http.get("/health/ready").status_code for _ in range(3)} == {503}
        moved.rename(store.root / LEDGER_FILE)
        wait_until(lambda: http.get("/health/ready").is_success)
    assert caplog.text.count("deleted or replaced") == 1
    assert "can be written again" in caplog.text
