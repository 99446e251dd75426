"""Binds the port, and runs one worker or several until a signal stops them."""

import ctypes
import errno
import gc
import ipaddress
import logging
import logging.config
import signal
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from app import limits
from app.access.callers import token_holders
from app.access.provider_settings import check_provider
from app.api.supervisor import Supervisor
from app.errors import log_fault
from app.monitoring.counts import Counts, CountTable
from app.monitoring.logs import process_log
from app.product.lineup import ALONE, Stores, mark_second_approver, prepare_ledgers
from app.settings import Settings, read_settings
from app.webhooks.sender import check_webhook
from scarf_core.errors import ScarfError, SettingsError

_M_ARENA_MAX = -8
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
    stores: Stores, host: str, port: int, workers: int, on_ready: Callable[[str], None]
) -> None:
    """Call it from the main thread. `on_ready` gets the base URL once every worker is warm."""
    settings = read_settings()
    token_holders(settings)  # so that a faulty token stops the launch before anything is changed
    check_provider(settings)
    logging.config.dictConfig(_LOGGING)
    check_webhook(settings, log)
    with _listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        on_loopback = ipaddress.ip_address(address).is_loopback
        prepare_ledgers(stores, settings)
        mark_second_approver(stores, settings)
        if not on_loopback and not settings.decide_token:
            log.warning("SCARF_DECIDE_TOKEN is not set, so only an admin token can call /decide.")
        tables = {name: [CountTable() for _ in range(workers)] for name in {ALONE, *stores}}
        work = partial(_work, stores, settings, on_loopback, tables)
        announce = partial(on_ready, _url(address, port))
        if workers == 1:
            work(listener, 0, announce, False)
        else:
            Supervisor(work, listener, workers).run(announce)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=limits.BACKLOG)
    except (OSError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise SettingsError(
                f"Port {port} on {host} is in use. Stop what holds it, or choose another --port."
            ) from None
        raise SettingsError(
            f"Cannot listen on {host} port {port} ({error}). Check --host and --port."
        ) from None


def _work(
    stores: Stores,
    settings: Settings,
    on_loopback: bool,
    tables: Mapping[str, Sequence[CountTable]],
    listener: socket.socket,
    number: int,
    on_warm: Callable[[], None],
    warm_first: bool,
) -> None:
    logging.config.dictConfig(_LOGGING)
    # glibc would keep the freed memory of each product's threads in heaps of their own.
    with suppress(AttributeError):
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    try:
        # Imported here, so that a supervisor does not hold the model's libraries.
        from app.api.service import Service
        from app.api.worker import Worker

        counts = {name: Counts(shared, number) for name, shared in tables.items()}
        worker = Worker(Service(stores, settings, on_loopback, counts, process_log()))
    except ScarfError:
        raise
    except Exception as error:  # no applicant has been seen yet, so its message is safe to show
        log_fault("starting a worker", error)
        raise ScarfError(f"A worker could not start ({type(error).__name__}: {error}).") from None
    # Libraries live as long as the process, and collecting garbage among them stalls calls.
    gc.freeze()
    gc.set_threshold(10_000)
    received = []

    def stop(signal_number: int, _frame: object) -> None:
        received.append(signal_number)
        worker.stop()

    # uvicorn takes these over while it serves, and raises them again after its drain.
    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGTERM, stop)
    worker.run(listener, on_warm, warm_first)
    if signal.SIGINT in received:
        raise KeyboardInterrupt


def _url(address: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
