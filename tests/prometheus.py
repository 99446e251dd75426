"""A real Prometheus on loopback, with the deployed configuration."""

import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import yaml

from tests.real_data import unavailable
from tests.servers import free_port, wait_until

FOLDER = Path(__file__).parents[1] / "deploy" / "prometheus"
DASHBOARDS = FOLDER.parent / "grafana" / "dashboards"


def promtool(*arguments, text=None):
    command = [_program("promtool"), *arguments]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def prometheus(folder, target_port):
    """Gives a function from a PromQL query to its values. Only the target and pace are changed."""
    config = yaml.safe_load((FOLDER / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "2s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(FOLDER / name) for name in config["rule_files"]]
    config["scrape_configs"][0]["static_configs"] = [{"targets": [f"127.0.0.1:{target_port}"]}]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    command = [
        _program("prometheus"),
        f"--config.file={folder / 'prometheus.yml'}",
        f"--storage.tsdb.path={folder / 'samples'}",
        f"--web.listen-address={address}",
        "--log.level=error",
    ]
    with (
        subprocess.Popen(command) as process,
        httpx.Client(base_url=f"http://{address}", trust_env=False, timeout=30) as http,
    ):

        def is_ready():
            assert process.poll() is None
            try:
                return http.get("/-/ready").is_success
            except httpx.ConnectError:
                return False

        def values(query):
            reply = http.get("/api/v1/query", params={"query": query}).raise_for_status()
            return [float(series["value"][1]) for series in reply.json()["data"]["result"]]

        try:
            wait_until(is_ready)
            yield values
        finally:
            process.kill()


def _program(name):
    return shutil.which(name) or unavailable(f"{name} is not installed")
