"""No answered decision is lost. `SCARF_TEST_KILLS` sets how often the server is killed."""

import os
import random

import httpx
import psutil

from app.loans.replay import replay
from tests.servers import Server, database_url, on_both_databases, open_ledger, wait_until
from tests.traffic import traffic

KILLS = int(os.environ.get("SCARF_TEST_KILLS", 3))


@on_both_databases
def test_every_answer_survives_sigkill_and_replays(database, store, applications):
    received, chance = [], random.Random(0)
    with database_url(database) as url:
        for _ in range(KILLS):
            with (
                Server(store.root, database_url=url) as server,
                traffic([server.client() for _ in range(8)], applications) as seen,
            ):
                seen.wait_for(chance.randint(30, 150))
                server.kill()
            assert seen.failures
            received += seen.decisions
        with open_ledger(store.root, url) as ledger:
            stored = {record.decision_id: record.describe() for record in ledger.records()}
            replayed = replay(ledger.records(), store)
    for features, reply in received:
        record = stored[reply["decision_id"]]
        assert (record["request"]["features"], record["reply"]) == (features, reply)
    assert replayed.same == len(stored) >= len(received)


def test_sigterm_answers_every_call_that_it_records(store, applications):
    with (
        Server(store.root) as server,
        traffic([server.client() for _ in range(8)], applications) as seen,
    ):
        seen.wait_for(50)
        assert server.stop() == 0
    with open_ledger(store.root) as ledger:
        recorded = {record.decision_id for record in ledger.records()}
    assert recorded == {reply["decision_id"] for _, reply in seen.decisions}
    assert all(isinstance(failure, httpx.TransportError) for failure in seen.failures)
    assert "Traceback" not in server.log


def test_workers_do_not_outlive_a_killed_supervisor(store):
    with Server(store.root, workers=2) as server:
        workers = psutil.Process(server.process.pid).children()
        server.process.kill()
        assert workers
        wait_until(lambda: not any(map(_is_working, workers)))


def _is_working(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
