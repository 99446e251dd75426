"""On PostgreSQL a row may become visible after its successors. No follower skips it."""

import json
import random
from contextlib import ExitStack

from app.ledger import tables, timestamps
from app.ledger.seals.sealing import Sealer
from app.ledger.seals.verifying import verify
from tests.ledger_traffic import REPLY, monitoring
from tests.servers import Postgres, Server, open_ledger, wait_until


def test_each_worker_counts_as_a_fresh_process_does_at_every_quiet_moment(store, applications):
    rng = random.Random(0)
    made_by = {"model_version": "v1", "model_checksum": store.checksum("v1"), "position": 0}
    made_by |= {"decision": "approve", "features": json.dumps(applications[0]), "reply": REPLY}
    batch = {"applications": [{"features": sent} for sent in applications[:30]]}
    with (
        Postgres() as postgres,
        Server(store.root, 2, database_url=postgres.url, outcome_horizon_days="0") as server,
        open_ledger(store.root, postgres.url) as ledger,
        ExitStack() as clients,
    ):
        workers, sealer, approvals = server.worker_clients(), Sealer(ledger.database), 0
        for worker in workers:
            clients.callback(worker.close)
        for _ in range(4):
            slow, ids = [], []
            for _ in range(rng.randint(1, 3)):
                slow.append(ExitStack())
                connection = slow[-1].enter_context(ledger.database.transaction())
                now = timestamps.now()
                late = timestamps.new_decision_ids(now, rng.randint(1, 40))
                rows = [made_by | {"decision_id": one, "decided_at": now} for one in late]
                connection.execute(tables.decisions.insert(), rows)
                made = rng.choice(workers).post("/decide/batch", json=batch).json()["decisions"]
                answered = [one["decision_id"] for one in made if one["decision"] == "approve"]
                outcomes = [{"decision_id": one, "outcome": rng.random() < 0.2} for one in answered]
                for worker in workers:  # which makes each of them count
                    worker.post("/outcomes", json={"outcomes": outcomes}).raise_for_status()
                ids += late + answered
            rng.shuffle(slow)
            for transaction in slow:
                sealer.seal()
                transaction.close()
            approvals += len(ids)
            with monitoring(ledger, store, outcome_horizon_days=0) as look:
                fresh = vars(look().matured)
            assert fresh["repaid"] + fresh["defaulted"] + fresh["unknown"] == approvals
            for worker in workers:
                wait_until(lambda w=worker, f=fresh: w.get("/monitor").json()["matured"] == f)
        sealer.seal()
        found = verify(ledger.database)
        assert (found.faults, found.unsealed.total()) == ([], 0)
