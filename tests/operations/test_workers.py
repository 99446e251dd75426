"""Workers start, warm, die and are replaced."""

import os
import re
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from app import limits
from app.monitoring import counts
from app.serving import champion
from scarf_core.scorer import Scorer
from tests.in_process import worker_on_a_thread
from tests.servers import Server, run_scarf, wait_until

BROKEN = "raise ImportError('a broken install')"
KILLED_AT_BIRTH = """
import os, sys
if "--multiprocessing-fork" in sys.orig_argv:
    os.kill(os.getpid(), 9)
"""


def started(server):
    return [int(pid) for pid in re.findall(r"Worker (\d+) has started", server.log)]


def test_counts_outlive_the_temporary_folder_and_every_worker(store, tmp_path, monkeypatch):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))

    def decide_and_count():
        with server.client() as http:
            assert http.post("/decide", json={"features": {}}).status_code == 200
            return re.findall(r"scarf_severity_count (\S+)", http.get("/metrics").text)

    with Server(store.root, workers=2) as server:
        assert decide_and_count() == ["1.0"]
        shutil.rmtree(temporary)
        assert decide_and_count() == ["2.0"]
        os.kill(started(server)[0], signal.SIGKILL)
        wait_until(lambda: len(started(server)) == 3, seconds=120)
        assert decide_and_count() == ["3.0"]
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: len(started(server)) == 5, seconds=120)
        assert decide_and_count() == ["4.0"]
        assert server.stop() == 0


def test_a_full_table_of_counts_keeps_the_series_that_it_has(monkeypatch, caplog):
    monkeypatch.setattr(counts, "CELLS", 2)
    own = counts.Counts([counts.CountTable()], 0)
    for label in ('"\n\0', "é", "one too many", "é"):
        own.cells(("calls", label))[0] += 1
    assert own.totals() == {("calls", '"\n\0'): [1], ("calls", "é"): [2]}
    assert "no room" in caplog.text


@pytest.mark.parametrize(
    ("workers", "module", "fault", "told"),
    [
        (1, "fastapi", BROKEN, "a broken install"),
        (2, "fastapi", BROKEN, "a broken install"),
        (2, "sitecustomize", KILLED_AT_BIRTH, "ended by signal 9"),
    ],
    ids=["alone", "supervised", "killed"],
)
def test_a_worker_that_cannot_start_ends_the_service(
    tmp_path, monkeypatch, workers, module, fault, told
):
    (tmp_path / f"{module}.py").write_text(fault)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    done = run_scarf("serve", "--store", tmp_path / "models", "--port", 0, "--workers", workers)
    assert done.returncode == 1
    assert "Error: A worker could not start" in done.stderr
    assert told in done.stderr
    assert "Serving on" not in done.stderr


def test_a_warming_worker_is_alive_and_calls_wait_for_it(store, applications, monkeypatch):
    compiled, warm = threading.Event(), threading.Event()
    monkeypatch.setattr(champion, "Scorer", lambda model: compiled.wait(60) and Scorer(model))
    call = {"features": applications[0]}
    with worker_on_a_thread(store.root, on_warm=warm.set) as http, ThreadPoolExecutor() as pool:
        assert http.get("/health/live").status_code == 200
        with monkeypatch.context() as impatient:
            impatient.setattr(limits, "WARMING_SECONDS", 0.05)
            for refused in (http.get("/health/ready"), http.post("/decide", json=call)):
                assert refused.status_code == 503
                assert "is loading its champion" in refused.text
        waiting = pool.submit(http.post, "/decide", json=call)
        store.set_halted(True, by="test")
        assert not wait([waiting], timeout=1).done
        assert not warm.is_set()
        compiled.set()
        assert "halted" in waiting.result().json()["referral_causes"]
        assert warm.wait(30)
