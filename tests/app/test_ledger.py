import subprocess
import sys
import uuid
from dataclasses import replace
from datetime import datetime
from functools import partial

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from app.errors import KeyTakenError
from app.ledger import tables, timestamps
from app.ledger.records import Entry
from app.loans.reading import matured_approvals
from app.loans.reports import Report, record_outcomes
from app.loans.versions import DecidingVersions
from scarf_core.errors import SettingsError
from tests.ledger_traffic import erase, purge
from tests.servers import Postgres, database_url, on_both_databases, open_ledger

REPLY = '{"decision":"approve","abstained":false,"decision_id":"","model_version":"","score":1}'
PREPARE = """
import sys, pathlib, alembic.command
from app.ledger.database import Database
from app.settings import Settings
settings = Settings(database_url=sys.argv[2] or None)
database = Database.configured(pathlib.Path(sys.argv[1]), settings)
print(flush=True)
input()
database.prepare()
"""


def entries(count, year=2020, version="v1", decision="approve", key=None):
    at = timestamps.from_datetime(datetime(year, 1, 1))
    return [
        Entry(one, at, version, decision, key, key, n, f"A-{n}", f'{{"n":{n}}}', REPLY)
        for n, one in enumerate(timestamps.new_decision_ids(at, count))
    ]


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as cluster:
        yield cluster


@pytest.fixture(params=["sqlite", "postgresql"])
def ledger(request, store):
    url = request.getfixturevalue("postgres").url if request.param == "postgresql" else None
    with open_ledger(store.root, url) as ledger:
        yield ledger
        with ledger.database.connection() as connection:
            for table in (*reversed(tables.metadata.sorted_tables), "alembic_version"):
                connection.exec_driver_sql(f"DROP TABLE {table}")


def test_the_migrations_make_the_tables_that_the_code_expects(ledger):
    with ledger.database.connection() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == tables.REVISION
        assert compare_metadata(context, tables.metadata) == []


def test_commits_are_synced_to_disk(ledger):
    question, synced = (
        ("PRAGMA synchronous", 2)
        if ledger.database.is_sqlite
        else ("SHOW synchronous_commit", "on")
    )
    with ledger.database.connection() as connection:
        assert connection.scalar(sa.text(question)) == synced


def test_a_newer_format_is_refused_by_name(ledger):
    with ledger.database.connection() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '0099'")
    with pytest.raises(SettingsError, match=f"0099.*{tables.REVISION}"):
        ledger.database.prepare()


def test_a_group_with_a_taken_key_is_not_written_at_all(ledger):
    ledger.append(entries(1, key="k"))
    for others in (1, 200):
        with pytest.raises(KeyTakenError):
            ledger.append(entries(others) + entries(1, key="k"))
    assert ledger.recent_counts(1000) == {"approve": 1}


def test_approvals_come_in_order_with_the_outcome_that_stands(ledger, store):
    wanted = entries(2100)
    ledger.append(entries(3, decision="refer") + wanted + entries(3, version="v2"))
    ledger.append(entries(2, year=2024) + entries(1, decision="decline"))
    report = partial(record_outcomes, ledger.database, store, by="test")
    report([Report(entry.decision_id, 0) for entry in wanted[:600]])
    report([Report(wanted[1].decision_id, 1)])

    versions = DecidingVersions(store, timestamps.from_text("2022-01-01"), 0)
    found = list(
        matured_approvals(ledger.database, versions, replace(store.summary(), format=1), 0)
    )
    assert [approval.features for approval in found] == [{"n": n} for n in range(2100)]
    assert [approval.outcome for approval in found] == ["0", "1"] + ["0"] * 598 + [None] * 1500
    assert ledger.recent_counts(3) == {"approve": 2, "decline": 1}


def test_erasure_keeps_only_that_a_decision_was_made(ledger):
    written = entries(3)
    ledger.append(written)
    assert (
        erase(ledger.database, application_ids=["A-0"], decision_ids=[written[2].decision_id]) == 2
    )
    erased, kept, _ = (record.describe() for record in ledger.records())
    assert (erased["request"], erased["erased_by"]) == (None, "test")
    assert "score" not in erased["reply"]
    assert kept["request"] == {"application_id": "A-1", "features": {"n": 1}}


def test_a_purge_takes_outcomes_too_and_no_sequence_number_is_reused(ledger, store):
    old = entries(1200)
    ledger.append(entries(1, year=2024) + old)
    record_outcomes(ledger.database, store, [Report(old[0].decision_id, 1)], by="test")
    assert purge(ledger.database, timestamps.from_text("2022-01-01")) == 1200
    ledger.append(entries(1, year=2025))
    assert [record.sequence for record in ledger.records()] == [1, 1202]
    with ledger.database.connection() as connection:
        assert connection.execute(tables.outcomes.select()).all() == []


@on_both_databases
def test_processes_that_migrate_together_all_succeed(database, tmp_path):
    with database_url(database) as url:
        command = [sys.executable, "-c", PREPARE, tmp_path, url or ""]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        racers = [subprocess.Popen(command, **pipes) for _ in range(3)]
        for racer in racers:
            racer.stdout.readline()
        for racer in racers:
            racer.stdin.write(b"\n")
        for racer in racers:
            racer.communicate()
    assert [racer.returncode for racer in racers] == [0, 0, 0]


def test_decision_ids_are_uuids_that_sort_by_time():
    ids = [
        timestamps.new_decision_ids(timestamps.from_text("2026-01-01") + n, 1)[0]
        for n in range(3000)
    ]
    assert sorted(ids) == ids
    assert {uuid.UUID(one).version for one in ids} == {7}


@pytest.mark.parametrize("url", ["mysql://me:hunter2@127.0.0.1/x", "hunter2"])
def test_another_kind_of_database_is_refused_without_showing_its_url(tmp_path, url):
    with pytest.raises(SettingsError, match="postgresql://") as refusal, open_ledger(tmp_path, url):
        pass
    assert "hunter2" not in str(refusal.value)
