import os
import socket
import threading
from contextlib import ExitStack, contextmanager

import pytest

from app.api.state import AppState
from app.api.worker import Worker
from app.settings import Settings
from tests.servers import ADMIN_TOKEN, admin_client


@contextmanager
def served_on_a_thread(state):
    worker, warm = Worker(state), threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=worker.run, args=(listener, warm.set))
        thread.start()
        try:
            assert warm.wait(120)
            yield url
        finally:
            worker.stop()
            thread.join()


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
            settings = Settings(**{"admin_token": ADMIN_TOKEN} | settings)
            url = running.enter_context(served_on_a_thread(AppState(folder, settings, on_loopback)))
            return running.enter_context(admin_client(url))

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
