"""A first day with the installed wheel. `make versions` runs it, and `make test` does not."""

import importlib
import json
import pkgutil
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from scarf_client import Application, Client
from tests.models import simulated_applications
from tests.servers import ADMIN_TOKEN, SCARF, Server, database_url, environment, on_both_databases
from training.simulation import TARGET, simulate_loans

UNTUNED = Path(__file__).parents[1] / "training" / "untuned.toml"
APPLICATIONS = simulated_applications(1500)
OUTCOMES = simulate_loans(1500, 99)[TARGET].tolist()


def scarf(*arguments, **settings):
    """With no time limit, since a new installation has every kernel to compile."""
    command = [SCARF, *map(str, arguments)]
    done = subprocess.run(command, env=environment(**settings), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "FutureWarning" not in done.stderr, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("journey")
    loans = simulate_loans(3000)
    loans.to_csv(folder / "loans.csv", index=False)
    loans.to_parquet(folder / "loans.parquet")
    loans.to_excel(folder / "loans.xlsx", index=False)
    flags = "--target", TARGET, "--config", UNTUNED, "--protected", "age", "--max-bad-rate", 0.2
    scarf("train", folder / "loans.csv", *flags, store=folder / "models")
    return folder


@pytest.mark.parametrize(
    "name", ["app", "model_store", "scarf_client", "scarf_core", "scarf_pages", "training"]
)
def test_every_module_imports_from_the_wheel(name):
    package = importlib.import_module(name)
    assert Path(package.__file__).is_relative_to(sys.prefix)
    for module in pkgutil.walk_packages(package.__path__, f"{name}."):
        if not module.name.endswith(("__main__", "migrations.env")):  # which run when imported
            importlib.import_module(module.name)


def test_the_wheel_holds_the_console(folder):
    with Server(folder / "models") as server:
        for page in ("", "/overview", "/assets/console.css"):
            assert server.http.get(f"/console{page}").status_code == 200


def test_it_helps_scores_and_reports(folder):
    assert "--max-bad-rate" in scarf("train", "--help")
    for kind in ("parquet", "xlsx"):
        scored = folder / f"{kind}.csv"
        scarf("score", folder / f"loans.{kind}", "--out", scored, store=folder / "models")
        assert len(scored.read_text().splitlines()) == 3001
    scarf("report", "--out", folder / "report.html", store=folder / "models")


def test_it_trains_the_linear_family(folder):
    flags = "--target", TARGET, "--family", "robust-linear", "--robust-budget", 0.05
    scarf("train", folder / "loans.csv", *flags, store=folder / "linear")


def test_it_compares_itself_with_other_models(folder):
    flags = f"--target {TARGET} --models xgboost,logistic --regimes clean --ablations none"
    flags += " --seeds 1 --trees 10 --jobs 1"
    scarf("benchmark", folder / "loans.csv", "--out", folder / "study", *flags.split())


@on_both_databases
def test_it_serves_with_two_workers_and_recalibrates(folder, database, tmp_path):
    store = shutil.copytree(folder / "models", tmp_path / "models")
    with database_url(database) as url, Server(store, workers=2, database_url=url) as server:
        with Client(server.url, ADMIN_TOKEN) as client:
            decisions = client.decide_batch(map(Application, APPLICATIONS))
        assert {"approve", "decline"} <= {own.decision for own in decisions}
        outcomes = [
            {"decision_id": own.decision_id, "outcome": outcome}
            for own, outcome in zip(decisions, OUTCOMES, strict=True)
        ]
        server.http.post("/outcomes", json={"outcomes": outcomes}).raise_for_status()
        for path in ("/docs", "/openapi.json", "/metrics", "/monitor", "/v2/models/scarf"):
            server.http.get(path).raise_for_status()
        assert server.http.post("/outcomes", json={"outcomes": 1}).json()["field"] == "outcomes"
        assert server.http.get("/models", headers={"Authorization": ""}).status_code == 401

        child = server.http.post("/recalibrate", json={"outcome_horizon_days": 0}, timeout=None)
        assert child.json().get("version") == "v2", child.text
        settings = {"store": store, "database_url": url}
        child = scarf("recalibrate", "--outcome-horizon-days", 0, "--json", **settings)
        assert json.loads(child)["version"] == "v3"
        assert json.loads(scarf("ledger", "replay", "--json", **settings))["same"] == len(decisions)
        assert server.stop() == 0, server.log
