"""Outcomes that name the lender's own id, and the money that they lost."""

import json

import pandas as pd

from app.ledger import timestamps
from app.ledger.candidates import find_candidates
from app.ledger.outcomes import reports_on
from app.ledger.records import Entry
from app.ledger.verdicts import NewVerdict, Reviewer, record_verdict
from app.loans.reports import Report, record_outcomes
from scarf_client import Client, Outcome
from tests.ledger_traffic import DAY, REPLY, erase, purge
from tests.servers import database_url, on_both_databases, open_ledger, run_scarf

ACTIONS = {"A": "approve", "D": "decline", "R": "refer"}


def decide(ledger, application_id, *made):
    """Each is like `A1@30`: an approval of features number 1, made 30 days ago.

    `R1+` is a referral that a person approved, and `R1-` one that they declined.
    """
    entries = []
    for own in made:
        at = timestamps.now() - int(own.partition("@")[2] or 0) * DAY
        (decision_id,) = timestamps.new_decision_ids(at, 1)
        given = application_id, json.dumps({"x": own[1]}), REPLY, ledger.store.checksum("v1")
        entries.append(Entry(decision_id, at, "v1", ACTIONS[own[0]], None, None, 0, *given))
    for own, entry in zip(made, entries, strict=True):
        ledger.append([entry])
        if verdict := {"+": "approve", "-": "decline"}.get(own[2:3]):
            record_verdict(
                ledger.database,
                entry.decision_id,
                NewVerdict(verdict, ["x"], "x"),
                Reviewer("test"),
            )
    return [entry.decision_id for entry in entries]


def report(
    ledger, application_id, outcome, days_ago=None, loss=None, decision_id=None, correction=False
):
    at = None if days_ago is None else timestamps.now() // DAY * DAY - days_ago * DAY
    given = Report(decision_id, outcome, at, loss, application_id, correction)
    receipt = record_outcomes(ledger.database, ledger.store, [given], "test")
    return {name: value for name, value in receipt.describe().items() if value}


def standing(ledger, ids):
    return [ledger.find(one).outcome for one in ids]


def test_the_booked_decision_is_used_only_where_it_is_clear(ledger):
    for case, (made, days_ago, expected) in enumerate(
        [
            ("D1", None, ["1"]),
            ("A1", 400, ["1"]),
            ("A1 A1", None, ["not_booked", "1"]),
            ("A1@300 A1", None, None),
            ("A1 A2", None, None),
            ("D1 A2 D3", None, [None, "1", None]),
            ("R1 A2", None, [None, "1"]),
            ("A1 R2", None, None),
            ("A1 R1", None, None),
            ("D1 R2", None, [None, "1"]),
            ("R1 R2", None, None),
            ("R1- R2+", None, [None, "1"]),
            ("R1+ R1", None, ["1", None]),
            ("R1+ R1-", None, ["1", None]),
            ("A1 R2-", None, ["1", None]),
            ("A1- D2+", None, [None, "1"]),
            ("A1 R2+", None, None),
            ("D1 D2", None, None),
            ("A1@300 A2@10", 100, ["1", None]),
            ("A1@300 A2", 0, None),
            (" ".join(["A1"] * 51), None, None),
        ]
    ):
        name = f"case {case}"
        ids = decide(ledger, name, *made.split())
        receipt = report(ledger, name, 1, days_ago)
        assert standing(ledger, ids) == (expected or [None] * len(ids)), made
        if expected:
            assert (receipt, report(ledger, name, 1, days_ago)) == (
                {"recorded": 1},
                {"repeated": 1},
            )
        else:
            assert receipt == {"ambiguous": [{"application_id": name, "decision_ids": ids[-50:]}]}


def test_a_placeholders_decisions_are_not_all_read(ledger):
    rare, common = decide(ledger, "a", "A1"), decide(ledger, "n/a", *["A1"] * 200)
    found = find_candidates(ledger.database, ["a", "n/a"])
    assert [[own.decision_id for own in found[n]] for n in ("a", "n/a")] == [rare, common[-51:]]


def test_a_correction_never_lands_on_another_decision(ledger):
    ids = decide(ledger, "a", "D0", "A1")
    report(ledger, "a", "not_booked")
    assert report(ledger, "a", 0) == {"corrected": 1}
    ids += decide(ledger, "a", "A1", "R2")
    assert report(ledger, "a", 1) == {"corrected": 1}
    assert standing(ledger, ids) == [None, "1", "not_booked", None]
    ids += decide(ledger, "a", "A3")  # perhaps a second loan
    assert "ambiguous" in report(ledger, "a", 0)
    report(ledger, None, "not_booked", decision_id=ids[-1])
    assert "ambiguous" in report(ledger, "a", "not_booked")
    assert report(ledger, "a", 0, correction=True) == {"corrected": 1}
    assert standing(ledger, ids) == [None, "0", "not_booked", None, "not_booked"]

    ids = decide(ledger, "b", "A1@5", "A2@5")
    report(ledger, None, 0, decision_id=ids[0])
    assert (report(ledger, "b", 1), standing(ledger, ids)) == ({"corrected": 1}, ["1", None])

    ids = decide(ledger, "c", "A1@300", "A2@50")  # an id that is used again for a second loan
    report(ledger, "c", 1, days_ago=100)
    assert ("ambiguous" in report(ledger, "c", 0, 1), standing(ledger, ids)) == (True, ["1", None])


@on_both_databases
def test_a_loss_stands_until_it_is_corrected_erased_or_purged(database, store):
    with database_url(database) as url, open_ledger(store.root, url) as ledger:
        (one,) = decide(ledger, "007", "A1@300")
        for outcome, days_ago, loss, counted, stands in [
            (1, 90, None, "recorded", None),
            (1, 90, 1200.55, "corrected", 1200.55),
            (1, 90, None, "repeated", 1200.55),
            (1, None, None, "repeated", 1200.55),
            (1, 60, None, "recorded", 1200.55),
            (1, 30, 0, "corrected", 0),
            (1, 90, 1200.55, "repeated", 0),
            (1, 45, 800, "outdated", 0),
            (0, None, None, "corrected", None),
            (1, None, 70, "corrected", 70),
        ]:
            assert report(ledger, "007", outcome, days_ago, loss, correction=not outcome) == {
                counted: 1
            }
            assert ledger.find(one).loss == stands
        again = [Report(None, 1, None, 70, "7")]
        assert record_outcomes(ledger.database, store, again, "test", from_file=True).repeated == 1
        assert report(ledger, "7", 1) == {"unknown": ["7"]}

        erase(ledger.database, application_ids=["007"])
        assert report(ledger, None, 1, loss=70, decision_id=one) == {"repeated": 1}
        kept = reports_on(ledger.database, ledger.find(one).sequence)
        assert {row["loss"] for row in kept} == {None}
        purge(ledger.database, timestamps.now())
        assert report(ledger, None, 1, decision_id=one) == {"unknown": [one]}


def test_the_route_and_the_client_take_application_ids_and_losses(http, decided, ledger):
    def sent(**fields):
        return http.post("/outcomes", json={"outcomes": [{"outcome": 1} | fields]})

    first = decided[0]["decision_id"]
    assert "ambiguous" not in sent(decision_id=first).json()
    assert sent(application_id="nope\0").json()["unknown"] == ["nope\0"]
    for wrong in (
        {},
        {"decision_id": first, "application_id": "A-0"},
        {"application_id": "A-0", "loss": -1},
        {"application_id": "A-0", "loss": True},
        {"application_id": "A-0", "loss": 5, "outcome": "not_booked"},
    ):
        assert sent(**wrong).status_code == 422

    twice = decide(ledger, "twice", "A1", "A2")
    with Client(str(http.base_url), headers=http.headers) as client:
        given = [Outcome(application_id=name, outcome=1, loss=250) for name in ("A-0", "twice")]
        receipt = client.report_outcomes(given)
    assert receipt.corrected == 1
    assert receipt.ambiguous == [{"application_id": "twice", "decision_ids": twice}]
    stored = http.get(f"/decisions/{first}").json()
    assert (stored["loss"], [own["loss"] for own in stored["outcomes"]]) == (250, [None, 250])


def test_a_workbook_of_numbers_finds_its_padded_ids_and_is_exported(ledger, scarf, store, tmp_path):
    ids = {name: decide(ledger, name, "A1")[0] for name in ("00042", "7", "007", "900")}
    table = {"Application ID": [42, 7, 900, 5], "Outcome": 1, "Loss": [1250.5, 1, None, 1]}
    pd.DataFrame(table).to_excel(tmp_path / "o.xlsx", index=False)
    done = run_scarf("outcomes", "import", tmp_path / "o.xlsx", "--json", store=store.root)
    receipt = json.loads(done.stdout)
    assert done.returncode == 1
    assert (receipt["recorded"], receipt["unknown"]) == (2, ["5"])
    assert receipt["ambiguous"] == [{"application_id": "7", "decision_ids": [ids["7"], ids["007"]]}]
    assert "1 application(s) got no outcome" in scarf(
        "outcomes", "import", tmp_path / "o.xlsx", status=1
    )
    (tmp_path / "o.csv").write_text("application_id,outcome\nelsewhere,1\n")
    assert "none of the file's ids" in scarf("outcomes", "import", tmp_path / "o.csv", status=1)

    (tmp_path / "o.csv").write_text(
        "application_id;outcome;loss\n7;1;1.000,25 €\n007;0;\n", "utf-8"
    )
    scarf("outcomes", "import", tmp_path / "o.csv")
    scarf("ledger", "export", "--out", tmp_path / "all.parquet")
    assert pd.read_parquet(tmp_path / "all.parquet").loss.fillna(-1).tolist() == [
        1250.5,
        1000.25,
        -1,
        -1,
    ]
