"""Starts each contender on loopback, with one worker."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx
import psutil

from benchmarks.processes import SCARF
from benchmarks.service.load import TOKEN
from benchmarks.service.workshop import mlserver_command
from model_store import ModelStore
from tests.servers import database_url, free_port


class Running(NamedTuple):
    url: str
    process: psutil.Process
    folder: Path

    def mebibytes(self) -> float:
        """Resident memory, with any child processes."""
        family = [self.process, *self.process.children(recursive=True)]
        return sum(member.memory_info().rss for member in family) / 2**20


@contextmanager
def scarf(
    workshop: Path,
    database: str = "sqlite",
    products: Sequence[str] = (),
    program: Sequence[object] = (SCARF,),
    **further: str,
) -> Iterator[Running]:
    """With empty ledgers. SQLite's are on the same disk as the workshop.

    `further` become `SCARF_` variables.
    """
    with tempfile.TemporaryDirectory(dir=workshop) as name, database_url(database) as url:
        store, port = Path(name), free_port()
        newest = workshop / "models" / ModelStore(workshop / "models").names()[-1]
        for folder in [store / product for product in products] or [store]:
            shutil.copytree(newest, folder / "v1")
            ModelStore(folder).promote("v1", by="benchmark")
        stores = [f"--product={product}={store / product}" for product in products]
        command = [*program, "serve", *(stores or ["--store", store]), "--port", port]
        settings = {"SCARF_DECIDE_TOKEN": TOKEN, "SCARF_OUTCOME_HORIZON_DAYS": "0"}
        settings |= {"SCARF_DATABASE_URL": url} if url else {}
        settings |= {f"SCARF_{key.upper()}": value for key, value in further.items()}
        with _started(command, port, "/health/ready", store, settings) as running:
            yield running


@contextmanager
def fastapi(workshop: Path, app: str) -> Iterator[Running]:
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "--factory", f"benchmarks.service.peers:{app}"]
    command += ["--host", "127.0.0.1", "--port", port, "--no-access-log"]
    with tempfile.TemporaryDirectory(dir=workshop) as name:
        settings = {"PEER_FOLDER": str(workshop), "PEER_LEDGER": f"{name}/peer.sqlite3"}
        with _started(command, port, "/docs", Path(name), settings) as running:
            yield running


@contextmanager
def mlserver(workshop: Path) -> Iterator[Running]:
    with tempfile.TemporaryDirectory(dir=workshop) as name:
        folder = Path(name)
        ports = {f"{kind}_port": free_port() for kind in ("http", "grpc", "metrics")}
        settings = {"host": "127.0.0.1", "debug": False, "parallel_workers": 0}
        settings |= {"metrics_dir": name, "environments_dir": name}
        model = {
            "name": "forest",
            "implementation": "mlserver_sklearn.SKLearnModel",
            "parameters": {"uri": str(workshop / "forest.joblib")},
            "max_batch_size": 32,
            "max_batch_time": 0.005,
        }
        (folder / "settings.json").write_text(json.dumps(settings | ports))
        (folder / "model-settings.json").write_text(json.dumps(model))
        command = [mlserver_command(workshop), "start", folder]
        with _started(
            command, ports["http_port"], "/v2/models/forest/ready", folder, {}
        ) as running:
            yield running


@contextmanager
def _started(
    command: list[object], port: int, ready: str, folder: Path, settings: dict[str, str]
) -> Iterator[Running]:
    url = f"http://127.0.0.1:{port}"
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("SCARF_")}
    with (
        (folder / "server.log").open("w") as log,
        subprocess.Popen(
            [str(part) for part in command], env=inherited | settings, stdout=log, stderr=log
        ) as process,
    ):
        try:
            for _ in range(600):
                with suppress(httpx.TransportError):
                    if httpx.get(url + ready, trust_env=False).is_success:
                        break
                if process.poll() is not None:
                    raise RuntimeError((folder / "server.log").read_text())
                time.sleep(0.2)
            yield Running(url, psutil.Process(process.pid), folder)
        finally:
            process.terminate()
