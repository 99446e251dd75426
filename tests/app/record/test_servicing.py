"""Servicing rows: what stands, which outcomes follow, and the sums of arrears."""

import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

from app.api.routers.servicing import ServicingRows
from app.ledger import tables, timestamps
from app.ledger.arrears import read_counts
from app.ledger.events import events_after
from app.ledger.outcomes import reports_on
from app.ledger.records import Entry
from app.ledger.seals.sealing import Sealer
from app.ledger.seals.verifying import verify
from app.ledger.servicing import rows_on
from app.ledger.verdicts import NewVerdict, Reviewer, record_verdict
from app.loans.reports import Report, record_outcomes
from app.loans.servicing import planning, recording
from app.settings import Settings
from scarf_client import Client, ServicingRow
from scarf_core.drift.arrears import Reports, count_arrears
from tests.ledger_traffic import DAY, REPLY, erase, purge
from training.serviced_book import Book, Economy

START = int(np.datetime64("2020-01-15").astype(int))
HEADER = "application_id,as_of,days_past_due"


def lend(ledger, ids, day=START, action="approve", risks=None, version="v1", features="{}"):
    at, checksum = day * DAY + DAY // 2, ledger.store.checksum(version)
    made, risks = timestamps.new_decision_ids(at, len(ids)), risks or [0.05] * len(ids)
    base = json.loads(REPLY) | {"referral_causes": ["cost"], "reasons": []}
    replies = [json.dumps(base | {"probability_of_default": risk}) for risk in risks]
    ledger.append(
        [
            Entry(one, at, version, action, None, None, 0, given, features, reply, checksum)
            for one, given, reply in zip(made, ids, replies, strict=True)
        ]
    )
    return made


def on(age):
    return str(np.datetime64(START + age, "D"))


def row(given, age, days_past_due=0, **more):
    named = {} if "decision_id" in more else {"application_id": given}
    return named | {"as_of": on(age), "days_past_due": days_past_due} | more


def send(ledger, *rows, **settings):
    sent = ServicingRows.model_validate({"rows": list(rows)}).by_column()
    settings = Settings(**{"outcome_horizon_days": 365} | settings)
    return recording.record_servicing(ledger.database, ledger.store, settings, sent, "test")


def counted(receipt):
    return {name: n for name, n in asdict(receipt).items() if isinstance(n, int) and n}


def outcome(ledger, given):
    """The label, the age in days at which it was observed, and the loss."""
    if not (reports := reports_on(ledger.database, ledger.standing(given).sequence)):
        return None
    seen = timestamps.from_text(at) // DAY - START if (at := reports[-1]["observed_at"]) else None
    return reports[-1]["outcome"], seen, reports[-1]["loss"]


def sizes(ledger):
    with ledger.database.connection() as connection:
        kept = tables.servicing, tables.outcomes
        return [connection.scalar(sa.select(sa.func.count()).select_from(t)) for t in kept]


def test_outcomes_follow_in_whatever_order_the_rows_come(ledger):
    closed, lost = {"closed": True}, {"charged_off": True}
    cases = [
        ([(30, 0, {}), (364, 89, {})], None),
        ([(400, 30, {})], None),
        ([(364, 0, {}), (365, 29, {}), (400, 0, {})], ("0", 365, None)),
        ([(30, 30, {}), (60, 0, closed)], ("0", 60, None)),
        ([(90, 90, {}), (120, 120, {}), (400, 0, closed)], ("1", 90, None)),
        ([(400, 0, {}), (500, 90, {"loss": 5})], ("0", 400, None)),
        ([(300, 0, {}), (400, 30, {}), (500, 90, {})], ("1", 500, None)),
        ([(60, 0, closed | {"loss": 8})], ("1", 60, 8)),
        ([(60, 0, lost | closed)], ("1", 60, None)),
        ([(90, 90, {"loss": 0})], ("1", 90, None)),
        ([(90, 90, lost | {"loss": 0})], ("1", 90, 0)),
        (
            [(90, 90, {"loss": 9}), (120, 0, lost | {"loss": 7}), (150, 0, lost | {"loss": 0})],
            ("1", 90, 7),
        ),
        ([(90, 0, closed), (90, 90, {}), (90, 90, {"loss": 5})], ("1", 90, 5)),
    ]
    for case, (rows, expected) in enumerate(cases):
        for order, shuffled in enumerate(itertools.permutations(rows)):
            lend(ledger, [given := f"{case}-{order}"])
            for age, days, more in shuffled:
                send(ledger, row(given, age, days, **more))
            assert outcome(ledger, given) == expected, (case, order)


def test_the_worse_row_of_a_day_stands_until_it_is_corrected(ledger):
    lend(ledger, ["A"])
    assert counted(send(ledger, row("A", 90, closed=True))) == {"recorded": 1, "repaid": 1}
    receipt = send(ledger, row("A", 90, 60), row("A", 90, 30), row("A", 90, 60))
    assert counted(receipt) == {"replaced": 1, "outranked": 1, "repeated": 1, "reopened": 1}
    assert outcome(ledger, "A") == ("still_open", None, None)
    assert counted(send(ledger, row("A", 90, 90))) == {"replaced": 1, "defaulted": 1}
    assert counted(send(ledger, row("A", 90))) == {"outranked": 1}
    assert read_counts(ledger.database, 1).arrears.tolist() == []  # its onset was never reported

    correction = row("A", 90, 0, correction=True)
    assert counted(send(ledger, correction)) == {"replaced": 1, "reopened": 1}
    assert read_counts(ledger.database, 1).staying.tolist() == [1]
    (event,) = events_after(ledger.database, 0, 10, ["correction"])
    assert (event["was"], event["outcome"]) == ("1", "still_open")
    before = sizes(ledger)
    assert counted(send(ledger, correction, row("A", 90, 120))) == {"repeated": 1, "outranked": 1}
    assert sizes(ledger) == before


def test_reported_outcomes_are_not_undone_by_accident(ledger):
    def report(given, label, **more):
        sent = [Report(None, label, application_id=given, **more)]
        record_outcomes(ledger.database, ledger.store, sent, "test")

    lend(ledger, ["A", "B", "C"])
    report("A", 1, loss=40)
    report("C", "not_booked")
    rows = row("A", 400, closed=True), row("B", 90, 90), row("C", 400, closed=True)
    send(ledger, *rows)
    report("B", 0, correction=True)
    send(ledger, *rows, row("A", 400, closed=True, correction=True), row("B", 120, 0))
    assert [outcome(ledger, given)[0] for given in "ABC"] == ["1", "0", "not_booked"]
    send(ledger, row("A", 90, 90), row("B", 150, 90), row("C", 90, 90))
    assert [outcome(ledger, given)[::2] for given in "ABC"] == [("1", 40), ("1", None), ("1", None)]


def test_the_definition_is_the_deciding_versions_unless_it_is_set(ledger, version):
    certificate = replace(version.summary.certificate, default_days_past_due=60, horizon_days=101)
    summary = replace(version.summary, certificate=certificate)
    ledger.store.publish(replace(version, summary=summary), by="test")
    lend(ledger, ["A", "B"])
    lend(ledger, ["C", "D"], version="v2")
    rows = [row(given, 100, days) for given, days in zip("ABCD", (60, 0, 60, 0), strict=True)]
    send(ledger, *rows, outcome_horizon_days=None)
    assert [ledger.standing(given).outcome for given in "ABCD"] == [None, "0", "1", None]
    assert counted(send(ledger, *rows, default_days_past_due=30)) == {"repeated": 4, "defaulted": 1}


def test_a_reviewed_loan_matures_from_its_verdict_and_is_not_summed(ledger):
    (referral,) = lend(ledger, ["R"], action="refer")
    record_verdict(ledger.database, referral, NewVerdict("approve", ["x"], "x"), Reviewer("test"))
    assert counted(send(ledger, row("R", 400))) == {"recorded": 1}
    assert counted(send(ledger, row("R", 430, 90))) == {"recorded": 1, "defaulted": 1}
    assert not len(read_counts(ledger.database, 99).month)


def test_rows_stay_with_the_booked_decision_of_several(ledger):
    first, last = lend(ledger, ["A", "A"])
    lend(ledger, ["B"])
    lend(ledger, ["B"], START + 100, features='{"x": 1}')
    receipt = send(ledger, row("A", 30), row("B", 30), row("B", 130))
    assert (receipt.recorded, receipt.ambiguous.places) == (2, [2])
    send(ledger, row("A", 60, 90))
    assert [ledger.find(one).outcome for one in (first, last)] == ["not_booked", "1"]


def test_bad_rows_are_counted_and_named_and_have_no_effect(ledger, scarf, tmp_path):
    lend(ledger, [*"ABCDE", "007", "closed"])
    lend(ledger, ["declined"], action="decline")
    lend(ledger, ["young"], START + 50)
    send(ledger, row("closed", 20, closed=True))
    ahead = datetime.now(UTC).date() + timedelta(3)
    lines = [f"A,{ahead},0,yes", f"B,{on(-2)},0,yes", f"C,{on(60)},-1,yes", f"D,{on(60)},,no"]
    lines += [f"X,{on(60)},0,yes", f"7,{on(60)},30,", "E,,0,yes", f",{on(60)},0,yes"]
    (file := tmp_path / "rows.csv").write_text("\n".join([f"{HEADER},closed", *lines]))
    receipt = scarf("servicing", "import", file, "--json")
    for why, ids, places in [
        ("future", ["A"], [2]),
        ("before_decision", ["B"], [3]),
        ("negative_days", ["C"], [4]),
        ("unknown", ["X"], [6]),
        ("incomplete", ["D", "E"], [5, 8, 9]),
    ]:
        assert receipt[why] == {"count": len(places), "ids": ids, "places": places}
    lacked = {"month": "2020-03", "open_loans": 6, "count": 5, "ids": [*"ABCDE"]}
    assert receipt["absent"] == lacked | {"lacks_most": True}
    assert (receipt["recorded"], sizes(ledger)) == (1, [2, 1])
    absent = send(ledger, row("A", 60), row("B", 60)).absent
    assert (absent.count, absent.lacks_most) == (3, False)

    file.write_text(f"{HEADER}\nX,{on(60)},0\n")
    said = scarf("servicing", "import", file, status=1)
    assert "not in the ledger. The first is line 2. They name loans such as 'X'." in said


def test_a_cell_that_cannot_be_read_refuses_the_file(ledger, scarf, tmp_path):
    lend(ledger, ["A"])
    for cells, why in [
        (f"{on(60)},90+,no", "days_past_due, line 3"),
        (f"{on(60)},1.5,no", "days_past_due, line 3"),
        (f"{on(60)},0,sold", "closed, line 3"),
        ("March,0,no", "as_of, line 3"),
    ]:
        (file := tmp_path / "rows.csv").write_text(f"{HEADER},closed\nA,{on(30)},0,no\nA,{cells}")
        assert why in scarf("servicing", "import", file, status=1)
    file.write_text(f"{HEADER},closed,Write-off\nA,{on(30)},0,yes,yes")
    assert "none named charged_off" in scarf("servicing", "import", file, status=1)
    assert sizes(ledger) == [0, 0]


def test_typed_files_and_zones_give_the_day_as_written(ledger, scarf, tmp_path):
    made = lend(ledger, ["1", "2", "3"])
    columns = {"Decision ID": [made[0].upper(), None], "application_id": [None, 2.0]}
    columns |= {"as_of": [date(2020, 3, 31)] * 2, "days_past_due": [90, 0], "loss": [12.5, None]}
    pd.DataFrame(columns | {"closed": [False, True]}).to_parquet(tmp_path / "rows.parquet")
    (tmp_path / "rows.csv").write_text(f"{HEADER}\n3,2020-03-31T23:59:00-05:00,90\n")
    for name in ("rows.parquet", "rows.csv"):
        scarf("servicing", "import", tmp_path / name)
    assert [outcome(ledger, n) for n in "123"] == [
        ("1", 76, 12.5),
        ("0", 76, None),
        ("1", 76, None),
    ]


def test_the_route_takes_rows_from_the_client(http, ledger):
    (decision_id,) = lend(ledger, ["A"])
    rows = [
        ServicingRow(application_id="A", as_of=date(2020, 2, 29), days_past_due=-5),
        ServicingRow(decision_id=decision_id, as_of=date(2020, 6, 30), days_past_due=90, loss=8),
    ]
    with Client(str(http.base_url), "feed-token-for-tests") as client:
        receipt = client.report_servicing(rows)
        assert client.report_servicing([]).absent is None
    assert (receipt.recorded, receipt.defaulted, receipt.negative_days["places"]) == (1, 1, [0])
    assert http.get(f"/decisions/{decision_id}").json()["loss"] == 8
    refused = http.post("/servicing", json={"rows": [row("A", 9) | {"as_of": "31/03/2020"}]})
    assert (refused.status_code, refused.json()["field"]) == (422, "rows[0].as_of")


def serviced_files(ledger, months=8, a_month=25):
    """A simulated book's monthly rows, and what the core counts from all of them."""
    book = Book(Economy(), 1, 600)
    random, days, files = np.random.default_rng(0), [], []
    for _ in range(months):
        risks = random.uniform(0.1, 0.5, a_month)
        day = int(np.datetime64(book.month, "M").astype("M8[D]").astype(int))
        lend(ledger, [f'"L\\{n}' for n in book.lend(risks)], day, risks=risks.tolist())
        days += [day] * a_month
        files.append(pd.DataFrame(book.service()))
    whole = pd.concat(files)
    loan, *rest = (whole[n].to_numpy() for n in ("loan", *Reports._fields[3:]))
    expected = count_arrears(Reports(loan, np.array(days)[loan], book.risk[loan], *rest))
    return (
        expected,
        book,
        [
            [
                row(f'"L\\{r.loan}', r.day - START, r.days_past_due, closed=r.closed)
                | {"charged_off": r.charged_off}
                for r in file.itertuples()
            ]
            for file in files
        ],
    )


def test_a_book_is_summed_sealed_erased_and_purged(ledger, monkeypatch):
    monkeypatch.setattr(recording, "STEP_ROWS", 150)
    expected, book, files = serviced_files(ledger)
    plan, both, waited = planning.Planner.plan, threading.Barrier(2), set()

    def plan_together(planner, *given):
        if planner not in waited:  # so that each has read before the other writes
            waited.add(planner)
            both.wait(30)
        return plan(planner, *given)

    with monkeypatch.context() as patched, ThreadPoolExecutor(2) as pool:
        patched.setattr(planning.Planner, "plan", plan_together)
        parts = files[5] + files[2], files[5] + files[3]
        receipts = list(pool.map(lambda rows: send(ledger, *rows), parts))
    assert sum(receipt.repeated for receipt in receipts) == len(files[5])
    for month in (7, 0, 6, 4, 1):
        send(ledger, *files[month])
    before, everything = sizes(ledger), list(itertools.chain(*files))
    again = send(ledger, *everything)
    assert (counted(again), again.absent.count) == ({"repeated": len(everything)}, 0)
    assert again.absent.open_loans == len(files[7]) - 25
    assert (sizes(ledger), before[0]) == (before, len(everything))
    defaults = [record.outcome == "1" for record in ledger.records()]
    assert any(defaults)
    assert defaults == book.defaulted.tolist()
    assert read_counts(ledger.database, 3).month.min() == 605

    first, second = list(ledger.records())[:2]
    send(ledger, row(first.application_id, 1, 0, loss=77))
    Sealer(ledger.database).seal()
    assert erase(ledger.database, application_ids=[first.application_id]) == 1
    send(ledger, row(None, 400, 30, decision_id=first.decision_id, loss=77))
    assert {r["loss"] for r in rows_on(ledger.database, [first.sequence])[1]} == {None}
    found = verify(ledger.database)
    assert (found.faults, found.sealed["servicing"]) == ([], len(everything) + 1)
    with ledger.database.connection() as connection:
        theirs = tables.servicing.c.decision_sequence == second.sequence
        connection.execute(tables.servicing.update().where(theirs).values(days_past_due=1))
    assert {fault.place for fault in verify(ledger.database).faults} == {"servicing"}
    assert purge(ledger.database, timestamps.now()) == len(defaults)
    assert (sizes(ledger), verify(ledger.database).faults) == ([0, 0], [])
    assert read_counts(ledger.database, 99).table.tolist() == expected.table.tolist()


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_the_export_holds_the_rows(ledger, scarf, tmp_path, name):
    lend(ledger, ["A", "B"])
    send(ledger, row("B", 60, 30), row("B", 30))
    scarf("ledger", "export", "--out", out := tmp_path / name)
    if name.endswith("csv"):
        none, rows = map(json.loads, pd.read_csv(out)["servicing"])
    else:
        none, rows = (json.loads(line)["servicing"] for line in out.read_text().splitlines())
    assert none == []
    assert [(r["as_of"], r["days_past_due"]) for r in rows] == [(on(30), 0), (on(60), 30)]
