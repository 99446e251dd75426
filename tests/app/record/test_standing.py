"""An application has one standing decision."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.console import fields_of, signed_in


def bearer(token):
    return {"Authorization": f"Bearer {token}-token-for-tests"}


def rule(http, decision, verdict, reviewer="ana", **more):
    body = {"verdict": verdict, "reasons": ["Too risky"], "note": "In confidence"} | more
    address = f"/decisions/{decision['decision_id']}/verdict"
    return http.post(address, json=body, headers=bearer(reviewer))


def queued(http):
    found = http.get("/referrals", params={"limit": 500}).json()["referrals"]
    return [case["decision_id"] for case in found if case["application_id"]]


@pytest.mark.parametrize("later", ["approve", "decline", "refer"])
def test_a_later_decision_supersedes_an_open_referral(http, decide, kinds, later):
    first = decide(kinds["refer"], application_id="A/1").json()
    second = decide(kinds[later], application_id="A/1").json()
    assert queued(http) == [second["decision_id"]] * (later == "refer")
    refused = rule(http, first, "approve")
    assert refused.status_code == 409
    assert second["decision_id"] in refused.json()["detail"]
    standing = http.get("/applications/A%2F1", headers=bearer("los")).json()
    assert (standing["decision"], standing["decided_by"]) == (later, "model")
    assert (standing["decision_id"], standing["reasons"]) == (
        second["decision_id"],
        second["reasons"],
    )


def test_blank_ids_are_not_one_application(http, decide, kinds):
    made = [decide(kinds["refer"], application_id="").json() for _ in range(2)]
    assert rule(http, made[0], "decline").status_code == 201
    assert decide(kinds["approve"], application_id="").json()["decision"] == "approve"
    assert made[1]["decision_id"] in http.get("/referrals", params={"limit": 500}).text


@pytest.mark.parametrize("first", ["refer", "approve"])
def test_only_a_person_undoes_a_persons_decline(http, decide, kinds, scarf, first):
    def again(kind):
        return decide(kinds[kind], application_id="A-1").json()

    made = again(first)
    assert rule(http, made, "decline").status_code == 201
    resent = again("approve")
    assert (resent["decision"], resent["referral_causes"]) == ("refer", ["declined_before"])
    assert rule(http, made, "decline").status_code == 200  # a retry of the same verdict
    assert again("decline")["decision"] == "decline"
    last = again("approve")
    assert (last["decision"], last["abstained"]) == ("refer", True)
    assert queued(http) == [last["decision_id"]]
    assert rule(http, last, "approve", "ben").status_code == 201
    assert again("approve")["decision"] == "approve"
    assert scarf("ledger", "replay", "--json")["different"] == 0


def test_the_caller_reads_a_persons_verdict_and_none_of_the_applicants_values(http, decide, kinds):
    made = decide(kinds["refer"] | {"amount": 12_345}, application_id="A-1").json()
    code, text = made["reasons"][0]["code"], made["reasons"][0]["text"]
    rule(http, made, "decline", reasons=[code, "Thin file"])
    for token in ("los", "ben"):
        reply = http.get("/applications/A-1", headers=bearer(token))
        assert (reply.json()["decision"], reply.json()["decided_by"]) == ("decline", "ana")
        assert [reason["text"] for reason in reply.json()["reasons"]] == [text, "Thin file"]
        assert not any(private in reply.text for private in ("12345", "confidence"))
    assert http.get("/applications/A-1", headers=bearer("feed")).status_code == 403
    assert {http.get(f"/applications/{given}").status_code for given in ("A-2", "%00", "")} == {404}


def test_a_decline_and_a_resent_approval_at_one_moment_never_both_succeed(http, decide, kinds):
    names, outcomes = [f"R-{n}" for n in range(120)], []
    referred = [decide(kinds["refer"], application_id=name).json() for name in names]
    with ThreadPoolExecutor(2) as pool:
        for at, (name, made) in enumerate(zip(names, referred, strict=True)):
            verdict = pool.submit(rule, http, made, "decline")
            time.sleep(at % 20 / 2000)
            resent = decide(kinds["approve"], application_id=name).json()
            outcomes.append((verdict.result().status_code, resent["decision"]))
    assert set(outcomes) <= {(201, "refer"), (409, "approve")}


def test_the_console_keeps_the_draft_of_a_case_that_was_superseded_meanwhile(http, decide, kinds):
    ana, first = (
        signed_in(http, "ana-token-for-tests"),
        decide(kinds["refer"], application_id="A-1").json(),
    )
    case = f"/console/cases/{first['decision_id']}"
    form = fields_of(http.get(case, headers=ana)) | {"verdict": "approve", "note": "Payslip seen"}
    second = decide(kinds["decline"], application_id="A-1").json()
    page = http.post(case, data=form, headers=ana)
    assert page.status_code == 409
    assert all(said in page.text for said in ("Meanwhile", "Payslip seen", second["decision_id"]))
    assert 'name="verdict"' not in http.get(case, headers=ana).text


@pytest.mark.parametrize("by_command", [False, True])
def test_a_call_that_waits_for_the_ledger_is_not_approved_after_a_halt(
    http, decide, kinds, ledger, store, by_command
):
    with ThreadPoolExecutor(1) as pool:
        with ledger.database.transaction() as holder:
            if not ledger.database.is_sqlite:
                holder.exec_driver_sql("LOCK TABLE decisions IN EXCLUSIVE MODE")
            waiting = pool.submit(decide, kinds["approve"], application_id="A-1")
            time.sleep(0.5)
            assert not waiting.done()
            store.set_halted(True, "test") if by_command else http.post("/halt").raise_for_status()
        assert waiting.result().json()["referral_causes"] == ["halted"]
    stored = http.get("/decisions", params={"application_id": "A-1"}).json()["decisions"]
    assert [case["reply"]["decision"] for case in stored] == ["refer"]
