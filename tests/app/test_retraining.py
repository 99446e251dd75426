"""The flat export, and training on the ledger, through the commands."""

import shlex
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from app.ledger import timestamps
from app.loans.applicants import matured_applicants
from app.loans.versions import DecidingVersions
from scarf_core.certification.applicants import UNAPPROVED
from scarf_core.labels import UNBOOKED, UNDECIDED
from scarf_core.schema import BAD, GOOD
from tests import ledger_traffic
from tests.models import small_version
from tests.ruled_book import as_json
from tests.simulated_book import answer, decide_at, give_verdicts, report, with_horizon
from training.data import ColumnRules, load_table
from training.simulation import TARGET, simulate_loans

QUICK = "--family", "robust-linear", "--max-bad-rate", 0.1


@pytest.fixture
def version():
    return with_horizon(small_version())


@cache
def approvable():
    applications = as_json(simulate_loans(400, 5))
    replies = answer(small_version(), applications)
    return [one for one, r in zip(applications, replies, strict=True) if r["decision"] == "approve"]


def days_ago(days):
    return timestamps.now() - days * timestamps.DAY


def lend(ledger, store, months=6, a_month=600):
    """The lender's staff turn away everyone who rents, whatever the model says."""
    for month in range(months):
        frame, at = simulate_loans(a_month, 50 + month), days_ago(400 - 30 * month)
        replies = decide_at(ledger, store.load("v1"), at, as_json(frame), frame.loan_id.tolist())
        rows = zip(replies, frame[TARGET], frame.housing == "rent", strict=True)
        approved = [row for row in rows if row[0]["decision"] == "approve"]
        give_verdicts(ledger, [(reply, "decline", at) for reply, _, rents in approved if rents])
        report(ledger, [(reply, str(bad), None) for reply, bad, rents in approved if not rents])


def test_the_flat_export_has_booked_loans_and_nothing_known_later(scarf, ledger, store, tmp_path):
    v1, sent = store.load("v1"), [one | {TARGET: 1} for one in approvable()[:7]]
    sent[0]["purpose"] = "=1+1"
    old = decide_at(ledger, v1, days_ago(200), sent[:6], list("abcdef"))
    young = decide_at(ledger, v1, days_ago(100), sent[6:], ["young"])
    give_verdicts(ledger, [(old[0], "approve", days_ago(199)), (old[4], "decline", days_ago(199))])
    outcomes = [(old[0], "0", None), (old[1], "1", 250.0), (old[2], "not_booked", None)]
    report(ledger, [*outcomes, (old[5], "1", None), (young[0], "1", 90.0)])
    ledger_traffic.erase(ledger.database, application_ids=["f"])

    scarf("ledger", "export", "--flat", "--out", tmp_path / "flat.csv")

    table = pd.read_csv(tmp_path / "flat.csv", dtype=str, keep_default_na=False)
    assert table.application_id.tolist() == ["a", "b", "d", "young"]
    assert table[TARGET].tolist() == ["0", "1", "", ""]
    assert table.ledger_loss.tolist() == ["", "250", "", ""]
    assert table.purpose[0] == "'=1+1"
    assert set(table.loan_id) == {""}
    assert table.amount.astype(float).tolist() == [sent[at]["amount"] for at in (0, 1, 3, 6)]
    assert "--out" in scarf("ledger", "export", "--flat", status=1)


def test_training_reads_the_exports_text_as_it_was_sent_and_never_its_losses(tmp_path):
    frame = simulate_loans(300).replace({"housing": {"own": "'+own"}})
    frame.assign(ledger_loss=frame[TARGET] * frame.amount).to_csv(tmp_path / "t.csv", index=False)
    schema = load_table(tmp_path / "t.csv", ColumnRules(TARGET)).schema
    assert "+own" in schema.sent["housing"].levels
    assert "ledger_loss" in schema.ignored


def test_each_recorded_application_gets_the_label_that_is_known(ledger, store):
    v1, sent, at = store.load("v1"), approvable(), days_ago(200)
    loans = decide_at(ledger, v1, at, sent[:44], [f"A{n}" for n in range(44)])
    outcomes = ["1", "not_booked", *["0"] * 40]
    report(ledger, [(loan, one, None) for loan, one in zip(loans, outcomes, strict=False)])
    give_verdicts(ledger, [(loans[43], "decline", at)])
    decide_at(ledger, v1, at, sent[2:3], ["A2"])  # a retry
    decide_at(ledger, v1, at, sent[50:52], halted=True)
    decide_at(ledger, v1, days_ago(10), sent[60:70])

    found, left_out = matured_applicants(ledger, DecidingVersions(store, days_ago(0), 180), 180)

    assert [one.label for one in found] == [BAD, UNBOOKED, *[GOOD] * 40, UNDECIDED, UNAPPROVED]
    assert left_out == {"referred by the stop switch": 2, "sent again unchanged": 1}


def test_a_version_from_the_ledger_holds_back_those_who_were_never_booked(
    scarf, ledger, store, tmp_path
):
    lend(ledger, store)
    out = tmp_path / "flat.parquet"
    advice = scarf("ledger", "export", "--flat", "--out", out)
    command = shlex.split(advice.splitlines()[-1])[1:]

    alone = scarf(*(word for word in command if word != "--with-ledger"), *QUICK, "--json")
    assert alone["certificate"]["status"] == "doubted"
    assert [doubt["kind"] for doubt in alone["certificate"]["doubts"]] == ["booked_only"]

    # The first table has renters, so only the ledger can show that none was booked since.
    simulate_loans(1500).to_csv(first := tmp_path / "first.csv", index=False)
    said = scarf("train", first, "--target", TARGET, "--with-ledger", *QUICK)
    assert "held back as unlike the booked loans" in said
    scarf("report", "--version", "v3", "--out", page := tmp_path / "report.html")
    assert "like the ledger's booked loans" in page.read_text()
    made = store.load("v3")
    certificate = made.summary.certificate
    assert (certificate.status, certificate.horizon_days) == ("certified", 180)
    renting = np.array([one["housing"] == "rent" for one in approvable()])
    decisions = np.array([reply["decision"] for reply in answer(made, approvable())])
    assert set(decisions[renting]) == {"refer"}
    assert np.mean(decisions[~renting] == "approve") > 0.5
    unsupported = replace(made, model=replace(made.model, support=None))
    assert (
        "approve" in np.array([r["decision"] for r in answer(unsupported, approvable())])[renting]
    )

    again = scarf(*command, *QUICK, "--promote", "--json")
    assert again["champion"]
    assert sum(again["provenance"]["parts"].values()) == len(pd.read_parquet(out))


def test_a_ledger_that_cannot_certify_is_refused(scarf, ledger, store, tmp_path):
    simulate_loans(300).to_csv(table := tmp_path / "first.csv", index=False)
    command = "train", table, "--target", TARGET, "--with-ledger"
    loans = decide_at(ledger, store.load("v1"), days_ago(200), approvable()[:20])
    assert "20 of the ledger's 20 loans" in scarf(*command, status=1)
    report(ledger, [(loan, "0", None) for loan in loans])
    assert "has 20 loan(s)" in scarf(*command, status=1)
