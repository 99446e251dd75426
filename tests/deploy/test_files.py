"""What can be checked of the deployment without a container engine or Grafana."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from app.settings import Settings
from tests.prometheus import DASHBOARDS, FOLDER, promtool
from tests.real_data import unavailable
from tests.servers import run_scarf

ROOT = Path(__file__).parents[2]
SECRETS = ("SCARF_DECIDE_TOKEN", "SCARF_ADMIN_TOKEN", "POSTGRES_PASSWORD", "GRAFANA_ADMIN_PASSWORD")


def read_yaml(path):
    return yaml.safe_load((ROOT / path).read_text())


@pytest.fixture
def services():
    return read_yaml("docker-compose.yml")["services"]


def validate_compose(secrets):
    command = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    if not shutil.which(command[0]) or subprocess.run([*command, "version"]).returncode:
        unavailable("Docker Compose is not installed")
    inherited = {name: value for name, value in os.environ.items() if name not in SECRETS}
    return subprocess.run(
        [*command, "--env-file", ".env.example", "config", "-q"],
        cwd=ROOT,
        env=inherited | dict.fromkeys(secrets, "p@ss/word"),
        capture_output=True,
        text=True,
    )


def test_the_compose_file_validates():
    done = validate_compose(SECRETS)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("secret", SECRETS)
def test_no_secret_has_a_default(secret):
    done = validate_compose(set(SECRETS) - {secret})
    assert done.returncode != 0
    assert "set it in .env" in done.stderr


def test_every_setting_reaches_the_container(services):
    given, example = services["scarf"]["environment"], (ROOT / ".env.example").read_text()
    for name in (f"SCARF_{field.upper()}" for field in Settings.model_fields):
        assert given[name].startswith(f"${{{name}:")
        assert f"\n{name}=\n" in example


def test_every_mounted_file_exists_and_every_port_is_on_loopback(services):
    mounts = [mount.split(":") for service in services.values() for mount in service["volumes"]]
    files = [ROOT / source for source, *_ in mounts if source.startswith(".")]
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert {path.exists() for path in files} == {True}
    assert {port.split(":")[0] for port in ports} == {"127.0.0.1"}


def test_the_first_start_leaves_an_existing_model_alone(services, store):
    before = store.names(), store.state()
    assert run_scarf(*services["first-model"]["command"], store=store.root).returncode == 0
    assert (store.names(), store.state()) == before


def test_grafana_is_pointed_at_the_dashboards_and_their_data_source(services):
    (provider,) = read_yaml("deploy/grafana/provisioning/dashboards/scarf.yml")["providers"]
    (source,) = read_yaml("deploy/grafana/provisioning/datasources/prometheus.yml")["datasources"]
    mount = f"./deploy/grafana/dashboards:{provider['options']['path']}:ro"
    assert mount in services["grafana"]["volumes"]
    boards = [read_yaml(path) for path in DASHBOARDS.iterdir()]
    used = {panel["datasource"]["uid"] for board in boards for panel in board["panels"]}
    assert used == {source["uid"]}


def test_the_committed_dashboards_are_current(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "deploy.grafana.generate", tmp_path], cwd=ROOT, check=True
    )
    committed, fresh = (
        {path.name: path.read_text() for path in folder.iterdir()}
        for folder in (DASHBOARDS, tmp_path)
    )
    assert committed == fresh, "run python -m deploy.grafana.generate"


def test_promtool_passes_the_configuration_and_the_tests_of_the_alerts():
    promtool("check", "config", FOLDER / "prometheus.yml")
    promtool("test", "rules", FOLDER / "alerts.test.yml")


def test_every_alert_has_a_unit_test_and_a_runbook():
    rules = [
        rule for group in read_yaml(FOLDER / "alerts.yml")["groups"] for rule in group["rules"]
    ]
    tested = [test["name"] for test in read_yaml(FOLDER / "alerts.test.yml")["tests"]]
    explained = re.findall(
        r"^## (\w+)$", (ROOT / "docs/how-to/runbooks.md").read_text(), re.MULTILINE
    )
    assert [rule["alert"] for rule in rules] == tested == explained
    for rule in rules:
        assert rule["annotations"]["runbook"] == f"docs/how-to/runbooks.md#{rule['alert'].lower()}"
