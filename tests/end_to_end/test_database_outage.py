"""Without its ledger the service decides nothing, and it recovers with no restart."""

import sqlite3
from contextlib import closing

from app.ledger.ownership import LEDGER_FILE
from tests.servers import Postgres, Server, open_ledger, wait_until


def assert_refusing(server, body):
    reply = server.http.post("/decide", json=body)
    assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
    assert "decision" not in reply.json()
    assert server.http.get("/health/ready").status_code == 503
    assert server.http.get("/health/live").status_code == 200


def assert_recovers(server, body):
    wait_until(lambda: server.http.get("/health/ready").status_code == 200)
    return wait_until(lambda: server.http.post("/decide", json=body).json().get("decision_id"))


def test_postgres_absent_at_the_start_then_crashed_then_frozen(store, applications):
    body = {"features": applications[0]}
    with Postgres() as postgres:
        postgres.stop()
        with Server(store.root, database_url=postgres.url, ledger_timeout_seconds=1) as server:
            assert_refusing(server, body)
            postgres.start()
            answered = [assert_recovers(server, body)]

            postgres.stop()
            assert_refusing(server, body)
            assert "scarf_ledger_up 0" in server.http.get("/metrics").text
            reply = server.http.get(f"/decisions/{answered[0]}")
            assert reply.status_code == 503
            assert "127.0.0.1" not in reply.text
            postgres.start()
            answered.append(assert_recovers(server, body))

            with postgres.frozen():
                assert "scarf_ledger_up 0" in server.http.get("/metrics").text
                assert_refusing(server, body)
                assert server.http.get(f"/decisions/{answered[0]}").status_code == 503
                assert server.http.post("/halt").status_code == 200
            answered.append(assert_recovers(server, body))
        with open_ledger(store.root, postgres.url) as ledger:
            assert all(map(ledger.find, answered))
    assert "Traceback" not in server.log


def test_a_locked_sqlite_file(store, applications):
    body = {"features": applications[0]}
    with Server(store.root, ledger_timeout_seconds=0.3) as server:
        with closing(sqlite3.connect(store.root / LEDGER_FILE)) as other:
            other.execute("BEGIN IMMEDIATE")
            assert_refusing(server, body)
        answered = assert_recovers(server, body)
    with open_ledger(store.root) as ledger:
        assert [record.decision_id for record in ledger.records()] == [answered]
