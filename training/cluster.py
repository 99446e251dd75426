"""Sends joblib's work to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from joblib import parallel_config

from model_store.version import LIBRARIES, library_versions
from scarf_core.errors import SettingsError

CONNECT_SECONDS = 10
WORKER_SECONDS = 60


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Within this block, parallel work runs on the scheduler at `address`, or here without one."""
    if address is None:
        yield
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise SettingsError(
            "--scheduler needs Dask. Install SCARF with its `dask` extra."
        ) from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError):
        raise SettingsError(
            f"No Dask scheduler answers at {address}. Give its address as tcp://HOST:PORT."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise SettingsError(f"The Dask scheduler at {address} has no workers.") from None
        if set(client.run(_installed).values()) != {_installed()}:
            raise SettingsError(
                "A Dask worker has other library versions, which could change the results. "
                f"Install these on every worker: {_installed()}."
            )
        try:
            with parallel_config(backend="dask"):
                yield
        except KilledWorker:
            raise SettingsError(
                "A task kept killing its Dask worker. Give them more memory."
            ) from None


def _installed() -> str:
    versions = library_versions()
    return ", ".join(f"{name} {versions[name]}" for name in LIBRARIES)
