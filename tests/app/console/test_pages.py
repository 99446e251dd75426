"""What the queue, a case and the overview show and do."""

import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from app.console import queue
from app.errors import LedgerUnavailableError
from app.ledger import mix, timestamps
from app.ledger.database import Database
from app.review.version_details import VersionDetails
from scarf_core.causes import CAUSES
from scarf_core.certification.certificate import Doubt
from scarf_core.drift.detection import ALARM_KINDS
from scarf_pages import wording
from tests.app.test_openapi import three_classes
from tests.console import Page, fields_of, send, signed_in
from tests.ledger_traffic import erase, record
from tests.models import SMALL, simulated_applications, small_version
from tests.reviewed_book import write_reviews
from tests.servers import database_url, on_both_databases, open_ledger, wait_until
from training.data import ColumnRules, table_from_frame
from training.pipeline import train
from training.settings import Settings
from training.simulation import TARGET, simulate_loans

MARKUP = "<q>\"'&lt;</textarea><img src=x>{{7*7}}"
QUICK = Settings(**SMALL)


def stored(http, case):
    return http.get(case.replace("/console/cases", "/decisions")).json()


def test_every_cause_and_alarm_has_words():
    assert list(wording.CAUSES) == list(CAUSES)
    assert set(wording.ALARMS) == set(ALARM_KINDS)


def test_the_queue_has_pages_filters_and_a_search(http, cases, store, monkeypatch):
    def page(address):
        return Page(http.get(address, follow_redirects=True))

    monkeypatch.setattr(queue, "PAGE_ROWS", 7)
    listed, following = [], ["/console"]
    while following:
        shown = page(following[0])
        listed, following = listed + shown.links("data-row"), shown.links("rel")
    assert [link.partition("?")[0] for link in listed] == cases["refer"]
    (back,) = [own["href"] for _, own in page(listed[9]).tags if own.get("data-key") == "q"]
    assert page(back).links("data-row") == listed[7:14]
    assert "No open case matches" in page("/console?cause=halted").text
    with open_ledger(store.root) as ledger:
        (old,) = record(ledger, [{}], "v1", "refer", 2, ["halted"])
    for query in ("cause=halted", "age=over-1d"):
        assert page(f"/console?{query}").links("data-row") == [f"/console/cases/{old}?{query}"]
    assert "A-17 " in page("/console/search?application_id=A-17+").text
    assert f"Decision {old}" in page(f"/console/search?application_id={old}").text
    assert "Nothing has this id" in page("/console/search?application_id=A-").text
    for odd, status in (("?cause=luck", 422), ("?after=x", 422), ("/cases/%00", 404)):
        reply = http.get(f"/console{odd}")
        assert (reply.status_code, "Go to the queue" in reply.text) == (status, True)


def test_a_refused_verdict_keeps_its_note_and_a_conflict_needs_a_second_look(http, ben, cases):
    case, sam = cases["refer"][0], signed_in(http, "sam-token-for-tests")
    opened = fields_of(http.get(case, headers=sam))
    typed = {"verdict": "decline", "note": "Payslips differ"}
    unreasoned = send(http, case, sam, **typed)
    assert (unreasoned.status_code, "A decline needs" in unreasoned.text) == (422, True)
    assert send(http, case, ben, verdict="approve", words="Dropped").status_code == 303
    typed["words"] = "Income not verified\r\n\r\nNo address"
    late = http.post(case, data=opened | typed, headers=sam)
    assert late.status_code == 409
    assert "Meanwhile ben gave the verdict approve" in Page(late).text
    assert all("Payslips differ" in Page(own).text for own in (unreasoned, late))
    assert http.post(case, data=fields_of(late) | typed, headers=sam).status_code == 409
    for _ in range(2):  # as from a double click
        ticked = fields_of(late) | typed | {"replaces": "1"}
        assert http.post(case, data=ticked, headers=sam).status_code == 303
    assert [(own["reviewer"], own["reasons"]) for own in stored(http, case)["verdicts"]] == [
        ("ben", []),
        ("sam", ["Income not verified", "No address"]),
    ]

    automatic = cases["decline"][0]
    assert "say why in a note" in send(http, automatic, sam, verdict="approve").text
    send(http, automatic, sam, verdict="approve", note="A guarantor signed")
    assert stored(http, automatic)["verdict"] == "approve"
    outcome = {"decision_id": automatic.rpartition("/")[2], "outcome": 1, "loss": 1200}
    http.post("/outcomes", json={"outcomes": [outcome]})
    assert "Outcome: defaulted, with a loss of 1,200" in Page(http.get(automatic, headers=sam)).text


def test_a_reasons_key_is_its_number_though_the_stop_switch_was_on(serve, store, applications):
    store.set_halted(True, "t")
    http, risky = serve(store.root), applications[0] | {"credit_score": 520, "late_payments": 3}
    reply = http.post("/decide", json={"features": risky}).json()
    page = Page(http.get(f"/console/cases/{reply['decision_id']}"))
    texts = {own["code"]: own["text"] for own in reply["reasons"]}
    keys = {own["value"]: own["data-key"] for _, own in page.tags if own.get("name") == "ticked"}
    assert all(
        f"{key}{texts[code]}" in page.text.partition("Figures")[0] for code, key in keys.items()
    )
    assert f"Credit score reason {keys['credit_score']}" in page.text


def test_without_the_ledger_a_note_is_kept_and_the_stop_switch_works(
    http, ana, cases, store, monkeypatch
):
    def down(*_):
        raise LedgerUnavailableError("secret-host refuses")

    case = cases["refer"][0]
    form = fields_of(http.get(case, headers=ana)) | {"verdict": "approve", "note": "Long story"}
    with monkeypatch.context() as patch:
        patch.setattr(Database, "connection", down)
        patch.setattr(Database, "bulk_step", down)
        failed = http.post(case, data=form, headers=ana)
        assert (failed.status_code, http.get("/console").status_code) == (503, 503)
        assert "secret-host" not in failed.text
        assert "The ledger is not answering" in http.get("/console/overview").text
        send(http, "/console/halt", {})
        assert store.state().halted
    http.post(case, data=fields_of(failed), headers=ana)
    assert stored(http, case)["verdicts"][0]["note"] == "Long story"


def test_a_reviewer_sees_no_protected_column_whatever_becomes_of_the_version(
    http, ana, store, decide, applications
):
    def seen(who):
        return Page(http.get(case, headers=who).raise_for_status()).text

    risky = {"age": 61.125, "amount": 4321, "credit_score": 520, "late_payments": 3}
    reply = decide(applications[0] | risky).json()
    case = f"/console/cases/{reply['decision_id']}"
    assert "credit_score" in [own["feature"] for own in reply["reasons"]]
    assert all(own in seen({}) for own in ("61.125", "Age Protected"))
    assert not any(own in seen(ana) for own in ("61.125", "Age"))
    assert "Credit score 1" in seen(ana).replace("reason ", "")

    rules = ColumnRules(TARGET, protected=("credit_score",), allow_traits=("age",))
    table = table_from_frame(simulate_loans(1500), rules)
    store.promote(store.publish(train(table, QUICK), "t").name, "t")
    assert "4,321" in seen(ana)
    assert not any(own in seen(ana) for own in ("61.125", "Credit score"))
    assert (
        "credit_score"
        not in http.get(
            f"/decisions/{reply['decision_id']}",
            headers={"Authorization": "Bearer ana-token-for-tests"},
        ).text
    )


def test_cases_of_a_pruned_version_and_erased_ones_say_so(serve, store, applications):
    store.promote(store.publish(small_version(seed=1), "t").name, "t")
    with open_ledger(store.root) as ledger:
        pruned, erased = record(ledger, [applications[0] | {"amount": 4321}] * 2)
        erase(ledger.database, decision_ids=[erased])
    shutil.rmtree(store.root / "v1")
    http = serve(store.root, review_token="ana:ana-token-for-tests")
    ana, case = signed_in(http, "ana-token-for-tests"), f"/console/cases/{pruned}"
    assert "4321" in Page(http.get(case)).text
    withheld = Page(http.get(case, headers=ana)).text
    assert "figures are withheld" in withheld
    assert "4321" not in withheld
    form = fields_of(http.get(case, headers=ana)) | {"verdict": "approve", "note": "Too late"}
    late = http.post(f"/console/cases/{erased}", data=form, headers=ana)
    assert late.status_code == 410
    assert all(own in Page(late).text for own in ("This case was erased", "Too late"))


def test_markup_stays_text(serve, store):
    column, category = f"column{MARKUP}", f"category{MARKUP}"
    loans = simulate_loans(1500).replace({"housing": {"rent": category}})
    table = table_from_frame(loans.rename(columns={"housing": column}), ColumnRules(TARGET))
    store.promote(store.publish(train(table, QUICK), MARKUP).name, MARKUP)
    store.set_halted(True, f"admin{MARKUP}")
    http = serve(store.root, review_token=f"name{MARKUP}:ana-token-for-tests")
    ana, features = (
        signed_in(http, "ana-token-for-tests"),
        {column: category, "purpose": f"new{MARKUP}"},
    )
    sent = {"application_id": f"id{MARKUP}", "features": features}
    others = sent | {"application_id": f"valid{MARKUP}"}
    *_, case = (
        http.post("/decide", json=own).json()["decision_id"] for own in (others, sent, sent)
    )
    case, typed = f"/console/cases/{case}", {"note": f"note{MARKUP}", "words": f"words{MARKUP}"}
    refused = send(http, case, ana, **typed)
    given = send(http, case, ana, verdict="decline", **typed)
    for reply, shown in (
        (refused, "note words"),
        (http.post(case, data=typed, headers=ana), "note words"),
        (http.get(given.headers["location"], headers=ana), "id olumn category new note words name"),
        (http.get("/console", headers=ana), "id"),
        (http.get("/console/search", params={"application_id": f"id{MARKUP}"}), "id name"),
        (http.get("/console/overview"), "admin"),
        (http.get("/console/resume"), "admin"),
        (http.get("/console/people"), "name"),
        (http.get("/console/models?verdicts=1"), "admin id note words name"),
    ):
        page = Page(reply)
        assert all(f"{own}{MARKUP}" in page.text for own in shown.split())
        assert not [tag for tag, own in page.tags if tag == "q" or own.get("src") == "x"]


def test_with_three_classes_each_is_a_verdict(serve, store):
    version = store.publish(three_classes(), "t")
    store.promote(version.name, "t")
    store.set_halted(True, "t")
    http, classes = serve(store.root), version.model.schema.classes
    case = f"/console/cases/{http.post('/decide', json={'features': {}}).json()['decision_id']}"
    page = Page(http.get(case))
    assert "Chance of each class" in page.text
    assert {own["value"] for _, own in page.tags if own.get("type") == "radio"} >= set(classes)
    send(http, case, {}, verdict=classes[2])
    assert f"Classed as {classes[2]}" in Page(http.get(case)).text
    assert "The queue is empty" in http.get("/console").text
    assert "Decision mix" in http.get("/console/overview").text


def test_the_typical_applicant_is_the_one_that_reasons_compare_with(version):
    model = version.model
    columns = VersionDetails.of(version.outline).columns
    typical = {name: column.typical for name, column in columns.items() if column.is_read}
    encoded = model.encoder.encode(np.array([model.schema.code_row(typical)]))[0][0]
    assert encoded == pytest.approx(model.reasons.encoded)
    assert typical["housing"] == "mortgage"


def test_the_overview_shows_doubts_alarms_and_the_challenger(serve, store):
    other = small_version(seed=1)
    doubted = replace(other.summary.certificate, doubts=(Doubt("leak", "A column tells."),))
    other = replace(other, summary=replace(other.summary, certificate=doubted))
    store.promote(store.publish(other, "t").name, "t", force=True)
    store.challenge("v1", "t")
    with open_ledger(store.root) as ledger:
        record(ledger, [own | {"credit_score": None} for own in simulated_applications(150)])
    text = Page(serve(store.root).get("/console/overview")).text
    assert "Values are missing more or less often credit_score Firing" in text
    assert all(own in text for own in ("Challenger v1", "in shadow", "150 decisions"))
    assert "Doubt: a column may give the outcome away. A column tells." in text
    assert text.lower().count("nothing is guaranteed") == 1


def test_the_overview_shows_what_review_is_worth(serve, store):
    with open_ledger(store.root) as ledger:
        write_reviews(ledger, 300, days_ago=40, catches=0.6, turns_away=0.1)
    http = serve(store.root, outcome_horizon_days=30)
    loans = wait_until(lambda: http.get("/monitor").json()["review"])["matured"]["referrals"]
    text = Page(http.get("/console/overview")).text
    assert f"Bad rate{loans['bad_rate']['estimate']:.1%}" in text
    assert f"The model predicted{loans['predicted']:.1%}" in text


@on_both_databases
def test_the_mix_is_exact_until_it_is_sampled(store, database, monkeypatch):
    with database_url(database) as url, open_ledger(store.root, url) as ledger:
        period = timestamps.now() - 60 * timestamps.HOUR, timestamps.DAY, 3
        assert mix.decision_mix(ledger.database, *period) == ([{}, {}, {}], 1)
        for action, count, days in (("decline", 50, 9), ("approve", 300, 2), ("refer", 100, 0)):
            record(ledger, [{}] * count, "v1", action, days)
        exact = mix.decision_mix(ledger.database, *period)
        monkeypatch.setattr(mix, "SAMPLE", 200)
        steps, weight = mix.decision_mix(ledger.database, *period)
    assert exact == ([{"approve": 300}, {}, {"refer": 100}], 1)
    assert (weight, sum(steps, Counter()).total()) == (2, 200)
    assert weight * steps[0]["approve"] == pytest.approx(300, abs=30)
