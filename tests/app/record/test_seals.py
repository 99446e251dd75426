"""`verify` finds what SQL changes, and nothing that the product does."""

import json
import logging
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from app.ledger import tables, timestamps
from app.ledger.events import NewEvent, log_event
from app.ledger.seals.sealing import Sealer
from app.ledger.seals.verifying import verify
from app.product import record_keeper
from tests.ledger_traffic import erase, purge, record
from tests.servers import open_ledger, wait_until

SEALED = tables.decisions, tables.outcomes, tables.verdicts, tables.events


@pytest.fixture
def seal(scarf, tmp_path):
    def run(name="checkpoint.json"):
        scarf("ledger", "seal", "--out", tmp_path / name)
        return tmp_path / name

    return run


@pytest.fixture
def book(http, ledger, applications, seal, scarf):
    """Decisions, outcomes and verdicts under several seals, and some of them erased or purged."""
    record(ledger, applications[:5], days_ago=900)
    for part in range(3):
        batch = [
            {"application_id": f"A-{n}", "customer_id": f"C-{n}", "features": applications[n]}
            for n in range(10 * part, 10 * part + 10)
        ]
        body, key = {"applications": batch}, {"Idempotency-Key": f"key-{part}"}
        ids = [
            d["decision_id"]
            for d in http.post("/decide/batch", json=body, headers=key).json()["decisions"]
        ]
        outcomes = [{"decision_id": one, "outcome": 1, "loss": 12.5} for one in ids[::2]]
        http.post("/outcomes", json={"outcomes": outcomes}).raise_for_status()
        for one in ids[::3]:
            verdict = {"verdict": "decline", "reasons": ["Thin file"], "note": "Seen"}
            http.post(f"/decisions/{one}/verdict", json=verdict).raise_for_status()
        seal()
    scarf("ledger", "erase", "--customer-id", "C-0", "--customer-id", "C-16")
    assert scarf("ledger", "purge", "--older-than-days", 800, "--yes", "--json")["purged"] == 5
    return seal()


def another(rng, column, value):
    if value is not None and column.nullable and rng.random() < 0.3:
        return None
    if column.type.python_type is bool:
        return not value
    if column.type.python_type is str:
        return f"{value or ''} "
    return (value or 0) + 1


def edit(rng, connection, table):
    """Makes one, and gives the places at which it may be reported, and how to undo it."""
    rows = [row._asdict() for row in connection.execute(sa.select(table).order_by("sequence"))]
    row, other = rng.sample(rows, 2)

    def put(values, at):
        changes = {name: value for name, value in values.items() if name != "sequence"}
        connection.execute(table.update().where(table.c.sequence == at["sequence"]), changes)

    def remove(at):
        connection.execute(table.delete().where(table.c.sequence == at["sequence"]))

    unique = {"decision_id": "moved", "request_key": None, "origin": None}
    unique = {name: value for name, value in unique.items() if name in table.c}
    match rng.choice(["change"] * 3 + ["remove", "add", "reorder"]):
        case "change":
            column = rng.choice([c for c in table.c if c.name not in ("sequence", "position")])
            changed = {column.name: another(rng, column, row[column.name])}
            if column.name == "decision_sequence":
                changed[column.name] = next(
                    r[column.name] for r in rows if r[column.name] != row[column.name]
                )
            put(changed, row)
            return [row], lambda: put(row, row)
        case "remove":
            children = [
                (
                    child,
                    connection.execute(
                        sa.select(child).filter_by(decision_sequence=row["sequence"])
                    ).all(),
                )
                for child in (tables.outcomes, tables.verdicts)
                if table is tables.decisions
            ]
            remove(row)

            def restore():
                connection.execute(table.insert(), row)
                for child, theirs in children:
                    for one in theirs:
                        connection.execute(child.insert(), one._asdict())

            return [row], restore
        case "add":
            added = row | unique | {"sequence": rng.choice([0, -7, -(2**63)])}
            connection.execute(table.insert(), added)
            return [added], lambda: remove(added)

    def place(first, second):
        put(unique or first, row), put(second, other), put(first, row)

    if row | {"sequence": 0} == other | {"sequence": 0}:  # alike, so that their order says nothing
        return [], lambda: None
    place(other, row)
    return [row, other], lambda: place(row, other)


def test_each_random_edit_is_found_at_its_place(book, ledger):
    rng, database = random.Random(0), ledger.database
    for _ in range(1000 if database.is_sqlite else 150):
        table = rng.choice(SEALED)
        with database._connect() as connection:
            places, undo = edit(rng, connection, table)
            found = {fault[:2] for fault in verify(database).faults}
            undo()
        assert {(table.name[:-1], row["sequence"]) for row in places} <= found
    assert verify(database).faults == []


def test_the_command_says_where_and_fails(book, scarf, sql):
    assert "is whole" in scarf("ledger", "verify", "--checkpoint", book)
    sql("UPDATE decisions SET decided_at = decided_at - 1 WHERE sequence = 9")
    sql("DELETE FROM outcomes WHERE sequence = 4")
    said = scarf("ledger", "verify", status=1)
    assert "Decision 9 was changed" in said
    assert "Outcome 4 was removed" in said


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_a_value_of_the_wrong_type_is_found(book, scarf, sql):
    sql("UPDATE outcomes SET outdated = '' WHERE sequence = 4")
    assert "Outcome 4 was changed" in scarf("ledger", "verify", status=1)


@pytest.mark.parametrize("shown", [0, 1])
def test_a_forged_purge_excuses_nothing_and_is_shown_as_one(book, ledger, scarf, sql, shown):
    ((covered,),) = sql("SELECT decision_sequence FROM outcomes WHERE sequence = 4")
    sql("DELETE FROM outcomes WHERE sequence = 4")
    details = {"kind": "resume", "decisions": shown}
    log_event(ledger.database, NewEvent("purge", "ops", details=details, covers=[covered]))
    said = scarf("ledger", "verify", "--checkpoint", book, status=1)
    assert ("is still there" if shown else "Outcome 4 was removed") in said
    assert scarf("audit", "--json")["events"][-1]["kind"] == "purge"


def test_verify_leaves_an_older_ledger_as_it_is(book, scarf, sql):
    sql("UPDATE alembic_version SET version_num = '0004'")
    assert "left as it is" in scarf("ledger", "verify", status=1)
    assert sql("SELECT version_num FROM alembic_version") == [("0004",)]


def test_a_checkpoint_finds_a_rebuilt_chain_and_a_ledger_cut_short(book, scarf, sql, seal):
    check = "ledger", "verify", "--checkpoint", book
    sql("DELETE FROM seals WHERE sequence = (SELECT max(sequence) FROM seals)")
    assert "cut short" in scarf(*check, status=1)
    sql("UPDATE decisions SET decision = 'decline' WHERE sequence = 9")
    sql("DELETE FROM seals")
    for _ in range(json.loads(book.read_text())["seal"]):
        scarf("halt"), seal("forged.json")
    assert "is whole" in scarf("ledger", "verify")
    assert "rebuilt" in scarf(*check, status=1)
    assert "kept as evidence" in scarf("ledger", "seal", "--out", book, status=1)


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM seals WHERE sequence = 2",
        "UPDATE seals SET sealed_at = 0 WHERE sequence = 2",
        "UPDATE seals SET last_row = 3 WHERE sequence = 2",
        "UPDATE seals SET leaves = salts WHERE sequence = 2",
    ],
)
@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_an_altered_seal_is_found(book, scarf, sql, statement):
    sql(statement)
    assert "Seal 2 was" in scarf("ledger", "verify", status=1)


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_a_backup_verifies_and_no_other_file_is_taken_for_a_checkpoint(book, scarf, tmp_path):
    scarf("backup", "--out", tmp_path / "copy")
    assert "is whole" in scarf(
        "ledger", "verify", "--checkpoint", book, "--store", tmp_path / "copy"
    )
    (tmp_path / "notes.json").write_text("{}")
    for command in (("seal", "--out"), ("verify", "--checkpoint")):
        assert "not a checkpoint" in scarf("ledger", *command, tmp_path / "notes.json", status=1)
    assert (tmp_path / "notes.json").read_text() == "{}"


def test_an_erasure_destroys_the_salt(ledger, sql):
    ids = record(ledger, [{"n": 1}, {"n": 2}])
    Sealer(ledger.database).seal()
    query = "SELECT salts FROM seals WHERE table_name = 'decisions'"
    ((before,),) = sql(query)
    erase(ledger.database, decision_ids=ids[:1])
    assert sql(query) == [(bytes(16) + before[16:],)]


def test_sealing_erasing_purging_and_verifying_at_once_raise_no_alarm(ledger, store, url):
    record(ledger, [{}] * 1500, days_ago=900)
    ids = record(ledger, [{"n": n} for n in range(1500)])

    def beside(work):
        with open_ledger(store.root, url, ledger_timeout_seconds=60) as own:
            return work(own.database)

    jobs = [
        *[lambda database: Sealer(database).seal()] * 2,
        lambda database: [erase(database, decision_ids=[one]) for one in ids[::150]],
        lambda database: purge(database, timestamps.now() - 800 * timestamps.DAY),
        lambda database: [fault for _ in range(15) for fault in verify(database).faults],
    ]
    with ThreadPoolExecutor(len(jobs)) as pool:
        assert list(pool.map(beside, jobs))[-1] == []
    Sealer(ledger.database).seal()
    found = verify(ledger.database)
    assert (found.faults, found.unsealed.total(), found.erased, found.purged) == ([], 0, 10, 1500)


def test_the_service_seals_by_itself_and_logs_a_checkpoint(
    serve, store, url, scarf, applications, monkeypatch, caplog, tmp_path
):
    monkeypatch.setattr(record_keeper, "SEAL_SECONDS", 1)
    caplog.set_level(logging.INFO, "scarf")
    http = serve(store.root, True, database_url=url)
    http.post("/decide", json={"features": applications[0]}).raise_for_status()
    wait_until(lambda: scarf("ledger", "verify", "--json")["sealed"].get("decisions"))
    wait_until(lambda: "Checkpoint: " in caplog.text)
    (tmp_path / "logged.json").write_text(caplog.text.split("Checkpoint: ")[1].splitlines()[0])
    assert "has the checkpoint" in scarf(
        "ledger", "verify", "--checkpoint", tmp_path / "logged.json"
    )
