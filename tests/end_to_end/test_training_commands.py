import json
import re
import signal
import subprocess
from functools import partial
from pathlib import Path

import httpx
import pandas as pd
import pytest

from model_store import ModelStore
from tests.servers import SCARF, environment, run_scarf
from training.simulation import TARGET, simulate_loans


@pytest.fixture
def loans(tmp_path):
    simulate_loans(1500).to_csv(tmp_path / "loans.csv", index=False)
    return tmp_path / "loans.csv"


def start(*arguments, **streams):
    return subprocess.Popen([SCARF, *map(str, arguments)], env=environment(), text=True, **streams)


def test_two_trainings_at_once_write_two_whole_versions(loans, tmp_path):
    command = ("train", loans, "--target", TARGET, "--trees", 20, "--store", tmp_path / "new")
    runs = [start(*command, "--max-bad-rate", 0.15, stdout=subprocess.PIPE) for _ in range(2)]
    for summary in [run.communicate()[0] for run in runs]:
        assert "With 95% confidence, at most 15% of automatic approvals default." in summary
        assert "for approving all" in summary
    store = ModelStore(tmp_path / "new")
    assert [store.load(name).name for name in store.names()] == ["v1", "v2"]


def test_an_infeasible_limit_writes_a_version_that_is_not_live(loans, store):
    flags = ("--max-bad-rate", 0.001, "--promote", "--json", "--store", store.root)
    done = run_scarf("train", loans, "--target", TARGET, "--trees", 20, *flags)
    assert json.loads(done.stdout)["certificate"]["status"] == "infeasible"
    assert "could probably be certified" in done.stderr
    assert (store.names(), store.state().champion) == (["v1", "v2"], "v1")


def test_an_interrupted_training_leaves_no_store(loans, tmp_path):
    command = ("train", loans, "--target", TARGET, "--trees", 10_000, "--store", tmp_path / "new")
    # A shell starts background jobs with Ctrl-C ignored, and children inherit that.
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with start(*command, stderr=subprocess.PIPE, preexec_fn=heed_ctrl_c) as run:
        next(line for line in run.stderr if "Tuning" in line)
        run.send_signal(signal.SIGINT)
        assert "Traceback" not in run.communicate()[1]
    assert run.returncode != 0
    assert not (tmp_path / "new").exists()


def test_a_mistake_gives_one_message_and_no_traceback(loans, tmp_path):
    done = run_scarf("train", loans, "--target", "defalted", "--store", tmp_path / "new")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "Did you mean 'defaulted'" in done.stderr


def test_scoring_keeps_order_and_ids_and_refers_an_unreadable_row(store, tmp_path):
    frame = simulate_loans(9000, seed=3).astype({"amount": object})
    frame.loc[5000, ["loan_id", "amount"]] = ["=1+1", "a secret"]
    frame.to_csv(tmp_path / "in.csv", index=False)
    done = run_scarf("score", tmp_path / "in.csv", "--out", tmp_path / "out.csv", store=store.root)
    scored = pd.read_csv(tmp_path / "out.csv")
    assert scored["loan_id"].tolist() == frame["loan_id"].replace("=1+1", "'=1+1").tolist()
    assert scored.dropna(subset="error")["decision"].to_dict() == {5000: "refer"}
    assert "Line 5002, column 'amount'" in done.stderr
    assert "secret" not in done.stderr + scored["error"][5000]


def test_the_demo_serves_a_certified_model_and_answers_as_the_readme_shows(tmp_path):
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    call = json.loads(re.search(r"-d '(.*?)'", readme, re.DOTALL)[1])
    shown = json.loads(re.search(r"```jsonc\n(.*?)//", readme, re.DOTALL)[1])
    with start("demo", "--port", 0, "--store", tmp_path, stdout=subprocess.PIPE) as run:
        try:
            lines = []
            while not lines or not lines[-1].startswith("curl"):
                lines.append(next(run.stdout))
            url, body = lines[-1].split()[2], lines[-1].split("-d '")[1].rstrip("'\n")
            reply = httpx.post(url, content=body, trust_env=False).json()
            late = {"features": call["features"] | {"late_payments": 4}}
            admin, reviewer = (
                {"Authorization": f"Bearer {token}"}
                for token in re.findall(r"^[0-9a-f]{32}$", "".join(lines), re.MULTILINE)
            )
            console = re.search(r"http\S+/console", "".join(lines))[0]
            queue = httpx.get(console, headers=reviewer, trust_env=False)
            for who, status in ((admin, 200), (reviewer, 403)):
                overview = httpx.get(f"{console}/overview", headers=who, trust_env=False)
                assert overview.status_code == status
            ruled = httpx.post(url, json=late, trust_env=False).json()
        finally:
            run.terminate()
    assert json.loads(body)["features"] == call["features"]
    for reason in shown.pop("reasons"):
        assert reason | {"feature": reason["code"]} in reply["reasons"]
    for name, value in shown.items():  # other versions of the libraries grow other trees
        assert reply[name] == pytest.approx(value, abs=0.1)
    assert (ruled["decision"], ruled["rules"]) == ("decline", ["ARREARS"])
    assert ruled["reasons"][0]["text"] in readme
    assert reply["model_version"] == "v1"
    assert "simulated" in lines[0]
    assert int(re.search(r"(\d+) open cases", queue.text)[1]) > 20
    summary = ModelStore(tmp_path).summary()
    assert summary.certificate.status == "certified"
    assert min(summary.test.shares.values()) > 0.05
