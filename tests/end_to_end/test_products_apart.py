"""With real workers and databases, no product's trouble is another's."""

import sqlite3
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psycopg

from app.ledger.ownership import LEDGER_FILE
from model_store import ModelStore
from tests.servers import Server, database_url, on_both_databases, open_ledger, wait_until

NAMES = "cards", "auto", "home"


@contextmanager
def locked_ledger(store, url):
    if url:
        with psycopg.connect(url) as connection:
            connection.execute("LOCK TABLE scarf_cards.decisions IN ACCESS EXCLUSIVE MODE")
            yield
    else:
        with closing(sqlite3.connect(store / LEDGER_FILE, timeout=60)) as connection:
            connection.execute("BEGIN EXCLUSIVE")
            yield


@on_both_databases
def test_a_halt_a_lock_a_flood_or_damage_fails_no_call_of_another(
    tmp_path, version, applications, database
):
    stores = {name: tmp_path / name for name in NAMES}
    for folder in stores.values():
        ModelStore(folder).publish(version, "test")
    call, done, answered = {"features": applications[0]}, threading.Event(), Counter()
    batch = {"applications": [{"features": one} for one in applications]}

    def keep_calling(worker):
        while not done.wait(0.02):
            for name in NAMES[1:]:
                reply = worker.post(f"/products/{name}/decide", json=call).raise_for_status().json()
                assert "halted" not in reply["referral_causes"]
                answered[name, worker] += 1
            worker.get("/health/ready").raise_for_status()

    def cards(path="/decide", body=call):
        with server.client() as http:
            return http.post(f"/products/cards{path}", json=body)

    def others_go_on():
        goal = answered.total() + 20
        wait_until(lambda: answered.total() >= goal or any(caller.done() for caller in callers))

    with (
        database_url(database) as url,
        Server(stores, 2, database_url=url, max_queued=4, ledger_timeout_seconds=3) as server,
        ThreadPoolExecutor(34) as pool,
    ):
        workers = server.worker_clients()
        callers = [pool.submit(keep_calling, worker) for worker in workers]
        try:
            cards("/halt", None).raise_for_status()
            wait_until(lambda: "halted" in cards().json()["referral_causes"])
            others_go_on()

            with locked_ledger(stores["cards"], url):
                assert {reply.status_code for reply in pool.map(lambda _: cards(), range(32))} == {
                    503
                }
                assert 'scarf_ledger_up{product="auto"} 1' in server.http.get("/metrics").text
            others_go_on()

            flood = pool.map(lambda n: cards(*("/decide/batch", batch) * (n % 4 == 0)), range(200))
            assert {reply.status_code for reply in flood} <= {200, 503}

            (stores["cards"] / "v1" / "manifest.sha256").write_text("0" * 64)
            wait_until(lambda: cards().status_code == 503)
            others_go_on()
        finally:
            done.set()
        for caller, worker in zip(callers, workers, strict=True):
            caller.result()
            worker.close()
        for name in NAMES[1:]:
            with open_ledger(stores[name], url) as ledger:
                assert len(list(ledger.records())) == sum(answered[name, w] for w in workers)
