"""Binds the port, and runs one worker or several until a signal stops them."""

import errno
import gc
import http.client
import ipaddress
import logging
import multiprocessing
import os
import signal
import socket
import tempfile
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from app.errors import LedgerUnavailableError
from app.ledger.database import Database
from app.monitoring.logs import process_log
from app.settings import Settings, read_settings
from scarf_core.errors import ScarfError, SettingsError

METRICS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
BACKLOG = 2048
DRAIN_SECONDS = 25
_LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"stderr": {"()": process_log}},
    "loggers": {
        "scarf": {"handlers": ["stderr"], "level": "INFO", "propagate": False},
        "uvicorn": {"handlers": ["stderr"], "level": "WARNING", "propagate": False},
    },
}
log = logging.getLogger("scarf")


def run_server(
    store: Path, host: str, port: int, workers: int, on_ready: Callable[[str], None] | None = None
) -> None:
    """Call it from the main thread. `on_ready` gets the base URL once the service answers."""
    settings = read_settings()
    with _listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        on_loopback = ipaddress.ip_address(address).is_loopback
        config = uvicorn.Config(
            partial(_start_worker, store, settings, on_loopback),
            factory=True,
            workers=workers,
            backlog=BACKLOG,
            lifespan="on",
            ws="none",
            log_config=_LOGGING,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,  # longer than a load balancer's, so that it closes first
            timeout_graceful_shutdown=DRAIN_SECONDS,
            timeout_worker_healthcheck=60,
        )
        _prepare_ledger(store, settings)
        if not on_loopback and not settings.decide_token:
            log.warning("SCARF_DECIDE_TOKEN is not set, so only an admin token can call /decide.")
        if on_ready is not None:
            threading.Thread(
                target=_await_answer, args=(address, port, on_ready), daemon=True
            ).start()
        (_run_alone if workers == 1 else _supervise)(config, listener)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except (OSError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise SettingsError(
                f"Port {port} on {host} is in use. Stop what holds it, or choose another --port."
            ) from None
        raise SettingsError(
            f"Cannot listen on {host} port {port} ({error}). Check --host and --port."
        ) from None


def _prepare_ledger(store: Path, settings: Settings) -> None:
    """A wrong setting stops the launch. A database that is only down does not."""
    with closing(Database.configured(store, settings)) as database:
        try:
            database.prepare()
        except LedgerUnavailableError as error:
            if database.is_sqlite:
                raise
            log.warning("%s The service is not ready until it can be.", error)


def _run_alone(config: uvicorn.Config, listener: socket.socket) -> None:
    os.environ.pop(METRICS_FOLDER, None)
    server = uvicorn.Server(config)
    # uvicorn raises the signal again after its drain, and a clean stop should exit with 0.
    signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
    server.run([listener])


def _supervise(config: uvicorn.Config, listener: socket.socket) -> None:
    with tempfile.TemporaryDirectory(prefix="scarf-metrics-") as folder:
        os.environ[METRICS_FOLDER] = folder
        supervisor = _Supervisor(config, [listener])
        supervisor.run()
    if any(worker.exitcode == uvicorn.config.STARTUP_FAILURE for worker in supervisor.processes):
        raise ScarfError("A worker could not start. The log above says why.")


class _Supervisor(Multiprocess):
    def terminate_all(self) -> None:
        # While this copy of the socket is open, callers queue for workers that will never come.
        for listener in self.sockets:
            listener.close()
        super().terminate_all()


def _start_worker(store: Path, settings: Settings, on_loopback: bool) -> ASGIApp:
    # Imported here because prometheus_client reads its folder from the environment on import.
    from app.api.application import build_service

    if supervisor := multiprocessing.parent_process():

        def follow_supervisor() -> None:
            supervisor.join()
            os.kill(os.getpid(), signal.SIGTERM)

        threading.Thread(target=follow_supervisor, daemon=True).start()
    # Libraries live as long as the process, and sweeping them stalled every caller.
    gc.freeze()
    gc.set_threshold(10_000)
    metrics_folder = os.environ.get(METRICS_FOLDER)
    return build_service(
        store, settings, on_loopback=on_loopback, metrics_folder=metrics_folder, log=process_log()
    )


def _await_answer(address: str, port: int, on_ready: Callable[[str], None]) -> None:
    """The socket already listens, so this call waits until a worker has loaded the champion."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    answered = False
    with suppress(OSError), closing(http.client.HTTPConnection(host, port)) as connection:
        connection.request("GET", "/health/live")
        answered = bool(connection.getresponse().read())
    if answered:
        on_ready(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
