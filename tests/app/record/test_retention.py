"""What an erasure leaves, and what a purge keeps."""

import hashlib
import json
import random
import re

import pytest

from app.ledger.records import Entry
from tests.ledger_traffic import REPLY, record
from tests.models import simulated_applications

on_sqlite = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


def test_a_customer_is_erased_with_every_decision_on_their_applications(
    http, decide, kinds, scarf, sql
):
    made = [
        decide(kinds["refer"], key=f"key-{n}", application_id=given, customer_id=customer).json()
        for n, (given, customer) in enumerate(
            [("A-1", None), ("A-1", "C-1"), ("A-2", "C-1"), (None, "C-1"), ("A-3", "C-2")]
        )
    ]
    verdict = {"verdict": "decline", "reasons": ["Thin file"], "note": "Spoke to her"}
    http.post(f"/decisions/{made[1]['decision_id']}/verdict", json=verdict).raise_for_status()
    erase = "ledger", "erase", "--customer-id", "C-1"
    assert "holds an id" in scarf(*erase, "--reason", "At C-1's request", status=1)
    by_application = "ledger", "erase", "--application-id", "A-2"
    assert "holds an id" in scarf(*by_application, "--reason", "Asked by C-1.", status=1)
    assert scarf(*erase, "--reason", "Request 77", "--json") == {"erased": 4}
    assert scarf(*erase, "--json") == {"erased": 0}

    tables = "decisions", "verdicts", "events", "erased_keys"
    left = str([sql(f"SELECT * FROM {table}") for table in tables])
    assert not any(gone in left for gone in ("A-1", "A-2", "C-1", "Thin file", "Spoke to"))
    assert all(kept in left for kept in ("A-3", "C-2", "Request 77"))
    assert http.get("/applications/A-1").status_code == 404


def test_an_erased_decision_is_not_found_by_its_key(decide, applications, scarf, sql):
    decide(applications[0], key="A-1", application_id="A-1").raise_for_status()
    digest = hashlib.blake2b(b"A-1", digest_size=16).hexdigest()
    assert sql("SELECT 1 FROM decisions WHERE request_key = ?", digest)
    scarf("ledger", "erase", "--application-id", "A-1")
    assert not sql("SELECT 1 FROM decisions WHERE request_key = ?", digest)
    assert decide(applications[0], key="A-1", application_id="A-1").status_code == 410


@on_sqlite
def test_no_byte_of_2000_erased_applicants_is_left_among_100000(
    ledger, store, scarf, sql, tmp_path
):
    rng, checksum = random.Random(0), store.checksum("v1")
    marks = [f"{rng.getrandbits(64):016x}" for _ in range(100_000)]
    for start in range(0, len(marks), 5000):
        ledger.append(
            [
                Entry(
                    *(f"{start + n:036}", 0, "v1", "approve", f"@key{mark}", None, 0, f"@id{mark}"),
                    *(json.dumps({"loan_id": f"@value{mark}" + " " * (n % 400)}), REPLY, checksum),
                )
                for n, mark in enumerate(marks[start : start + 5000])
            ]
        )
    erased = rng.sample(marks, 2000)
    for start in range(0, 2000, 500):
        flags = [f"--application-id=@id{mark}" for mark in erased[start : start + 500]]
        assert scarf("ledger", "erase", *flags, "--json") == {"erased": 500}
    scarf("backup", "--out", tmp_path / "later")
    for folder in (store.root, tmp_path / "later"):
        content = b"".join(path.read_bytes() for path in folder.glob("ledger.sqlite3*"))
        found = {mark.decode() for mark in re.findall(rb"@(?:id|key|value)(\w{16})", content)}
        assert found == set(marks) - set(erased)
    assert sql("PRAGMA integrity_check") == [("ok",)]


def test_an_erasure_changes_no_default_rate(http, applications, scarf, sql, tmp_path):
    batch = [
        {"application_id": f"A-{n % 150}", "features": applications[n % 150]} for n in range(160)
    ]
    made = http.post("/decide/batch", json={"applications": batch}).json()["decisions"][10:]
    loans = [one for one in made if one["decision"] == "approve"][::-1]
    sql("UPDATE decisions SET decided_at = decided_at - ?", 100 * 86_400 * 10**6)
    outcomes = [
        {"decision_id": one["decision_id"], "outcome": int(n % 10 == 0)}
        for n, one in enumerate(loans)
    ]
    http.post("/outcomes", json={"outcomes": outcomes}).raise_for_status()

    def rates():
        scarf("portfolio", "--out", tmp_path / "book.html")
        section = (tmp_path / "book.html").read_text().split('id="vintages"')[1]
        row = re.sub(r"<.*?>", " ", section.split("<tbody>")[1].split("</tr>")[0]).split()
        return row[:5], row[6:], scarf("monitor", "--json")["observed_bad_rate"]

    before = rates()
    assert before[2]["events"] == len(loans[::10])
    scarf("ledger", "erase", *(f"--application-id={one['application_id']}" for one in loans[:11]))
    assert rates() == before


def test_a_purge_keeps_what_is_immature_open_or_doubtfully_dated(ledger, scarf, sql, monkeypatch):
    def add(count, days_ago, **more):
        return record(ledger, simulated_applications(count), days_ago=days_ago, **more)

    add(5, 900)
    kept = add(3, 900, decision="refer", causes=["risk_limit"])
    add(2, 500, decision="decline")
    kept += add(4, 500) + add(1, 5) + add(6, 3650) + add(1, 20_000)
    monkeypatch.setenv("SCARF_OUTCOME_HORIZON_DAYS", "730")
    purge = "ledger", "purge", "--older-than-days", 365, "--yes"
    counts = scarf(*purge, "--json")
    assert [one for (one,) in sql("SELECT decision_id FROM decisions ORDER BY sequence")] == kept
    assert counts["kept"] == {"immature": 4, "open": 3, "doubtfully_dated": 7, "standing": 0}
    assert "Kept 4 immature" in scarf(*purge)
    monkeypatch.setenv("SCARF_REFERRAL_LAPSE_DAYS", "60")
    assert scarf(*purge, "--json")["purged"] == 3


def test_an_application_of_two_customers_is_erased_whole_with_both(decide, kinds, scarf):
    for customer in (None, "C-1", "C-2"):
        decide(kinds["refer"], application_id="A", customer_id=customer).raise_for_status()
    both = "--customer-id", "C-1", "--customer-id", "C-2"
    assert scarf("ledger", "erase", *both, "--json") == {"erased": 3}


def test_no_erasure_or_purge_brings_back_an_earlier_answer(http, decide, kinds, scarf, sql):
    def send(kind, given):
        return decide(kinds[kind], application_id=given).json()["decision_id"]

    def decline(decision_id):
        verdict = {"verdict": "decline", "reasons": ["Thin file"]}
        http.post(f"/decisions/{decision_id}/verdict", json=verdict).raise_for_status()

    def age():
        sql("UPDATE decisions SET decided_at = decided_at - ?", 20 * 86_400 * 10**6)
        sql("UPDATE verdicts SET recorded_at = recorded_at - ?", 20 * 86_400 * 10**6)

    send("approve", "immature")
    latest = send("decline", "immature")
    assert "earlier answer" in scarf("ledger", "erase", "--decision-id", latest, status=1)
    decline(send("refer", "resent")), decline(send("refer", "over")), send("decline", "over")
    reviewed_today = send("refer", "late")
    age()
    decline(reviewed_today), send("approve", "resent")

    counts = scarf("ledger", "purge", "--older-than-days", 10, "--yes", "--json")
    assert counts["kept"]["standing"] == 3
    assert http.get("/applications/immature").json()["decision"] == "decline"
    assert http.get("/applications/over").status_code == 404
    for given in ("resent", "late"):
        assert decide(kinds["approve"], application_id=given).json()["decision"] == "refer"
