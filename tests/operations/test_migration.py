"""A ledger of revision 0001 is upgraded whole, or not at all."""

import signal
import subprocess
import sys
from contextlib import closing

import sqlalchemy as sa
from alembic import command, config

from app.ledger.database import Database
from app.ledger.records import Entry
from app.ledger.tables import decisions, outcomes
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


@on_both_databases
def test_a_migration_that_is_killed_loses_nothing(database, tmp_path):
    written = entries(50)
    old = [name for name in Entry._fields if name not in ("model_checksum", "customer_id")]
    with database_url(database) as url:
        settings = Settings(database_url=url)
        with closing(Database.configured(tmp_path, settings)) as own, own._connect() as connection:
            setup = config.Config(attributes={"connection": connection})
            setup.set_main_option("script_location", "app.ledger:migrations")
            command.upgrade(setup, "0001")
            rows = [{name: getattr(entry, name) for name in old} for entry in written]
            connection.execute(decisions.insert(), rows)
            report = {"decision_sequence": 1, "outcome": "1", "recorded_at": 0, "recorded_by": "x"}
            connection.execute(outcomes.insert(), report | {"outdated": False})

            killed = [sys.executable, "-c", KILLED_BEFORE_ITS_COMMIT, tmp_path]
            status = subprocess.run(killed, env=environment(database_url=url)).returncode
            assert status == -signal.SIGKILL
            assert connection.scalar(sa.text("SELECT version_num FROM alembic_version")) == "0001"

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
