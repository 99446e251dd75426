"""Today's code against release 1.0 itself, which is installed from this repository's history."""

import json
import shutil

import pytest

from tests.compatibility.releases import (
    REPOSITORY,
    assert_keeps,
    install,
    post,
    python,
    scarf,
    version_files,
)
from tests.models import simulated_applications
from tests.servers import ADMIN_TOKEN, Server, database_url, on_both_databases
from training.simulation import TARGET, simulate_loans

FIXTURE = REPOSITORY / "tests" / "fixtures" / "release-1.0"
LABELS = simulate_loans(1200, 99)[TARGET].tolist()
APPLICATIONS = [
    {"application_id": f"A-{number}", "features": features}
    for number, features in enumerate(simulated_applications(1200, 99))
]
ODD = {"application_id": "Zoë", "features": {"amount": "9600", "purpose": "yacht", "age": None}}
TENSOR = {"name": "amount", "datatype": "FP64", "shape": [2], "data": [12000, None]}
GAP_WORDS = {"name": "housing", "datatype": "BYTES", "shape": [2], "data": ["None", "nan"]}


@pytest.fixture(scope="module")
def release_1_0(tmp_path_factory):
    return install("667dfd9", tmp_path_factory.mktemp("release-1.0"))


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
                assert_keeps(server.http.get(path).json(), released)
            for key in ("batch", "v2", "v3"):  # each version's cases open in the console
                case = keyed[key][-1].json()["decisions"][0]["decision_id"]
                assert "Typical approved" in server.http.get(f"/console/cases/{case}").text
            assert "Certificate" in server.http.get("/console/overview").raise_for_status().text
            for key, (path, body, first) in keyed.items():
                again = post(server, path, body, key)
                if key == "tensors":  # which are made anew from the stored replies
                    outputs = {own["name"]: own for own in again.json()["outputs"]}
                    assert_keeps(outputs, {own["name"]: own for own in first.json()["outputs"]})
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
    assert_keeps(replay, {"replayed": count, "same": count, "different": 0, "unreadable": 0})
    assert 0 < replay["reasons_not_compared"] < count
    assert version_files(store) == written


def test_the_client_of_1_0_works_against_todays_service(release_1_0, store):
    with Server(store.root) as server:
        with release_1_0():
            seen = json.loads(python(FIXTURE / "caller.py", server.url, ADMIN_TOKEN))
        for decision in (seen["single"], *seen["batch"]):
            stored = server.http.get(f"/decisions/{decision['decision_id']}").json()
            assert decision.pop("probabilities") is None
            assert_keeps(stored["reply"], decision)
            assert stored["outcome"] == "1"
    assert seen["again"]["decision_id"] == seen["single"]["decision_id"]
    assert [own["application_id"] for own in seen["batch"]] == ["A-2", "A-3"]
    assert seen["single"]["reasons"]
    assert_keeps(seen["receipt"], {"recorded": 3, "unknown": ["unheard of"]})
    assert_keeps(seen["model"], {"version": "v1", "actions": ["approve", "decline", "refer"]})
    assert seen["refusal"] == [422, "applications[1].features.amont", 1]
