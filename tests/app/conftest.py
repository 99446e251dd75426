import os
from contextlib import ExitStack

import pytest

from tests.in_process import worker_on_a_thread


@pytest.fixture(autouse=True)
def no_settings_from_outside(monkeypatch):
    for name in list(os.environ):
        if name.startswith("SCARF_") and not name.startswith("SCARF_TEST_"):
            monkeypatch.delenv(name)


@pytest.fixture
def serve():
    """Starts the service inside this process, and gives a client that holds the admin token."""
    with ExitStack() as running:

        def start(folder, on_loopback=False, **settings):
            return running.enter_context(worker_on_a_thread(folder, on_loopback, **settings))

        yield start


@pytest.fixture
def http(serve, store):
    return serve(store.root)


@pytest.fixture
def decide(http):
    def call(features, key=None, **fields):
        headers = {"Idempotency-Key": key} if key else {}
        return http.post("/decide", json={"features": features, **fields}, headers=headers)

    return call


@pytest.fixture
def decided(http, applications):
    """Recorded decisions on applications A-0 to A-199."""
    batch = [{"application_id": f"A-{n}", "features": one} for n, one in enumerate(applications)]
    return http.post("/decide/batch", json={"applications": batch}).json()["decisions"]
