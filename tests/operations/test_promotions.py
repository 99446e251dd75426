"""A change of champion is checked against the calls in the ledger."""

import json
import shutil

import pytest
import sqlalchemy as sa
from typer.testing import CliRunner

from app.cli.main import build_cli
from app.ledger.ownership import LEDGER_FILE
from app.monitoring.window import Window
from model_store import ModelStore
from tests.ledger_traffic import record
from tests.models import UNTUNED
from tests.servers import Postgres, Server, database_url, on_both_databases, open_ledger
from training.data import ColumnRules, table_from_frame
from training.pipeline import train
from training.settings import Settings
from training.simulation import TARGET, simulate_loans


@pytest.fixture(scope="module")
def other():
    """It knows nothing of housing, reads the purpose as a number, and wants savings."""
    loans = simulate_loans(1500).drop(columns="housing")
    loans["purpose"], loans["savings"] = loans["amount"] % 977, loans["annual_income"] % 991
    table = table_from_frame(loans, ColumnRules(TARGET, protected=("age",)))
    return train(table, Settings(trees=5, forest=UNTUNED))


@pytest.fixture
def store(store, other):
    store.publish(other, by="test")
    return store


def scarf(store, *arguments, url=None, status=0):
    command = [*map(str, arguments), "--store", str(store.root)]
    done = CliRunner().invoke(build_cli(), command, env={"SCARF_DATABASE_URL": url})
    assert done.exit_code == status, done.output
    return done


@on_both_databases
def test_the_forecast_is_what_callers_then_get(store, database):
    calls = [{"amount": 1, "housing": "secret"}] * 4 + [{"purpose": "secret"}] * 3
    calls += [{"amount": 48123}] * 2
    with database_url(database) as url, Server(store.root, database_url=url) as server:

        def statuses():
            return [server.http.post("/decide", json={"features": f}).status_code for f in calls]

        assert statuses() == [200] * 9
        refusal = server.http.post("/models/v2/promote")
        assert {own["kind"] for own in refusal.json()["objections"]} == {"breaks_callers"}
        terms = {"accept": ["breaks_callers"], "reason": "The callers change tonight."}
        reply = server.http.post("/models/v2/promote", json=terms)
        assert statuses() == [422] * 7 + [200] * 2
        impact = reply.json()["impact"]
        changes = impact["added"], impact["removed"], impact["changed_kind"]
        assert changes == (["savings"], ["housing"], {"purpose": "number"})
        traffic = impact["traffic"]
        assert (traffic["applications"], traffic["refused"], traffic["incomplete"]) == (9, 7, 2)
        assert traffic["refused_for"] == {"housing": 4, "purpose": 3}
        assert traffic["incomplete_for"]["savings"] == 2

        back = server.http.post("/models/rollback").json()
        assert (back["champion"], back["impact"]["added"]) == ("v1", ["housing"])
        # What v2 itself accepted would flatter it, and is left out.
        forced = scarf(store, "models", "promote", "v2", "--force", "--json", url=url)
        assert json.loads(forced.stdout) == reply.json()
        scarf(store, "models", "rollback", url=url)
        told = scarf(store, "models", "promote", "v2", "--force", url=url)
    assert told.stdout == "v2 is the champion.\n"
    assert "would refuse 7 of the last 9 applications" in told.stderr
    assert not any(
        value in told.output + reply.text + refusal.text for value in ("secret", "48123")
    )


def test_without_a_ledger_none_is_made(store):
    assert "adds 'savings'" in scarf(store, "models", "promote", "v2").stderr
    assert not (store.root / LEDGER_FILE).exists()


def test_an_empty_a_frozen_or_a_stopped_database_stops_only_a_change_of_inputs(store, version):
    with Postgres() as postgres:
        assert "not checked" not in scarf(store, "models", "promote", "v2", url=postgres.url).stderr
        engine = sa.create_engine(postgres.url.replace("://", "+psycopg://"), poolclass=sa.NullPool)
        assert sa.inspect(engine).get_table_names() == []
        with postgres.frozen():
            told = scarf(store, "models", "rollback", url=postgres.url)
        assert ("not checked" in told.stderr, store.state().champion) == (True, "v1")
        postgres.stop()
        refused = scarf(store, "models", "promote", "v2", url=postgres.url, status=1)
        assert "the ledger cannot be read" in str(refused.exception)
        store.publish(version, by="test")
        scarf(store, "models", "promote", "v3", url=postgres.url)
        told = scarf(store, "models", "promote", "v2", "--force", "--json", url=postgres.url)
    impact = json.loads(told.stdout)["impact"]
    assert (impact["removed"], impact["traffic"]) == (["housing"], None)


def test_a_rollback_from_a_damaged_version_still_checks_the_calls(store):
    store.promote("v2", by="test")
    with open_ledger(store.root) as ledger:
        record(ledger, [{"savings": 1}], "v2")
    for file in (store.root / "v2").iterdir():
        file.unlink()
    assert "v1 would refuse 1 of the last 1" in scarf(store, "models", "rollback").stderr


def test_promoting_the_child_of_another_version_is_checked_too(store, tmp_path):
    store.promote("v2", by="test")
    with open_ledger(store.root) as ledger:
        record(ledger, [{"amount": 1, "savings": 1}], "v2")
    simulate_loans(1500, 7).to_csv(tmp_path / "loans.csv", index=False)
    command = "recalibrate", tmp_path / "loans.csv", "--version", "v1", "--promote"
    told = scarf(store, *command, status=1)
    assert "v3 would refuse 1 of the last 1" in told.stderr


def test_a_version_that_takes_anothers_name_is_not_taken_for_it(store, version, tmp_path):
    restored = ModelStore(tmp_path / "restored")
    for _ in range(2):
        restored.publish(version, by="test")
    with open_ledger(store.root) as ledger:
        record(ledger, [{"savings": 1, "amount": 1}] * 3, "v2")
        window = Window(ledger.database, store, 1000)
        assert window.examine(store.load("v2")).drift.rows == 3
        shutil.rmtree(store.root / "v2")
        (restored.root / "v2").rename(store.root / "v2")
        # The first v2 never asked for housing, so its calls say nothing of that feed.
        view = window.examine(store.load("v2"))
        assert (view.drift.rows, view.skipped, "housing" in view.drift.features) == (0, 3, True)
    assert "v2 would refuse 3 of the last 3" in scarf(store, "models", "promote", "v2").stderr


def test_a_ledger_of_the_first_format_is_read_and_not_upgraded(store):
    with open_ledger(store.root) as ledger:
        record(ledger, [{"housing": "rent"}])
    engine = sa.create_engine(f"sqlite:///{store.root / LEDGER_FILE}", poolclass=sa.NullPool)
    with engine.begin() as connection:
        connection.exec_driver_sql("ALTER TABLE decisions DROP COLUMN model_checksum")
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '0001'")
    assert (
        "v2 would refuse 1 of the last 1"
        in scarf(store, "models", "promote", "v2", "--force").stderr
    )
    with engine.connect() as connection:
        assert connection.scalar(sa.text("SELECT version_num FROM alembic_version")) == "0001"
