"""What a release stored must open, whole, in every later one. The fixtures are never remade.

`format-1` holds five small versions of simulated loans (a forest with per-loan costs and a budget,
its approved-only child, a linear model, the paper preset, three classes) and a ledger.
"""

import json
import tarfile
from pathlib import Path

import numpy as np
import orjson
import pytest

from model_store import ModelStore
from scarf_core.features.fingerprints import row_hashes
from scarf_core.scorer import Scorer
from tests.servers import Server, run_scarf

FIXTURE = Path(__file__).parent / "fixtures" / "format-1"
EXPECTED = json.loads((FIXTURE / "expected.json").read_text())


@pytest.fixture
def old_store(tmp_path):
    with tarfile.open(FIXTURE / "store.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    return ModelStore(tmp_path)


def assert_holds(found, expected):
    """Later releases may add fields."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value)
    elif isinstance(expected, list):
        for own, value in zip(found, expected, strict=True):
            assert_holds(own, value)
    else:
        assert found == (pytest.approx(expected, 1e-9) if type(expected) is float else expected)


@pytest.mark.parametrize("name", EXPECTED["answers"])
def test_a_stored_version_gives_the_answers_that_it_gave(old_store, name):
    version = old_store.load(name)
    rows = np.array([version.model.schema.code_row(own) for own in EXPECTED["applications"]])
    answers = orjson.loads(orjson.dumps(Scorer(version.model).answer(rows)))
    for answer, released in zip(answers, EXPECTED["answers"][name], strict=True):
        # Reasons alone are found by today's method.
        assert_holds(answer, {key: own for key, own in released.items() if key != "reasons"})
        assert bool(answer["reasons"]) == bool(released["reasons"])
    assert version.summary.certificate.statement == EXPECTED["statements"][name]


def test_rows_that_fitted_it_are_still_recognised(old_store):
    version = old_store.load("v1")
    rows = np.array([version.model.schema.code_row(EXPECTED["fitted_row"])])
    assert np.isin(row_hashes(rows), version.fitted_rows).all()


def test_a_stored_ledger_shows_repeats_replays_and_grows(old_store, tmp_path):
    call = {"features": EXPECTED["applications"][0]}
    with Server(old_store.root) as server:
        for record in EXPECTED["records"]:
            assert_holds(server.http.get(f"/decisions/{record['decision_id']}").json(), record)
        queued = [own["decision_id"] for own in server.http.get("/referrals").json()["referrals"]]
        open_cases = [r for r in EXPECTED["records"] if r["reply"]["abstained"] and r["request"]]
        assert queued == [own["decision_id"] for own in open_cases if not own["outcome"]] != []
        repeat = server.http.post("/decide", json=call, headers={"Idempotency-Key": "kept"})
        assert repeat.json() == EXPECTED["records"][0]["reply"]
        assert server.http.post("/decide", json=call).json()["model_version"] == "v2"
        assert server.http.get("/monitor").status_code == 200
        assert server.http.post("/models/rollback").json()["champion"] == "v1"
    for command in (
        ("ledger", "replay"),
        ("report", "--version", "v2", "--out", tmp_path / "r.html"),
    ):
        done = run_scarf(*command, store=old_store.root)
        assert done.returncode == 0, done.stderr


def test_reading_an_old_format_changes_no_file(old_store):
    def contents():
        return {path: path.read_bytes() for path in old_store.root.glob("v*/*")}

    before = contents()
    assert [old_store.load(name).name for name in old_store.names()] == list(EXPECTED["answers"])
    assert contents() == before
