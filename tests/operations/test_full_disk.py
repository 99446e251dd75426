"""Readiness and `scarf_ledger_up` mean that a decision could be recorded now."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from app.errors import LedgerUnavailableError
from app.ledger import sqlite, trial
from app.ledger.ownership import LEDGER_FILE
from tests.disks import filled, small_disk
from tests.ledger_traffic import record
from tests.prometheus import prometheus
from tests.servers import Server, open_ledger, run_scarf, wait_until


def test_a_full_disk_is_not_ready_raises_the_alert_and_its_runbook_works(
    store, applications, tmp_path
):
    answered = []

    def decide():
        reply = server.http.post("/decide", json={"features": applications[0]})
        if reply.is_success:
            answered.append(reply.json())
        return reply.status_code

    with small_disk(megabytes=16) as disk:
        root = shutil.copytree(store.root, disk / "models")
        with Server(root) as server, prometheus(tmp_path, server.port) as query:
            assert decide() == 200
            with filled(disk):
                # SQLite can win back some room at first, by emptying its log.
                wait_until(lambda: all(decide() == 503 for _ in range(10)))
                assert server.http.get("/health/ready").status_code == 503
                assert "scarf_ledger_up 0" in server.http.get("/metrics").text
                wait_until(lambda: query('ALERTS{alertname="ScarfLedgerDown"}'))
                assert "disk is full" in server.log
                halted = run_scarf("halt", "--store", root)
                assert halted.returncode == 0, halted.stderr
                wait_until(lambda: "scarf_halted 1" in server.http.get("/metrics").text)
                saved = run_scarf("backup", "--store", root, "--out", tmp_path / "copy")
                assert saved.returncode == 0, saved.stderr
            assert server.http.get("/health/ready").status_code == 200
            assert "scarf_ledger_up 1" in server.http.get("/metrics").text
            assert decide() == 200
            assert "halted" in answered[-1]["referral_causes"]
        for folder, wanted in ((root, answered), (tmp_path / "copy", answered[:-1])):
            with open_ledger(folder) as ledger:
                assert [one.describe()["reply"] for one in ledger.records()] == wanted


def test_a_full_disk_is_found_with_no_traffic(monkeypatch):
    monkeypatch.setattr(trial, "PROOF_SECONDS", 0)
    monkeypatch.setattr(sqlite, "SPARE_BYTES", 0)  # as under a quota, which shows no lack of room
    with small_disk(megabytes=2) as disk, open_ledger(disk) as ledger:
        ledger.check_writable()
        with filled(disk), pytest.raises(LedgerUnavailableError, match="full"):
            ledger.check_writable()


def test_room_for_a_few_rows_is_not_ready():
    with small_disk(megabytes=2) as disk, open_ledger(disk) as ledger:
        (disk / "other").write_bytes(bytes(3 * 2**19))
        record(ledger, [{}])
        with pytest.raises(LedgerUnavailableError, match="full"):
            ledger.check_writable()


def test_polling_writes_seldom_and_leaves_nothing(tmp_path, monkeypatch):
    def ask(pragma):
        return watcher.execute(f"PRAGMA {pragma}").fetchone()

    with (
        open_ledger(tmp_path) as ledger,
        closing(sqlite3.connect(tmp_path / LEDGER_FILE)) as watcher,
    ):
        monkeypatch.setattr(trial, "PROOF_SECONDS", 3600)
        ledger.check_writable()
        commits, pages = ask("data_version"), ask("page_count")
        ledger.check_writable()
        assert ask("data_version") == commits

        monkeypatch.setattr(trial, "PROOF_SECONDS", 0)
        for _ in range(30):
            ledger.check_writable()
        assert ask("data_version") != commits
        assert ask("page_count") == pages
        record(ledger, [{}])
        assert [one.sequence for one in ledger.records()] == [1]
