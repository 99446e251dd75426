"""The client, installed as a loan-origination system would install it."""

import subprocess
import sys
from pathlib import Path

from tests.servers import ADMIN_TOKEN

CALLER = """
import importlib.util, sys
import app
from scarf_client import Client, ScarfError

assert app.OWN and not any(map(importlib.util.find_spec, ("numpy", "scarf_core", "pydantic")))
with Client(*sys.argv[1:], trust_env=False) as scarf:
    print(scarf.decide({"amount": 5000}).model_version)
    for features in ({"amont": 1}, {"amount": float("nan")}):
        try:
            scarf.decide(features)
        except ScarfError as error:
            print(type(error).__name__)
"""


def test_it_installs_without_numpy_and_works_beside_another_app_package(http, tmp_path):
    python, project = tmp_path / "venv" / "bin" / "python", tmp_path / "project"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet"]
    subprocess.run([*pip, Path(__file__).parents[2] / "scarf_client"], check=True)
    (project / "app").mkdir(parents=True)
    (project / "app" / "__init__.py").write_text("OWN = True")
    command = [python, "-E", "-c", CALLER, str(http.base_url), ADMIN_TOKEN]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True)
    assert done.stdout.split() == ["v1", "RefusedError", "DataError"], done.stderr
