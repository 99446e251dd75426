import json
import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from model_store import ModelStore
from tests.servers import SCARF, environment, free_port

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"


def test_every_command_in_the_tutorial_works(tmp_path):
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
    (case,) = json.loads((tmp_path / "queue.json").read_text())["referrals"]
    assert (case["application_id"], case["referral_causes"][0]) == ("A-1043", "out_of_range")
    assert json.loads((tmp_path / "verdict.json").read_text())["reviewer"] == "underwriter-1"
    assert (tmp_path / "portfolio.html").exists()
    assert "8% of automatic approvals" in (tmp_path / "v1.html").read_text()
