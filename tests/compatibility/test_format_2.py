"""What release 1.1 stored must open, whole, in every later one. The fixtures are never remade.

`format-2` holds three small versions of simulated loans: a blend with rules, directions and a limit
on losses, boosted trees with a budget, and the blend's child, which has other rules and is the
challenger. Its ledger has revision 0004, with verdicts, open referrals and a loss.
"""

import json
import tarfile
from pathlib import Path

import numpy as np
import orjson
import pytest

from model_store import ModelStore
from scarf_core.scorer import Scorer
from tests.in_process import worker_on_a_thread
from tests.servers import run_scarf
from tests.test_stored_formats import assert_holds

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format-2"
EXPECTED = json.loads((FIXTURE / "expected.json").read_text())


@pytest.fixture
def store(tmp_path):
    with tarfile.open(FIXTURE / "store.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    return ModelStore(tmp_path)


@pytest.mark.parametrize("name", EXPECTED["answers"])
def test_a_stored_version_gives_the_answers_that_it_gave(store, name):
    version = store.load(name)
    rows = np.array([version.model.schema.code_row(own) for own in EXPECTED["applications"]])
    answers = orjson.loads(orjson.dumps(Scorer(version.model).answer(rows)))
    assert_holds(answers, EXPECTED["answers"][name])
    assert not version.model.checks_gaps
    assert version.summary.certificate.statement == EXPECTED["statements"][name]


@pytest.mark.parametrize("name", EXPECTED["pooled_loans"])
def test_pooled_scores_stand_for_the_same_loans(store, name):
    scores, labels, _ = store.load(name).held_out.test.loans()
    found = {"rows": len(labels), "defaults": labels.sum(), "mean_score": scores.raw[:, 1].mean()}
    assert_holds(found, EXPECTED["pooled_loans"][name])


def test_the_ledger_and_the_challenge_go_on_where_they_stopped(store):
    records = EXPECTED["records"]
    with worker_on_a_thread(store.root) as http:

        def queue():
            return [own["decision_id"] for own in http.get("/referrals").json()["referrals"]]

        assert_holds(http.get("/models").json(), EXPECTED["state"])
        for record in records:
            assert_holds(http.get(f"/decisions/{record['decision_id']}").json(), record)
        assert queue() == EXPECTED["queue"]
        verdict = http.post(f"/decisions/{queue()[0]}/verdict", json={"verdict": "approve"})
        assert (verdict.status_code, queue()) == (201, EXPECTED["queue"][1:])
        call = {"features": EXPECTED["applications"][0]}
        repeat = http.post("/decide", json=call, headers={"Idempotency-Key": "kept"})
        assert repeat.json() == records[0]["reply"]
        batch = {"applications": [own["request"] for own in records]}
        again = http.post("/decide/batch", json=batch).json()["decisions"]
        assert [own["model_version"] for own in again] == [own["model_version"] for own in records]
    done = run_scarf("ledger", "replay", "--json", store=store.root)
    assert_holds(json.loads(done.stdout), {"same": 2 * len(records), "reasons_not_compared": 0})
