"""Who may approve what, and what a reviewer may see."""

import shutil
from functools import cache

import pytest

from tests.console import Page, bearer, named, send, signed_in, token_of
from tests.models import SMALL
from training.data import ColumnRules, table_from_frame
from training.estimator import ScarfClassifier
from training.pipeline import train
from training.settings import Settings
from training.simulation import TARGET, simulate_loans

APPROVE = {"verdict": "approve", "note": "A guarantor signed"}
DECLINE = {"verdict": "decline", "reasons": ["No payslip"], "note": "Asked twice"}


@cache
def ruled(**final):
    loans = simulate_loans(1200).drop(columns="loan_id")
    rules = [
        {"code": "FRAUD", "when": "late_payments >= 4", "action": "decline", "text": "No"} | final,
        {"code": "LARGE", "when": "amount > 15000", "action": "refer", "text": "Large"},
    ]
    model = ScarfClassifier(
        family="robust-linear",
        rules=rules,
        protected=("age",),
        amount="amount",
    )
    return model.fit(loans.drop(columns=TARGET), loans[TARGET]).version_


def make_champion(store, version):
    store.promote(store.publish(version, "t").name, "t", force=True)


@pytest.fixture
def start(serve, store, applications):
    """Gives a client, and a way to decide an ordinary applicant with some values changed."""

    def begin(version=None, **settings):
        make_champion(store, version or ruled())
        people = {"review_token": named("ana", "ben"), "senior_token": named("sam")}
        http = serve(store.root, **people, **settings)

        def decide(application_id=None, **changed):
            features = applications[0] | {"late_payments": 0, "amount": 16000} | changed
            sent = {"application_id": application_id, "features": features}
            return http.post("/decide", json=sent).json()["decision_id"]

        return http, decide

    return begin


def give(http, case, name, verdict, **more):
    return http.post(f"/decisions/{case}/verdict", json=verdict | more, headers=bearer(name))


def test_rules_are_checked_again_at_a_lower_amount(start):
    when = "late_payments >= 4 or amount < 2000 or amount > 20000"
    http, decide = start(ruled(final=True, when=when))
    case = decide()
    assert "is final" in give(http, case, "sam", APPROVE, amount=1999).text
    assert give(http, case, "ana", APPROVE, amount=1e-9).status_code == 422
    assert give(http, case, "ana", APPROVE, amount=2000).status_code == 201
    for late_payments, status in ((5, 403), (None, 403), (0, 201)):
        case = decide(amount=21000, late_payments=late_payments)
        assert give(http, case, "ana", APPROVE, amount=9000).status_code == 403
        assert give(http, case, "sam", APPROVE, amount=9000).status_code == status


def test_the_text_of_a_rule_that_refers_is_shown_and_not_offered_for_the_letter(start):
    http, decide = start()
    page = Page(http.get(f"/console/cases/{decide()}", headers=signed_in(http, token_of("ana"))))
    assert "Large" in page.text
    assert "LARGE" not in [own["value"] for _, own in page.tags if own.get("name") == "ticked"]


def test_a_rules_decline_needs_a_senior_and_a_real_note(start):
    http, decide = start()
    case = decide(late_payments=5)
    refusal = give(http, case, "ana", APPROVE)
    assert (refusal.status_code, "FRAUD" in refusal.text) == (403, True)
    page = send(http, f"/console/cases/{case}", signed_in(http, token_of("ana")), **APPROVE)
    assert page.status_code == 403
    assert all(own in page.text for own in ("Only a senior", APPROVE["note"]))
    assert give(http, case, "sam", APPROVE, note=" . ").status_code == 422
    assert give(http, case, "sam", APPROVE).status_code == 201
    assert http.get("/events").json()["events"][-1]["authority"] == ["rule"]
    assert give(http, decide(), "ana", APPROVE).status_code == 201


def test_a_final_rule_binds_everyone_also_on_older_cases_and_in_a_halt(start, store):
    http, decide = start()
    older = decide(late_payments=5)
    make_champion(store, ruled(final=True))
    http.post("/models/v3/promote").raise_for_status()
    http.post("/halt")
    for case in (older, decide(late_payments=5)):
        for who in (bearer("sam"), {}):
            refusal = http.post(f"/decisions/{case}/verdict", json=APPROVE, headers=who)
            assert (refusal.status_code, "Nobody may" in refusal.text) == (403, True)
        assert give(http, case, "ana", DECLINE).status_code == 201
    back = http.post("/models/v2/promote")
    assert [own["kind"] for own in back.json()["objections"]] == ["drops_rule"]


def test_a_rule_that_cannot_be_read_is_not_overturned(start, store):
    http, decide = start(ruled(final=True))
    case = decide(late_payments=5)
    store.promote("v1", "t", force=True)
    shutil.rmtree(store.root / "v2")
    assert give(http, case, "sam", APPROVE).status_code == 403


def test_a_colleagues_verdict_needs_a_senior_even_if_the_application_is_sent_again(start):
    http, decide = start()
    case = decide("A-1")
    give(http, case, "ben", APPROVE)
    assert give(http, case, "ana", DECLINE, correction=True).status_code == 403
    assert give(http, case, "ben", DECLINE, correction=True).status_code == 201
    again = decide("A-1")
    refusal = give(http, again, "ana", APPROVE)
    assert (refusal.status_code, "ben declined" in refusal.text) == (403, True)
    assert give(http, again, "ana", DECLINE).status_code == 201
    assert give(http, again, "ana", APPROVE, correction=True).status_code == 403
    assert give(http, third := decide("A-1"), "ana", APPROVE).status_code == 403
    assert give(http, third, "sam", APPROVE).status_code == 201


def test_leaving_a_field_out_is_no_way_round_its_rule(start):
    http, decide = start(ruled(final=True))
    decide("A-1", late_payments=5)
    refusal = give(http, decide("A-1", late_payments=None), "ana", APPROVE)
    assert (refusal.status_code, "FRAUD declined" in refusal.text) == (403, True)
    decide("A-2")
    assert give(http, decide("A-2", amount=9000), "ana", APPROVE).status_code == 201


def test_an_amount_over_the_limit_or_unknown_needs_a_senior(start):
    http, decide = start(review_amount_limit=20000)
    for amount, status in ((20000, 201), (20000.01, 403), ("25000", 403), (None, 403), (-5, 403)):
        case = decide(amount=amount)
        reply = give(http, case, "ana", APPROVE)
        assert (reply.status_code, "25000" in reply.text.replace(",", "")) == (status, False)
        assert give(http, case, "sam", APPROVE).is_success
    assert give(http, decide(amount=30000), "ana", DECLINE).status_code == 201


def test_a_date_of_birth_is_hidden_like_the_age(serve, store, applications):
    loans = simulate_loans(1200).assign(date_of_birth="1961-03-09")
    rules = ColumnRules(TARGET, protected=("age",), drop=("date_of_birth",))
    make_champion(store, train(table_from_frame(loans, rules), Settings(**SMALL)))
    http = serve(store.root, review_token=named("ana"))
    sent = {"features": applications[0] | {"date_of_birth": "1975-08-21"}}
    case = http.post("/decide", json=sent).json()["decision_id"]
    for path in (f"/decisions/{case}", f"/console/cases/{case}"):
        assert "1975-08-21" in http.get(path).text
        assert "1975-08-21" not in http.get(path, headers=bearer("ana")).raise_for_status().text


@pytest.mark.parametrize("cause", ["newly protected", "unreadable store"])
def test_naming_a_hidden_reason_does_not_reveal_its_text(http, store, decide, applications, cause):
    risky = applications[0] | {"credit_score": 520, "late_payments": 3}
    reply = decide(risky, application_id="A-1").json()
    (text,) = [own["text"] for own in reply["reasons"] if own["code"] == "credit_score"]
    if cause == "newly protected":
        rules = ColumnRules(TARGET, protected=("credit_score", "age"))
        make_champion(
            store, train(table_from_frame(simulate_loans(1200), rules), Settings(**SMALL))
        )
    else:
        (store.root / "state.json").write_text("damaged")
    case = reply["decision_id"]
    given = give(http, case, "ana", DECLINE, reasons=["credit_score"])
    assert (given.status_code, text in given.text) == (201, False)
    for path in (f"/decisions/{case}", f"/console/cases/{case}", "/applications/A-1"):
        assert text not in Page(http.get(path, headers=bearer("ana")).raise_for_status()).text
    assert text in http.get(f"/decisions/{case}").json()["verdicts"][0]["reason_texts"]
