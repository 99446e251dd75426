"""A worker on a thread of the test's own process, which starts quickly and can be patched."""

import socket
import threading
from contextlib import contextmanager

from app.api.service import Service
from app.api.worker import Worker
from app.product.lineup import ALONE
from app.settings import Settings
from tests.servers import ADMIN_TOKEN, admin_client


@contextmanager
def worker_on_a_thread(folder, on_loopback=False, on_warm=None, **settings):
    """Gives a client that holds the admin token: once the worker is warm, without `on_warm`."""
    stores = folder if isinstance(folder, dict) else {ALONE: folder}
    settings = Settings(**{"admin_token": ADMIN_TOKEN} | settings)
    worker, warm = Worker(Service(stores, settings, on_loopback)), threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=worker.run, args=(listener, on_warm or warm.set))
        thread.start()
        try:
            assert on_warm or warm.wait(120)
            with admin_client(url) as http:
                yield http
        finally:
            worker.stop()
            thread.join()
