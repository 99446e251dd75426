"""A ledger of an earlier revision is upgraded whole, or not at all."""

import signal
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest
import sqlalchemy as sa
from alembic import command, config

from app.ledger.database import Database
from app.ledger.events import all_events
from app.ledger.records import Entry
from app.ledger.referrals import Selection, open_page
from app.ledger.seals.sealing import Sealer
from app.ledger.seals.verifying import verify
from app.ledger.standing import earlier_on
from app.ledger.tables import decisions, outcomes, verdicts
from app.settings import Settings
from tests.app.test_ledger import entries
from tests.servers import database_url, environment, on_both_databases, open_ledger

KILLED_BEFORE_ITS_COMMIT = """
import os, pathlib, signal, sys
from alembic import command
from app.ledger.database import Database
from app.settings import Settings
upgrade = command.upgrade
command.upgrade = lambda *given: (upgrade(*given), os.kill(os.getpid(), signal.SIGKILL))
Database.configured(pathlib.Path(sys.argv[1]), Settings()).prepare()
"""


@contextmanager
def at_revision(revision, folder, url):
    database = Database.configured(folder, Settings(database_url=url))
    with closing(database), database._connect() as connection:
        setup = config.Config(attributes={"connection": connection})
        setup.set_main_option("script_location", "app.ledger:migrations")
        command.upgrade(setup, revision)
        yield connection


@on_both_databases
def test_what_release_1_1_recorded_gains_its_events_standing_and_grants(database, tmp_path):
    referred = (
        '{"decision":"refer","referral_causes":["risk_limit"],"reasons":[],"model_version":""}'
    )
    rows = [
        {"decision_id": f"{n}", "decided_at": n, "model_version": "v1", "decision": "refer"}
        | {"position": 0, "reply": referred, "application_id": given, "request_key": f"k{n}"}
        for n, given in enumerate(["A", "A", "B", "C"])
    ]
    verdict = {"decision_sequence": 3, "verdict": "decline", "reviewer": "ana", "recorded_at": 5}
    with database_url(database) as url:
        with at_revision("0004", tmp_path, url) as connection:
            connection.execute(decisions.insert(), rows)
            connection.execute(verdicts.insert(), verdict)
            gone = {"application_id": None, "erased_at": 9, "erased_by": "ben"}
            connection.execute(decisions.update().filter_by(sequence=4), gone)
            if url:
                connection.exec_driver_sql('CREATE ROLE "Ser%%vice" LOGIN')
                connection.exec_driver_sql('GRANT SELECT, INSERT ON decisions TO "Ser%%vice"')
        with open_ledger(tmp_path, url) as ledger, ledger.database.connection() as connection:
            waiting = open_page(ledger.database, Selection(), 9).referrals
            assert [case.decision_id for case in waiting] == ["1"]
            assert earlier_on(connection, ["A", "B"]).ceilings == {"B": 0}
            logged = [(event["kind"], event["by"]) for event in all_events(ledger.database)]
            assert logged == [("verdict", "ana"), ("erasure", "ben")]
            assert ledger.earlier_calls(["k3"])["k3"].digests == {None}
            assert not connection.scalar(sa.select(decisions.c.request_key).filter_by(sequence=4))
            assert (Sealer(ledger.database).seal(), verify(ledger.database).faults) == (7, [])
            for needed in (
                ("seals", "INSERT"),
                ("holds", "DELETE"),
                ("webhook_cursor", "UPDATE"),
                ("servicing", "INSERT"),
                ("arrears_counts", "UPDATE"),
            ):
                is_granted = sa.func.has_table_privilege("Ser%vice", *needed)
                assert url is None or connection.scalar(sa.select(is_granted))


@on_both_databases
@pytest.mark.parametrize("revision", ["0001", "0004"])
def test_a_migration_that_is_killed_loses_nothing(database, revision, tmp_path):
    written = entries(50)
    old = [name for name in Entry._fields if name not in ("model_checksum", "customer_id")]
    with database_url(database) as url:
        with at_revision(revision, tmp_path, url) as connection:
            rows = [{name: getattr(entry, name) for name in old} for entry in written]
            connection.execute(decisions.insert(), rows)
            report = {"decision_sequence": 1, "outcome": "1", "recorded_at": 0, "recorded_by": "x"}
            connection.execute(outcomes.insert(), report | {"outdated": False})

            killed = [sys.executable, "-c", KILLED_BEFORE_ITS_COMMIT, tmp_path]
            status = subprocess.run(killed, env=environment(database_url=url)).returncode
            assert status == -signal.SIGKILL
            assert connection.scalar(sa.text("SELECT version_num FROM alembic_version")) == revision

        with open_ledger(tmp_path, url) as ledger:
            found = [
                (own.decision_id, own.features, own.model_checksum) for own in ledger.records()
            ]
            with ledger.database.connection() as connection:
                kept = connection.execute(sa.select(outcomes.c.outcome, outcomes.c.loss)).all()
                explain = "EXPLAIN QUERY PLAN" if url is None else "EXPLAIN"
                if url is not None:
                    connection.exec_driver_sql("SET LOCAL enable_seqscan = off")
                plan = connection.exec_driver_sql(
                    f"{explain} SELECT * FROM decisions WHERE application_id IN ('a', 'b')"
                ).all()
    assert kept == [("1", None)]
    assert "decisions_by_application" in str(plan)
    assert found == [(entry.decision_id, entry.features, None) for entry in written]
