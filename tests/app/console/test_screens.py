"""Screens that could be misread."""

from app import limits
from app.errors import LedgerUnavailableError
from app.ledger.decisions import Ledger
from tests.console import Page, bearer, fields_of, send, signed_in, token_of
from tests.models import small_version
from tests.servers import wait_until


def report(http, case, outcome, **more):
    sent = {"decision_id": case.rpartition("/")[2], "outcome": outcome} | more
    http.post("/outcomes", json={"outcomes": [sent]}).raise_for_status()


def verdicts(http, case):
    return http.get(case.replace("/console/cases", "/decisions")).json()["verdicts"]


def test_a_case_that_closes_while_it_is_open_takes_no_approval(http, ana, cases, decide):
    withdrawn, superseded = cases["refer"][:2]
    forms = {case: fields_of(http.get(case, headers=ana)) for case in (withdrawn, superseded)}
    report(http, withdrawn, "not_booked")
    request = http.get(superseded.replace("/console/cases", "/decisions")).json()["request"]
    decide(request["features"], application_id=request["application_id"])
    for case, form in forms.items():
        for _ in range(2):
            typed = {"verdict": "approve", "note": "Looks fine"}
            late = http.post(case, data=form | typed, headers=ana)
            assert late.status_code == 409
            assert all(own in Page(late).text for own in ("Meanwhile", "Looks fine"))
            form = form | fields_of(late)
        assert verdicts(http, case) == []


def test_a_correction_starts_from_the_verdict_that_stands(http, ana, ben, cases):
    case = next(own for own in cases["refer"] if 'name="ticked"' in http.get(own).text)
    code = next(own["value"] for _, own in Page(http.get(case)).tags if own.get("name") == "ticked")
    send(http, case, ana, verdict="decline", ticked=code, words="No payslip", note="Asked twice")
    reply = http.get(case, headers=ana)
    assert [own["value"] for _, own in Page(reply).tags if "checked" in own] == ["decline", code]
    assert all(f"{own}</textarea>" in reply.text for own in ("No payslip", "Asked twice"))
    assert "Only a senior reviewer may replace" in http.get(case, headers=ben).text


def test_outcomes_are_in_order_and_the_one_that_stands_is_marked(http, cases):
    case = cases["approve"][0]
    report(http, case, 1)
    report(http, case, 0, correction=True)
    history = Page(http.get(case)).text.partition("History")[2]
    words = [own for own in history.split() if own in ("defaulted", "repaid", "Replaced", "Stands")]
    assert words == ["defaulted", "Replaced", "repaid", "Stands"]


def test_the_overview_says_when_calls_fail(http, decide, monkeypatch):
    def refuse(*_):
        raise LedgerUnavailableError("the disk is full")

    def overview():
        return Page(http.get("/console/overview")).text

    assert "Automatic decisions On" in overview()
    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "check_writable", refuse)
        assert "Calls are failing" in overview()
    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "append", refuse)
        assert decide({}).status_code == 503
        assert "Automatic decisions Failing" in overview()
    wait_until(lambda: decide({}).is_success)
    assert all(own in overview() for own in ("Automatic decisions On", "A call failed"))


def test_a_challenger_is_shown_with_what_it_really_decided(http, store, decide, applications):
    store.publish(small_version(seed=1), "t")
    http.post("/models/v2/challenge", json={"share": 0.5}).raise_for_status()
    for features in applications[:10]:
        decide(features)
    text = Page(http.get("/console/overview")).text
    assert "It decided 0 of the last 10" in text
    assert "10 of them had no application id" in text
    replies = [decide(applications[0], application_id=f"B-{n}").json() for n in range(30)]
    count = sum(own["model_version"] == "v2" for own in replies)
    assert f"It decided {count} of the last 40" in Page(http.get("/console/models")).text
    assert count > 0


def test_a_resume_does_not_lift_a_halt_that_its_page_did_not_show(http, ida, store):
    http.post("/halt")
    form = fields_of(http.get("/console/resume", headers=ida))
    http.post("/halt", json={"reason": "The feed is down again"}, headers=bearer("joe"))
    warned = http.post("/console/resume", data=form, headers=ida)
    assert store.state().halted
    assert "Meanwhile joe halted anew" in warned.text
    assert "The feed is down again" in warned.text
    http.post("/console/resume", data=fields_of(warned), headers=ida)
    assert not store.state().halted


def test_a_search_finds_an_id_whatever_its_capitals(http, decide):
    def found(typed):
        params = {"application_id": typed}
        return Page(http.get("/console/search", params=params, follow_redirects=True)).text

    for given in ("ApP-77x", "LOAN-3fa85f64-b3fc-4562-aeff-c963f66afa6b", "twin", "TWIN"):
        decide({}, application_id=given)
    assert "ApP-77x Awaiting" in found("app-77X")
    assert "LOAN-3fa85f64" in found("loan-3FA85F64-B3FC-4562-AEFF-C963F66AFA6B")
    assert "differ only in their capitals TWINtwin" in found("Twin")


def test_a_held_case_is_passed_over_until_it_is_left(http, ana, ben, cases):
    def next_for(who, case):
        return http.get(f"{case}/next", headers=who).headers["location"]

    first, second, third, fourth = cases["refer"][:4]
    http.get(second, headers=ana)
    assert next_for(ben, first) == third
    assert "ana has this case open" in Page(http.get(second, headers=ben)).text
    assert "Open with ben" in Page(http.get("/console", headers=ana)).text
    from_queue = ben | {"Referer": f"{http.base_url}/console"}
    assert http.get(second, headers=from_queue).headers["location"] == f"{second}/next?passed=1"
    assert next_for(ana, second) == fourth
    assert next_for(ben, first) == second
    http.post("/console/sign-out", headers=ben)
    assert next_for(signed_in(http, token_of("sam")), first) == second


def test_a_hold_lapses(http, ana, ben, cases, monkeypatch):
    first, second = cases["refer"][:2]
    monkeypatch.setattr(limits, "HOLD_SECONDS", -1)
    http.get(second, headers=ana)
    assert http.get(f"{first}/next", headers=ben).headers["location"] == second
