"""A backup taken under load restores, by the documented steps, and replays."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from app import backup
from app.backup import back_up
from app.ledger import snapshot
from app.ledger.ownership import LEDGER_FILE
from app.loans.replay import replay
from model_store import ModelStore
from model_store.findings import Finding
from scarf_core.errors import ScarfError
from tests.disks import filled, small_disk
from tests.ledger_traffic import record
from tests.models import small_version
from tests.servers import SCARF, Postgres, Server, environment, open_ledger
from tests.traffic import traffic

MANUAL = Path(__file__).parents[2] / "docs/how-to/backup.md"


def follow_manual(heading, folder, **settings):
    """Runs the commands under that heading, and gives what they printed."""
    section = MANUAL.read_text().partition(f"# {heading}\n")[2]
    commands = re.search(r"```sh\n(.*?)```", section, re.DOTALL)[1]
    variables = environment(**settings) | {"PATH": f"{SCARF.parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-ec", commands], cwd=folder, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def back_up_under_load(heading, store, applications, **settings):
    """Gives the decisions answered before it began, and what it printed."""
    with (
        Server(store.root, **settings) as server,
        traffic([server.client() for _ in range(2)], applications) as seen,
    ):
        seen.wait_for(20)
        before = {reply["decision_id"] for _, reply in list(seen.decisions)}
        printed = follow_manual(heading, store.root.parent, **settings)
    assert not seen.failures
    return before, printed


def assert_restored(store, before, url=None):
    with open_ledger(store.root, url) as ledger:
        records = list(ledger.records())
        assert before <= {one.decision_id for one in records}
        (new,) = record(ledger, [{}])
        assert ledger.find(new).sequence > records[-1].sequence
    assert replay(records[-200:], store).same == len(records[-200:])


def test_sqlite(store, applications, tmp_path):
    store.publish(small_version(), by="test")
    store.record_finding(store.summary("v2"), Finding("breached", "Too many.", "2026-01-01", None))
    store.set_halted(True, by="test")
    described = store.describe()
    before, _ = back_up_under_load("Backing up with SQLite", store, applications)
    copy = tmp_path / "backups" / "monday"
    assert not any(path.stat().st_mode & 0o077 for path in (copy, *copy.rglob("*")))
    assert {"halted", "findings.json", "state.json"} < {path.name for path in copy.iterdir()}

    shutil.rmtree(store.root / "v1")
    assert " 0 different" in follow_manual("Restoring with SQLite", tmp_path)
    assert store.describe() == described
    assert_restored(store, before)


def test_postgresql(store, applications, tmp_path):
    with Postgres() as postgres:
        before, printed = back_up_under_load(
            "Backing up with PostgreSQL", store, applications, database_url=postgres.url
        )
        assert "PostgreSQL is not included" in printed
        shutil.rmtree(store.root / "v1")
        url = postgres.new_database()
        printed = follow_manual("Restoring with PostgreSQL", tmp_path, database_url=url)
        assert " 0 different" in printed
        assert_restored(store, before, url)


def test_decisions_between_the_steps_of_a_copy_do_not_restart_it(store, tmp_path, monkeypatch):
    steps = []

    def decide_meanwhile(*_):
        steps.append(record(ledger, [{}]))
        assert len(steps) < 200

    monkeypatch.setattr(snapshot, "_PAGES_A_STEP", 2)
    monkeypatch.setattr(snapshot, "_let_signals_in", decide_meanwhile)
    with open_ledger(store.root) as ledger:
        record(ledger, [{}] * 50)
        assert back_up(store, tmp_path / "copy").decisions == 50
    assert len(steps) > 3


@pytest.fixture
def before_the_ledger_is_copied(store, monkeypatch):
    with open_ledger(store.root) as ledger:
        record(ledger, [{}])

    def arrange(event):
        def copy(*paths):
            event()
            return snapshot.copy_ledger(*paths)

        monkeypatch.setattr(backup, "copy_ledger", copy)

    return arrange


def test_a_version_that_starts_deciding_meanwhile_is_in_it(
    store, tmp_path, before_the_ledger_is_copied
):
    @before_the_ledger_is_copied
    def _():
        store.promote(store.publish(small_version(), by="test").name, by="test")
        with open_ledger(store.root) as ledger:
            record(ledger, [{}], version="v2")

    made = back_up(store, tmp_path / "copy")
    assert (made.versions, made.decisions, made.warnings) == (["v1", "v2"], 2, [])
    assert ModelStore(tmp_path / "copy").state().champion == "v2"


def test_a_store_swapped_meanwhile_gives_none(store, tmp_path, before_the_ledger_is_copied):
    before_the_ledger_is_copied(
        lambda: shutil.copytree(store.root.rename(tmp_path / "old"), store.root)
    )
    with pytest.raises(ScarfError, match="replaced"):
        back_up(store, tmp_path / "copy")
    assert {path.name for path in tmp_path.iterdir()} == {"old", "models"}


def test_a_damaged_or_missing_version_is_named(store, tmp_path):
    with open_ledger(store.root) as ledger:
        record(ledger, [{}], version="v7")
    next((store.root / "v1").glob("*.npy")).write_bytes(b"")
    damaged, missing = back_up(store, tmp_path / "copy").warnings
    assert "v1 cannot be loaded" in damaged
    assert "no longer holds the v7" in missing


def test_a_ledger_of_release_1_0_is_copied_and_not_upgraded(store, tmp_path):
    with open_ledger(store.root) as ledger:
        record(ledger, [{}])
        with ledger.database.connection() as connection:
            connection.exec_driver_sql("ALTER TABLE decisions DROP COLUMN model_checksum")
            connection.exec_driver_sql("UPDATE alembic_version SET version_num = '0001'")
    before = (store.root / LEDGER_FILE).read_bytes()
    assert back_up(store, tmp_path / "copy").decisions == 1
    assert (store.root / LEDGER_FILE).read_bytes() == before


def test_a_backup_that_fails_leaves_nothing_and_overwrites_nothing(store, tmp_path):
    with pytest.raises(ScarfError, match="in use"):
        back_up(store, store.root)
    with pytest.raises(ScarfError, match="nothing to back up"):
        back_up(ModelStore(tmp_path / "typo"), tmp_path / "copy")
    with small_disk(megabytes=1) as disk, filled(disk):
        with pytest.raises(ScarfError, match="No space"):
            back_up(store, disk / "copy")
        assert not list(disk.iterdir())
    (store.root / LEDGER_FILE).write_bytes(b"no database" * 100)
    with pytest.raises(ScarfError, match="not a database"):
        back_up(store, tmp_path / "copy")
    assert list(tmp_path.iterdir()) == [store.root]
