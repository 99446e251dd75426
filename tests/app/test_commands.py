import csv
import json
import subprocess
import sys

import pandas as pd
import pytest

from app.ledger.tables import decisions
from tests.models import small_version
from tests.servers import SCARF, environment, open_ledger
from training.simulation import simulate_loans


def change_decisions(store, where, **values):
    with open_ledger(store.root) as ledger, ledger.database.connection() as connection:
        connection.execute(decisions.update().where(where).values(**values))


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from app.cli.main import build_cli; build_cli()", "numpy fastapi sqlalchemy training"),
        ("import scarf_client", "numpy fastapi sqlalchemy pydantic"),
        (
            "import app.cli.main, app.api.server, app.api.application",
            "training matplotlib sklearn pandas pyarrow scipy.optimize scipy.stats alembic",
        ),
    ],
)
def test_nothing_heavy_is_loaded_without_need(code, unwanted):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    assert set(subprocess.check_output(command, text=True).split()).isdisjoint(unwanted.split())


def test_versions_are_listed_shown_promoted_and_rolled_back(scarf, store):
    store.publish(small_version(seed=1), by="test")
    assert scarf("models", "promote", "v2", "--json")["previous"] == "v1"
    assert "v2 *" in scarf("models", "list")
    assert "credit_score" in scarf("models", "show", "v1")
    assert scarf("models", "show", "v2", "--json")["champion"] is True
    assert scarf("models", "rollback") == "v1 is the champion.\n"
    assert "@" in scarf("models", "list", "--json")["history"][-1]["by"]


def test_a_damaged_version_hides_no_other(scarf, store):
    (store.root / "v2").mkdir()
    assert "damaged" in scarf("models", "list")


def test_a_mistake_is_one_line_and_changes_nothing(scarf, tmp_path):
    for arguments in (
        ("models", "show", "v9"),
        ("models", "rollback"),
        ("halt", "--store", tmp_path / "mistyped"),
        ("ledger", "export", "--store", tmp_path / "mistyped"),
        ("ledger", "erase"),
    ):
        message = scarf(*arguments, status=1)
        assert message.startswith("Error: ")
        assert message.count("\n") == 1
    assert not (tmp_path / "mistyped").exists()


def test_outcomes_are_imported_from_a_lenders_file(scarf, decided, tmp_path):
    file = tmp_path / "outcomes.csv"
    ids = [reply["decision_id"] for reply in decided]
    rows = [f"{ids[0]};1;2026-05-01", f"{ids[1]};not_booked;", f"{ids[2]};;", "unheard;0;"]
    file.write_text("\n".join(["Decision ID;Outcome;observed_at", *rows]), encoding="utf-8-sig")
    first, again = (scarf("outcomes", "import", file, "--json") for _ in range(2))
    assert (first["recorded"], first["pending"], first["unknown"]) == (2, 1, ["unheard"])
    assert (again["recorded"], again["repeated"]) == (0, 2)
    file.write_text(f"decision_id,outcome\n{ids[3]},1\n{ids[4]},maybe\n")
    assert "Line 3" in scarf("outcomes", "import", file, status=1)


def test_an_export_holds_each_reply_and_keeps_formulas_as_text(scarf, decided, decide, tmp_path):
    replies = [*decided, decide({}, application_id="=1+1").json()]
    printed = scarf("ledger", "export")
    assert [json.loads(line)["reply"] for line in printed.splitlines()] == replies
    for name in ("out.jsonl", "out.csv"):
        scarf("ledger", "export", "--out", tmp_path / name)
    assert (tmp_path / "out.jsonl").read_text() == printed
    *_, last = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert (last["application_id"], json.loads(last["reply"])) == ("'=1+1", replies[-1])
    for nothing in (("--version", "v2"), ("--until", "2001-01-01"), ("--since", "2999-01-01")):
        assert scarf("ledger", "export", *nothing) == ""


def test_a_closed_pipe_ends_an_export_quietly(store, decided):
    command = f"'{SCARF}' ledger export --store '{store.root}' | head -c 1"
    done = subprocess.run(command, shell=True, capture_output=True, env=environment())
    assert (done.stdout, done.stderr) == (b"{", b"")


def test_a_replay_finds_an_altered_record(scarf, store, http, decide, decided, applications):
    http.post("/halt")
    decide(applications[0])
    assert scarf("ledger", "replay", "--json")["same"] == 201
    change_decisions(store, decisions.c.sequence == 5, features=json.dumps(applications[0]))
    assert "do not replay" in scarf("ledger", "replay", status=1)


def test_a_replay_compares_the_fields_that_the_stored_reply_has(scarf, store, decide):
    reply = decide({"amount": 500}).json()
    del reply["warnings"], reply["reasons"][0]["code"]
    for stored, status in ((reply, 0), (reply | {"withdrawn": 1}, 1)):
        change_decisions(store, decisions.c.sequence > 0, reply=json.dumps(stored))
        scarf("ledger", "replay", status=status)


def test_a_replay_compares_reasons_that_todays_method_found(scarf, store, decide):
    reply = decide({"amount": 500}).json()
    assert scarf("ledger", "replay", "--json")["reasons_not_compared"] == 0
    reply["reasons"][0]["text"] = "Other words"
    change_decisions(store, decisions.c.sequence > 0, reply=json.dumps(reply))
    assert "do not replay" in scarf("ledger", "replay", status=1)


def test_a_replay_counts_what_a_challenger_would_change(scarf, store, http, decided, applications):
    store.publish(small_version(drop=("housing",)), by="test")
    forecast = scarf("ledger", "replay", "--against", "v2", "--json")
    http.post("/models/v2/promote")
    batch = {"applications": [{"features": one} for one in applications]}
    after = http.post("/decide/batch", json=batch).json()["decisions"]
    changed = sum(a["decision"] != b["decision"] for a, b in zip(decided, after, strict=True))
    assert forecast["different"] == sum(move["count"] for move in forecast["moves"]) == changed > 0


def test_erased_data_is_gone_from_the_files_and_from_retries(scarf, store, decide, decided):
    def on_disk():
        # Another process reads them: closing one of these files here would drop SQLite's locks.
        files = list(store.root.glob("ledger.*"))
        return b"Jane-Doe" in subprocess.check_output(["cat", *files])

    call = {"features": {"loan_id": "Jane-Doe"}, "key": "Jane-Doe", "application_id": "Jane-Doe"}
    decide(**call)
    assert on_disk()
    assert scarf("ledger", "erase", "--application-id", "Jane-Doe", "--json") == {"erased": 1}
    assert not on_disk()
    assert decide(**call).status_code == 410
    assert scarf("ledger", "replay", "--json")["erased"] == 1


def test_a_purge_only_counts_until_it_is_confirmed(scarf, store, decided):
    change_decisions(store, decisions.c.sequence <= 30, decided_at=1_600_000_000 * 10**6)
    purge = ("ledger", "purge", "--older-than-days", 365, "--json")
    waiting = [own["decision"] for own in decided[:30]].count("refer")
    kept = {"immature": 0, "open": waiting, "doubtfully_dated": 0, "standing": 0}
    counts = {"older": 30, "kept": kept}
    assert scarf(*purge) == counts | {"purged": 0}
    assert scarf(*purge, "--yes") == counts | {"purged": 30 - waiting}
    assert len(scarf("ledger", "export").splitlines()) == 170 + waiting


def test_the_monitor_shows_no_drift_figures_for_a_few_decisions(scarf, decide, applications):
    decide(applications[0]).raise_for_status()
    shown = scarf("monitor")
    assert "on the last 1 applications\nDrift is not measured" in shown
    assert "PSI" not in shown


def test_simulated_loans_are_written_but_never_over_a_file(scarf, tmp_path):
    path = tmp_path / "loans.csv"
    scarf("simulate", "--out", path, "--rows", 200, "--seed", 3)
    assert "already exists" in scarf("simulate", "--out", path, status=1)
    pd.testing.assert_frame_equal(pd.read_csv(path), simulate_loans(200, 3), check_dtype=False)
