"""Today's code against release 1.0 itself, which is installed from this repository's history."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from model_store import ModelStore
from tests import servers
from tests.models import simulated_applications, small_version
from tests.real_data import unavailable
from tests.servers import ADMIN_TOKEN, Server, database_url, on_both_databases, run_scarf
from training.simulation import TARGET, simulate_loans

COMMIT = "667dfd9"
REPOSITORY = Path(__file__).parents[2]
FIXTURE = REPOSITORY / "tests" / "fixtures" / "release-1.0"
LABELS = simulate_loans(1200, 99)[TARGET].tolist()
APPLICATIONS = [
    {"application_id": f"A-{number}", "features": features}
    for number, features in enumerate(simulated_applications(1200, 99))
]
ODD = {"application_id": "Zoë", "features": {"amount": "9600", "purpose": "yacht", "age": None}}
TENSOR = {"name": "amount", "datatype": "FP64", "shape": [2], "data": [12000, None]}
GAP_WORDS = {"name": "housing", "datatype": "BYTES", "shape": [2], "data": ["None", "nan"]}


def python(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def scarf(*arguments, **settings):
    done = run_scarf(*arguments, "--json", **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def release_1_0(tmp_path_factory):
    """Inside `with release_1_0():`, every new process, `scarf` included, runs that release."""
    folder = tmp_path_factory.mktemp("release-1.0")
    source, installed = folder / "source.tar", folder / "installed"
    archive = ["git", "-C", REPOSITORY, "archive", "--prefix=scarf/", "--output", source, COMMIT]
    if not shutil.which("git") or subprocess.run(archive, capture_output=True).returncode:
        unavailable(f"commit {COMMIT}, release 1.0, is not in this checkout's history")
    python("-m", "pip", "install", "--quiet", "--no-deps", "--target", installed, source)

    @contextmanager
    def running():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(servers, "SCARF", installed / "bin" / "scarf")
            patch.setenv("PYTHONPATH", str(installed))
            patch.setenv("NUMBA_CACHE_DIR", str(folder / "kernels"))
            patch.chdir(folder)  # since Python looks in the working directory first
            yield

    # Today's code is installed too, and would pass every test against itself.
    packages = "app, model_store, scarf_core, training"
    with running():
        files = python("-c", f"import {packages}\nfor own in {packages}: print(own.__file__)")
    assert {Path(file).parents[1] for file in files.splitlines()} == {installed}
    return running


@pytest.fixture(scope="module")
def old_versions(release_1_0, tmp_path_factory):
    """v1 is a forest with per-loan costs, a limit and a budget, and v2 is linear."""
    folder = tmp_path_factory.mktemp("trained")
    simulate_loans(3000).to_csv(folder / "loans.csv", index=False)
    with release_1_0():
        for family in ("forest", "linear"):
            config = FIXTURE / f"{family}.toml"
            scarf("train", folder / "loans.csv", "--config", config, store=folder / "models")
    return folder / "models"


def post(server, path, body=None, key=None):
    reply = server.http.post(path, json=body, headers={"Idempotency-Key": key} if key else {})
    assert reply.is_success, reply.text
    return reply


def do_business(server):
    """Decide in every way and with every version. Gives the keyed calls, with their replies."""
    keyed = {}

    def decide(key, path, body):
        keyed[key] = path, body, post(server, path, body, key)
        return keyed[key][-1].json()

    post(server, "/decide", APPLICATIONS[0])
    decide("single", "/decide", ODD)
    decide('"single"', "/decide", APPLICATIONS[2])  # to 1.0, another key
    decide('"quoted"', "/decide", APPLICATIONS[3])
    decide("tensors", "/v2/models/scarf/infer", {"inputs": [TENSOR, GAP_WORDS]})
    decisions = decide("batch", "/decide/batch", {"applications": APPLICATIONS})["decisions"]
    assert {own["decision"] for own in decisions} == {"approve", "decline", "refer"}
    outcomes = [
        {"decision_id": own["decision_id"], "outcome": label, "observed_at": "2020-01-31"}
        for own, label in zip(decisions, LABELS, strict=True)
    ]
    assert post(server, "/outcomes", {"outcomes": outcomes}).json()["recorded"] == len(LABELS)
    post(server, "/halt")
    assert "halted" in decide("halted", "/decide", APPLICATIONS[1])["referral_causes"]
    post(server, "/resume")
    child = post(server, "/recalibrate", {"outcome_horizon_days": 0}).json()
    assert (child["version"], child["certificate"]["sample"]) == ("v3", "approved_only")
    for name in ("v2", "v3"):
        post(server, f"/models/{name}/promote")
        batch = decide(name, "/decide/batch", {"applications": [ODD, *APPLICATIONS[:100]]})
        assert batch["decisions"][0]["model_version"] == name
    return keyed


def version_files(store):
    return {path: path.read_bytes() for path in store.glob("v*/*")}


def assert_holds(found, released):
    """Later releases may add fields."""
    if isinstance(released, dict):
        for key, value in released.items():
            assert_holds(found[key], value)
    elif isinstance(released, list):
        for own, value in zip(found, released, strict=True):
            assert_holds(own, value)
    else:
        assert found == released


@on_both_databases
def test_what_1_0_wrote_opens_replays_and_repeats(release_1_0, old_versions, database, tmp_path):
    store = shutil.copytree(old_versions, tmp_path / "models")
    with database_url(database) as url:
        with release_1_0(), Server(store, database_url=url) as server:
            keyed = do_business(server)
            with_outcome = keyed["batch"][-1].json()["decisions"][0]["decision_id"]
            paths = ("/model", "/models", f"/decisions/{with_outcome}")
            shown = {path: server.http.get(path).raise_for_status().json() for path in paths}
        written = version_files(store)
        assert (store / "ledger.sqlite3").exists() == (database == "sqlite")

        with Server(store, database_url=url) as server:
            for path, released in shown.items():
                assert_holds(server.http.get(path).json(), released)
            for key in ("batch", "v2", "v3"):  # each version's cases open in the console
                case = keyed[key][-1].json()["decisions"][0]["decision_id"]
                assert "Typical approved" in server.http.get(f"/console/cases/{case}").text
            assert "Certificate" in server.http.get("/console/overview").raise_for_status().text
            for key, (path, body, first) in keyed.items():
                again = post(server, path, body, key)
                if key == "tensors":  # which are made anew from the stored replies
                    outputs = {own["name"]: own for own in again.json()["outputs"]}
                    assert_holds(outputs, {own["name"]: own for own in first.json()["outputs"]})
                else:
                    assert again.content == first.content, key
                assert again.headers["idempotent-replayed"] == "true"
            for key, respelt in (('"quoted"', "quoted"), ("halted", '"halted"')):
                path, body, first = keyed[key]
                assert post(server, path, body, respelt).content == first.content
            assert post(server, "/decide", ODD).json()["model_version"] == "v3"
            assert post(server, "/models/rollback").json()["champion"] == "v2"

        replay = scarf("ledger", "replay", store=store, database_url=url)
    # Five single calls, two tensor rows and three batches by 1.0, and one call today.
    count = 5 + 2 + len(APPLICATIONS) + 2 * 101 + 1
    assert_holds(replay, {"replayed": count, "same": count, "different": 0, "unreadable": 0})
    assert 0 < replay["reasons_not_compared"] < count
    assert version_files(store) == written


def test_the_client_of_1_0_works_against_todays_service(release_1_0, store):
    with Server(store.root) as server:
        with release_1_0():
            seen = json.loads(python(FIXTURE / "caller.py", server.url, ADMIN_TOKEN))
        for decision in (seen["single"], *seen["batch"]):
            stored = server.http.get(f"/decisions/{decision['decision_id']}").json()
            assert decision.pop("probabilities") is None
            assert_holds(stored["reply"], decision)
            assert stored["outcome"] == "1"
    assert seen["again"]["decision_id"] == seen["single"]["decision_id"]
    assert [own["application_id"] for own in seen["batch"]] == ["A-2", "A-3"]
    assert seen["single"]["reasons"]
    assert_holds(seen["receipt"], {"recorded": 3, "unknown": ["unheard of"]})
    assert_holds(seen["model"], {"version": "v1", "actions": ["approve", "decline", "refer"]})
    assert seen["refusal"] == [422, "applications[1].features.amont", 1]


def test_1_0_refuses_a_version_that_is_written_today(release_1_0, tmp_path):
    # It ignores keys that it does not know, so it would decide without the rules in them.
    ModelStore(tmp_path).publish(small_version(), by="test")
    with release_1_0():
        done = run_scarf("models", "show", "v1", store=tmp_path)
    assert done.returncode == 1, done.stdout
    assert re.search(r"v1 has format \d+, and this release reads formats up to 1\.", done.stderr)


def test_1_0_sees_a_halt_during_a_challenge(release_1_0, old_versions, tmp_path):
    store = ModelStore(shutil.copytree(old_versions, tmp_path / "models"))
    store.challenge("v2", "test", 0.1)
    store.set_halted(True, "test")
    with release_1_0():
        seen = scarf("models", "list", store=store.root)
    assert (seen["champion"], seen["halted"]) == ("v1", True)
