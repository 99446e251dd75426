from dataclasses import replace

import pytest

from model_store import ModelStore
from scarf_core.certification.certificate import Certificate, LimitResult
from tests.servers import Postgres, open_ledger, wait_until

LIMITS = {"max_bad_rate": LimitResult(0.1, "certified")}


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as cluster:
        yield cluster


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, monkeypatch):
    if request.param == "sqlite":
        return None
    address = request.getfixturevalue("postgres").new_database()
    monkeypatch.setenv("SCARF_DATABASE_URL", address)
    return address


@pytest.fixture
def store(tmp_path, version):
    """Its champion has a limit of 10% on defaults, and a horizon of 30 days."""
    certificate = Certificate("certified", 0.95, LIMITS, horizon_days=30)
    store = ModelStore(tmp_path / "models")
    store.publish(replace(version, summary=replace(version.summary, certificate=certificate)), "x")
    return store


@pytest.fixture
def http(serve, store, url):
    client = serve(
        store.root,
        database_url=url,
        decide_token="los-token-for-tests",
        review_token="ana:ana-token-for-tests",
        senior_token="ben:ben-token-for-tests",
        outcomes_token="feed-token-for-tests",
    )
    wait_until(lambda: client.get("/health/ready").is_success)  # its tables are still being made
    return client


@pytest.fixture
def ledger(store, url):
    with open_ledger(store.root, url) as opened:
        yield opened


@pytest.fixture
def sql(ledger):
    def run(statement, *values):
        with ledger.database.connection() as connection:
            marks = statement if ledger.database.is_sqlite else statement.replace("?", "%s")
            result = connection.exec_driver_sql(marks, values)
            return result.all() if result.returns_rows else None

    return run


@pytest.fixture
def kinds(http, applications):
    """An application that gets each decision."""
    batch = {"applications": [{"features": features} for features in applications]}
    decisions = http.post("/decide/batch", json=batch).json()["decisions"]
    return {made["decision"]: sent for made, sent in zip(decisions, applications, strict=True)}
