"""The commands give the same results on a real two-worker cluster as locally."""

import json
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from distributed import Client

from tests.servers import SCARF, free_port, run_scarf
from training.simulation import TARGET, simulate_loans

UNTUNED = Path(__file__).parents[1] / "training" / "untuned.toml"


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    port, folder = free_port(), tmp_path_factory.mktemp("dask")
    address = f"tcp://127.0.0.1:{port}"
    # Dask's defaults look outward, so every address is spelt out.
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", address, "--nthreads", "1", "--no-nanny", *local]
    with ExitStack() as running:
        for arguments in (["scheduler", "--port", str(port), *local], worker, worker):
            command = [SCARF.with_name("dask"), *arguments]
            process = running.enter_context(subprocess.Popen(command, cwd=folder))
            running.callback(process.kill)
        with Client(address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield client


def tasks_run(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def both_ways(client, folder, command):
    """Run `command(folder)` locally and on the cluster, and return the two folders."""
    for name, flags in (("local", ()), ("cluster", ("--scheduler", client.scheduler.address))):
        before = tasks_run(client)
        (folder / name).mkdir()
        done = run_scarf(*command(folder / name), *flags)
        assert done.returncode == 0, done.stderr
        assert (tasks_run(client) > before) == bool(flags)
    return folder / "local", folder / "cluster"


@pytest.fixture
def loans(tmp_path):
    simulate_loans(9000).to_csv(tmp_path / "loans.csv", index=False)
    return tmp_path / "loans.csv"


def test_training(scheduler, loans, tmp_path):
    flags = ("--target", TARGET, "--config", UNTUNED, "--max-bad-rate", 0.08)
    stores = both_ways(scheduler, tmp_path, lambda own: ("train", loans, *flags, "--store", own))
    local, cluster = (json.loads((own / "v1/manifest.json").read_text()) for own in stores)
    assert (local["checksums"], local["model"]) == (cluster["checksums"], cluster["model"])


def test_scoring(scheduler, loans, store, tmp_path):
    local, cluster = both_ways(
        scheduler,
        tmp_path,
        lambda own: ("score", loans, "--out", own / "a.csv", "--store", store.root),
    )
    assert (local / "a.csv").read_bytes() == (cluster / "a.csv").read_bytes()


def test_the_benchmark(scheduler, loans, tmp_path):
    flags = ("--target", TARGET, "--config", UNTUNED, "--seeds", "1,2", "--subsample", 400)
    flags += ("--ablations", "none", "--models", "logistic", "--regimes", "clean", "--jobs", 2)
    local, cluster = both_ways(
        scheduler, tmp_path, lambda own: ("benchmark", loans, *flags, "--out", own)
    )
    assert (local / "results.csv").read_bytes() == (cluster / "results.csv").read_bytes()
