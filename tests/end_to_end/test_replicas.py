"""Several workers, or several services on one PostgreSQL and one store, behave as one."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from prometheus_client.parser import text_string_to_metric_families

from scarf_client import Client, Outcome
from tests.servers import ADMIN_TOKEN, Postgres, Server, run_scarf, wait_until


def total(client, name):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return sum(s.value for family in families for s in family.samples if s.name == name)


def test_replicas_that_start_together_share_one_ledger(store, applications):
    with Postgres() as postgres, ExitStack() as running:
        replicas = [Server(store.root, database_url=postgres.url).launch() for _ in range(2)]
        for replica in replicas:
            running.callback(replica.stop)
        first, second = (
            running.enter_context(Client(replica.wait().url, ADMIN_TOKEN, trust_env=False))
            for replica in replicas
        )
        decision = first.decide(applications[0], "A-1", idempotency_key="once")
        assert second.decide(applications[0], "A-1", idempotency_key="once") == decision
        assert second.report_outcomes([Outcome(decision.decision_id, 0)]).recorded == 1
        assert first.report_outcomes([Outcome(decision.decision_id, 0)]).repeated == 1
        replicas[0].http.post("/halt")
        wait_until(lambda: second.model()["halted"])
        assert second.decide(applications[0]).decision == "refer"
        assert [total(replica.http, "scarf_window_decisions") for replica in replicas] == [2, 2]


def test_every_worker_counts_all_the_calls(store, applications):
    with Server(store.root, workers=2) as server, ExitStack() as opened:
        workers = [opened.enter_context(closing(client)) for client in server.worker_clients()]

        def call(worker, some):
            return [worker.post("/decide", json={"features": one}).json() for one in some]

        with ThreadPoolExecutor(2) as pool:
            halves = pool.map(call, workers, [applications[:50], applications[50:100]])
            referred = sum(reply["abstained"] for half in halves for reply in half)
        for worker in workers:
            assert total(worker, "scarf_decisions_total") == 100
            assert total(worker, "scarf_severity_count") == 100
            assert total(worker, "scarf_referrals_total") == referred > 0
            assert total(worker, "scarf_abstention_rate") == pytest.approx(referred / 100)

        clash = run_scarf("serve", "--store", store.root, "--port", server.port)
        assert (clash.returncode, clash.stderr.count("\n")) == (1, 1)
        assert "in use" in clash.stderr
        assert server.stop() == 0
