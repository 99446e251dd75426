"""The champion and the stop switch change under load, in every worker."""

import numpy as np
import orjson

from scarf_core.scorer import Scorer
from tests.models import small_version
from tests.servers import Server, database_url, on_both_databases, run_scarf, wait_until
from tests.traffic import traffic


@on_both_databases
def test_promotion_under_load_fails_no_call_and_mixes_no_versions(database, store, applications):
    store.publish(small_version(seed=1), by="test")
    with database_url(database) as url, Server(store.root, 2, database_url=url) as server:
        workers = server.worker_clients()

        def all_serve(version):
            return all(worker.get("/model").json()["version"] == version for worker in workers)

        callers = server.worker_clients() + server.worker_clients()
        with traffic(callers, applications) as seen:
            for path, version in [("/models/v2/promote", "v2"), ("/models/rollback", "v1")] * 3:
                assert server.http.post(path).json()["champion"] == version
                wait_until(lambda version=version: all_serve(version))
                seen.wait_for(20)
        for worker in workers:
            worker.close()

    assert seen.failures == []
    assert all(len({reply["model_version"] for reply in call}) == 1 for call in seen.calls)
    for name in ("v1", "v2"):
        model = store.load(name).model
        cases = [case for case in seen.decisions if case[1]["model_version"] == name]
        rows = np.array([model.schema.code_row(features) for features, _ in cases])
        expected = orjson.loads(orjson.dumps(Scorer(model).answer(rows)))
        assert all(
            a.items() <= reply.items() for a, (_, reply) in zip(expected, cases, strict=True)
        )


def test_the_halt_command_reaches_a_server_and_survives_its_restart(store, applications):
    def causes(server):
        return server.http.post("/decide", json={"features": applications[0]}).json()[
            "referral_causes"
        ]

    with Server(store.root) as server:
        assert run_scarf("halt", "--store", store.root).returncode == 0
        wait_until(lambda: "halted" in causes(server))
    with Server(store.root) as server:
        assert "halted" in causes(server)
        assert server.http.post("/resume").json()["halted"] is False
        assert "halted" not in causes(server)
