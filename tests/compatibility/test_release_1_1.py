"""Today's code against release 1.1 itself, which is installed from this repository's history."""

import shutil
from itertools import cycle, product

import pytest

from tests.compatibility.releases import (
    REPOSITORY,
    assert_keeps,
    install,
    post,
    scarf,
    version_files,
)
from tests.models import simulated_applications
from tests.servers import Server, database_url, on_both_databases
from training.simulation import simulate_loans

CONFIG = REPOSITORY / "tests" / "fixtures" / "release-1.1" / "blend.toml"
# Of each six applications, two are whole. Today's versions would refer some of the others.
GAPS = (
    {},
    {},
    {"credit_score": None},
    {"late_payments": None, "card_utilisation": None},
    {"purpose": "yacht"},
    {"annual_income": None},
)
APPLICATIONS = [
    {"application_id": f"A-{number}", "features": features | gaps}
    for number, (features, gaps) in enumerate(zip(simulated_applications(600), cycle(GAPS)))
]
BATCH = {"applications": APPLICATIONS}


@pytest.fixture(scope="module")
def release_1_1(tmp_path_factory):
    return install("23c3aec", tmp_path_factory.mktemp("release-1.1"))


@pytest.fixture(scope="module")
def old_versions(release_1_1, tmp_path_factory):
    """Two blends of different seeds, with a rule, a required field and a limit."""
    folder = tmp_path_factory.mktemp("trained")
    simulate_loans(3000).to_csv(loans := folder / "loans.csv", index=False)
    with release_1_1():
        for seed in (1, 2):
            scarf("train", loans, "--config", CONFIG, "--seed", seed, store=folder / "models")
    return folder / "models"


def do_business(server):
    """Gives the reply to the batch, and the ids of a referral with a verdict and of a default."""
    post(server, "/models/v2/challenge", {"share": 0.5})
    reply = post(server, "/decide/batch", BATCH, "kept")
    decisions = reply.json()["decisions"]
    made = {(decision["model_version"], decision["decision"]) for decision in decisions}
    assert made == set(product(("v1", "v2"), ("approve", "decline", "refer")))
    assert any(decision["rules"] for decision in decisions)
    assert any("required_missing" in decision["referral_causes"] for decision in decisions)
    without_score = decisions[GAPS.index({"credit_score": None}) :: len(GAPS)]
    assert "approve" in {decision["decision"] for decision in without_score}

    ids = {decision["decision"]: decision["decision_id"] for decision in decisions}
    post(server, f"/decisions/{ids['refer']}/verdict", {"verdict": "approve", "note": "By phone"})
    default = {"decision_id": ids["approve"], "outcome": 1, "loss": 250.5}
    assert post(server, "/outcomes", {"outcomes": [default]}).json()["recorded"] == 1
    return reply, (ids["refer"], ids["approve"])


def queue(server):
    return [case["decision_id"] for case in server.http.get("/referrals").json()["referrals"]]


@on_both_databases
def test_what_1_1_wrote_opens_replays_and_repeats(release_1_1, old_versions, database, tmp_path):
    store = shutil.copytree(old_versions, tmp_path / "models")
    with database_url(database) as url:
        with release_1_1(), Server(store, database_url=url) as server:
            first, cases = do_business(server)
            paths = ("/model", "/models", *(f"/decisions/{case}" for case in cases))
            shown = {path: server.http.get(path).raise_for_status().json() for path in paths}
            waiting = queue(server)
        written = version_files(store)
        assert (store / "ledger.sqlite3").exists() == (database == "sqlite")

        with Server(store, database_url=url) as server:
            for path, released in shown.items():
                assert_keeps(server.http.get(path).json(), released)
            assert queue(server) == waiting != []
            assert post(server, "/decide/batch", BATCH, "kept").content == first.content
            # Decided afresh, each goes to the same version, and gets the same reply.
            released = first.json()
            for decision in released["decisions"]:
                del decision["decision_id"]
            assert_keeps(post(server, "/decide/batch", BATCH).json(), released)

        replay = scarf("ledger", "replay", store=store, database_url=url)
    count = 2 * len(APPLICATIONS)
    assert_keeps(replay, {"replayed": count, "same": count, "reasons_not_compared": 0})
    assert version_files(store) == written
