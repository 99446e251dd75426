"""Commands that are stopped halfway, or run twice."""

import os
import signal
import subprocess
import sys

import psycopg
import pytest

from app.cli.ledger_export import write_records
from model_store.drafts import drafted_file
from tests.ledger_traffic import record
from tests.servers import SCARF, Postgres, environment, open_ledger, run_scarf, wait_until

NESTED = """
import pathlib, sys
from model_store.drafts import drafted, drafted_file
with drafted(pathlib.Path("folder")) as draft, drafted_file(pathlib.Path("file")):
    draft.mkdir()
    print(flush=True)
    sys.stdin.read()
"""


def test_an_export_is_private_from_the_start_and_gone_after_sigterm(tmp_path):
    with Postgres() as postgres, psycopg.connect(postgres.url) as blocker:
        with open_ledger(tmp_path, postgres.url) as ledger:
            record(ledger, [{}])
        blocker.execute("LOCK TABLE verdicts")  # holds the export halfway
        for name in ("out.jsonl", "out.parquet"):
            command = [SCARF, "ledger", "export", "--out", tmp_path / name]
            with subprocess.Popen(command, env=environment(database_url=postgres.url)) as export:
                try:
                    wait_until(lambda: any(path.is_file() for path in tmp_path.rglob("*")))
                    assert not any(path.stat().st_mode & 0o077 for path in tmp_path.rglob("*"))
                finally:
                    export.terminate()
            assert (export.returncode, list(tmp_path.iterdir())) == (-signal.SIGTERM, [])


def test_sigterm_removes_every_draft_and_keeps_the_old_file(tmp_path):
    (tmp_path / "file").write_text("old")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", NESTED], cwd=tmp_path, **pipes) as writer:
        writer.stdout.readline()
        assert len(list(tmp_path.iterdir())) == 3
        writer.terminate()
        writer.wait()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_a_finished_export_stays_private_and_public_output_follows_the_umask(tmp_path, name):
    handler, umask = signal.getsignal(signal.SIGTERM), os.umask(0o022)
    try:
        write_records(iter([]), tmp_path / name)
        with drafted_file(tmp_path / "page.html", private=False):
            pass
    finally:
        os.umask(umask)
    modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir()}
    assert modes == {name: 0o600, "page.html": 0o644}
    assert signal.getsignal(signal.SIGTERM) == handler


def test_erasing_again_succeeds(tmp_path):
    with open_ledger(tmp_path) as ledger:
        (made,) = record(ledger, [{}])
        with ledger.database.connection() as connection:
            connection.exec_driver_sql("UPDATE decisions SET application_id = 'A-1'")
    for chosen, status, said in (
        (("--application-id", "A-1"), 0, "Erased 1"),
        (("--application-id", "A-1"), 0, "Unless it was erased before"),
        (("--decision-id", made), 0, "Erased 0"),
        (("--decision-id", "mistyped"), 1, "No decision has that id"),
    ):
        done = run_scarf("ledger", "erase", "--store", tmp_path, *chosen)
        assert done.returncode == status
        assert said in done.stdout + done.stderr
