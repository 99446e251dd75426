import pytest

from model_store import ModelStore
from tests.models import small_version
from tests.servers import Server


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """Serves v1, with a v2 to promote."""
    store = ModelStore(tmp_path_factory.mktemp("models"))
    for _ in range(2):
        store.publish(small_version(), by="test")
    tokens = {"decide_token": "decide-token-for-tests", "outcomes_token": "outcome-token-for-tests"}
    with Server(store.root, outcome_horizon_days="0", **tokens) as server:
        yield server


@pytest.fixture
def http(server):
    """After each fuzzer, v1 decides again, and all that was recorded can be monitored."""
    yield server.http
    for path in ("/resume", "/models/v1/promote"):
        server.http.post(path).raise_for_status()
    server.http.get("/monitor").raise_for_status()
