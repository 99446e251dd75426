"""A retried call is decided once, whichever worker it reaches and whenever."""

import threading
from concurrent.futures import ThreadPoolExecutor

from tests.models import small_version
from tests.servers import Server, database_url, on_both_databases, open_ledger


@on_both_databases
def test_fifty_retries_across_two_workers_leave_one_record(database, store, applications):
    body, rounds = {"features": applications[0]}, 8
    with database_url(database) as url:
        with Server(store.root, workers=2, database_url=url) as server:
            clients = server.worker_clients() + [server.client() for _ in range(48)]
            together = threading.Barrier(len(clients))

            def retry(client, key):
                together.wait()
                return client.post("/decide", json=body, headers={"Idempotency-Key": key})

            with ThreadPoolExecutor(len(clients)) as pool:
                for key in map(str, range(rounds)):
                    replies = list(pool.map(retry, clients, [key] * len(clients)))
                    assert {reply.status_code for reply in replies} == {200}
                    assert len({reply.content for reply in replies}) == 1
                    assert sum("idempotent-replayed" not in r.headers for r in replies) == 1
            for client in clients:
                client.close()
        with open_ledger(store.root, url) as ledger:
            assert len(list(ledger.records())) == rounds

        store.publish(small_version(drop=("housing",)), by="test")
        store.promote("v2", by="test")
        with Server(store.root, database_url=url) as server:
            again = server.http.post("/decide", json=body, headers={"Idempotency-Key": key})
            assert again.content == replies[0].content
            assert server.http.post("/decide", json=body).json()["model_version"] == "v2"
