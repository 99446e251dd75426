"""Changes that wait for a second admin, by route, command and page."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest

from model_store import ModelStore, proposals
from scarf_core.certification.certificate import Doubt
from tests.console import Page, bearer, fields_of, named, send, signed_in, token_of
from tests.servers import Server, run_scarf

IDA, JOE, KIM = map(bearer, ("ida", "joe", "kim"))
TWO = {"admin_token": named("ida", "joe", "kim"), "second_approver": True}


@pytest.fixture
def http(serve, store, version):
    doubted = replace(version.summary.certificate, doubts=(Doubt("leak", "A column tells."),))
    for own in (
        version,
        version,
        replace(version, summary=replace(version.summary, certificate=doubted)),
    ):
        store.publish(own, "t")
    http = serve(store.root, **TWO)
    http.headers.update(IDA)
    return http


def propose(http, path, **body):
    reply = http.post(path, json=body)
    assert reply.status_code == 202, reply.text
    return f"/proposals/{reply.json()['proposal_id']}"


def test_a_promotion_waits_for_another_admin_and_is_made_once(http, store):
    proposal = propose(http, "/models/v2/promote", reason="Better on new loans")
    assert propose(http, "/models/v2/promote") == proposal
    assert http.post(f"{proposal}/approve").status_code == 403
    assert store.state().champion == "v1"
    with ThreadPoolExecutor() as pool:
        replies = pool.map(lambda who: http.post(f"{proposal}/approve", headers=who), (JOE, KIM))
    assert sorted(own.status_code for own in replies) == [200, 409]
    assert http.get("/model").json()["version"] == "v2"
    asked, made = http.get("/events").json()["events"][-2:]
    assert (asked["kind"], made["kind"], made["by"]) == ("propose", "promote", "ida")
    assert (made["approved_by"] in ("joe", "kim"), made["reason"]) == (True, "Better on new loans")
    assert http.post("/proposals/none/approve").status_code == 404
    assert http.post("/models/rollback").json()["champion"] == "v1"


def test_only_what_lets_more_be_approved_waits(http, store):
    assert http.post("/models/v2/challenge").status_code == 200
    http.post(f"{propose(http, '/models/v2/challenge', share=0.5)}/approve", headers=JOE)
    assert store.state().challenger.share == 0.5
    assert http.post("/models/v2/challenge", json={"share": 0.1}).json()["share"] == 0.1
    assert http.delete("/models/challenger").status_code == 200
    assert http.post("/halt").json()["halted"]
    resume = propose(http, "/resume")
    assert store.state().halted
    assert not http.post(f"{resume}/approve", headers=JOE).json()["halted"]


def test_a_proposal_lapses_when_what_it_was_about_has_changed(http, store, monkeypatch):
    def refusal(proposal):
        reply = http.post(f"{proposal}/approve", headers=JOE)
        assert reply.status_code == 409
        return reply.json()["detail"]

    first, second = (propose(http, f"/models/{name}/promote") for name in ("v2", "v3"))
    http.post(f"{second}/approve", headers=JOE)
    http.post("/models/rollback")
    assert "v3 became champion first" in refusal(first)
    http.post("/halt")
    resume = propose(http, "/resume")
    http.post("/halt", headers=KIM)
    assert "kim changed the stop switch" in refusal(resume)
    http.post(f"{(rejected := propose(http, '/resume'))}/reject", headers=KIM).raise_for_status()
    assert "kim rejected it" in refusal(rejected)
    old = propose(http, "/resume")
    monkeypatch.setattr(proposals, "LIFETIME", timedelta(seconds=-5))
    assert "lapsed after" in refusal(old)
    assert (store.state().champion, store.state().halted) == ("v1", True)


def test_the_models_page_shows_objections_and_takes_two_admins(http, store):
    ida, joe = (signed_in(http, token_of(name)) for name in ("ida", "joe"))
    listed = Page(http.get("/console/models", headers=ida)).text
    assert all(own in listed for own in ("v1 Champion", "A doubt is open", "Promote v1 by"))
    held = send(http, "/console/models/v4", ida, action="promote", reason="We know")
    assert (held.status_code, "A column tells." in held.text) == (409, True)
    send(http, "/console/models/v4", ida, action="promote", accept="doubted", reason="We know")
    assert "Another admin must approve it" in http.get("/console/models", headers=ida).text
    page = http.get("/console/models", headers=joe)
    assert all(own in page.text for own in ("It overrules an objection", "We know"))
    (address,) = [
        own["action"] for _, own in Page(page).tags if "/proposals/" in own.get("action", "")
    ]
    for status in (303, 409):
        reply = http.post(address, data=fields_of(page) | {"action": "approve"}, headers=joe)
        assert reply.status_code == status
    assert "approved by joe: We know" in reply.text
    stale = fields_of(held) | {"action": "promote"}
    assert "changed meanwhile" in http.post("/console/models/v2", data=stale, headers=ida).text
    for status in (303, 409):  # as from a double click
        assert send(http, "/console/models/v1", ida, action="rollback").status_code == status
    assert store.state().champion == "v1"


def test_commands_only_propose_although_their_environment_lacks_the_setting(store, version):
    store.publish(version, "t")
    with Server(store.root, **TWO) as server:
        done = run_scarf("models", "promote", "v2", "--force", "--json", store=store.root)
        assert (done.returncode, store.state().champion) == (0, "v1")
        number = json.loads(done.stdout)["proposal_id"]
        assert f"Proposal {number}" in run_scarf("models", "list", store=store.root).stdout
        server.http.post(f"/proposals/{number}/approve", headers=JOE).raise_for_status()
        run_scarf("halt", store=store.root)
        assert "Nothing has changed yet" in run_scarf("resume", store=store.root).stdout
        assert (store.state().champion, store.state().halted) == ("v2", True)


def test_a_first_version_does_not_make_itself_champion(tmp_path, version):
    store = ModelStore(tmp_path, second_approver=True)
    store.publish(version, "t")
    assert store.state().champion is None
