import json
import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from model_store import ModelStore
from tests.servers import SCARF, environment, free_port
from training.simulation import simulate_loans

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"


def test_every_command_in_the_tutorial_works(tmp_path):
    simulate_loans(8000, seed=1).to_csv(tmp_path / "loans.csv", index=False)
    simulate_loans(4000, seed=2).to_csv(tmp_path / "recent.csv", index=False)
    script = "".join(re.findall(r"```sh\n(.*?)```", TUTORIAL.read_text(), re.DOTALL))
    script = re.sub(r"\b8000\b", str(free_port()), script)
    path = {"PATH": f"{SCARF.parent}{os.pathsep}{os.environ['PATH']}", "no_proxy": "127.0.0.1"}
    command = ["bash", "-e", "-c", f"{script}wait"]
    with subprocess.Popen(
        command, cwd=tmp_path, env=environment() | path, start_new_session=True
    ) as shell:
        try:
            assert shell.wait(300) == 0
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    history = ModelStore(tmp_path / "models").state().history
    assert [change.version for change in history] == ["v1", "v2", "v1"]
    assert json.loads((tmp_path / "decision.json").read_text())["decision"] == "approve"
    assert "8% of automatic approvals" in (tmp_path / "v1.html").read_text()
