import re

import pytest

from model_store import ModelStore
from tests.models import simulated_applications, small_version
from tests.offered_book import GRADES, GRID
from tests.servers import Server

REVIEW_TOKEN = "review-token-for-tests"


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """Serves v1, with a v2 to promote."""
    store = ModelStore(tmp_path_factory.mktemp("models"))
    for _ in range(2):
        store.publish(small_version(amount="amount", grades=GRADES, offers=GRID), by="test")
    tokens = {"decide_token": "decide-token-for-tests", "outcomes_token": "outcome-token-for-tests"}
    tokens["review_token"] = f"underwriter-1:{REVIEW_TOKEN}"
    with Server(store.root, outcome_horizon_days="0", **tokens) as server:
        yield server


@pytest.fixture
def http(server):
    """After each fuzzer, v1 decides again, all can be monitored, and no fault has been logged."""
    logged = len(server.log)
    yield server.http
    server.http.delete("/models/challenger").raise_for_status()
    for path in ("/brake/release", "/offers/resume"):
        server.http.post(path, json={"reason": "The fuzzer is done"}).raise_for_status()
    for path in ("/resume", "/models/v1/promote"):
        server.http.post(path).raise_for_status()
    server.http.get("/monitor").raise_for_status()
    assert not re.search(r"\w+ while [a-z ]+:|Traceback", server.log[logged:]), server.log[-3000:]


@pytest.fixture
def cases(http):
    """New decisions on applications C-0 to C-59, by what was decided."""
    applications = enumerate(simulated_applications(60))
    batch = [{"application_id": f"C-{n}", "features": one} for n, one in applications]
    found = {}
    for own in http.post("/decide/batch", json={"applications": batch}).json()["decisions"]:
        found.setdefault(own["decision"], []).append(own)
    return found
