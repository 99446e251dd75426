"""Counter-offers in a running service: taking one up, its record, and the live test."""

import numpy as np
import pandas as pd
import pytest

from app.loans.replay import replay
from model_store import ModelStore
from model_store.proposals import ProposedError
from scarf_client import Decision
from scarf_core.grades import Grade
from scarf_core.policy.grid import OfferGrid
from tests.console import Page, bearer, named
from tests.ledger_traffic import erase
from tests.models import simulated_applications
from tests.offered_book import offering_version
from tests.servers import database_url, on_both_databases, open_ledger, wait_until

FEATURES = simulated_applications(10_000)


@pytest.fixture
def version():
    return offering_version()


def send(http, applications):
    batch = [{"application_id": name, "features": one} for name, one in applications.items()]
    replies = http.post("/decide/batch", json={"applications": batch}).raise_for_status()
    return dict(zip(applications, replies.json()["decisions"], strict=True))


def offered_and_taken(http, count):
    asked = {f"A-{number}": one for number, one in enumerate(FEATURES[:count])}
    first = send(http, asked)
    smaller = {
        n: asked[n] | {"amount": r["offer"]["amount"]} for n, r in first.items() if r["offer"]
    }
    return first, smaller, send(http, smaller)


def report(http, outcomes):
    rows = [{"application_id": name, "outcome": int(bad)} for name, bad in outcomes.items()]
    assert http.post("/outcomes", json={"outcomes": rows}).json()["recorded"] == len(rows)


def settled(http, condition):
    return wait_until(lambda: condition(seen := http.get("/monitor").json()) and seen)


@on_both_databases
def test_every_offer_is_approved_when_sent_and_is_linked_and_replays(serve, store, database):
    with database_url(database) as url, open_ledger(store.root, url) as ledger:
        http = serve(store.root, database_url=url)
        first, smaller, taken = offered_and_taken(http, 10_000 if database == "sqlite" else 500)
        assert len(taken) > 0.03 * len(first)
        retried = send(http, smaller)
        for name, reply in (*taken.items(), *retried.items()):
            offer = first[name]["offer"]
            link = {"decision_id": first[name]["decision_id"], "amount": offer["amount"]}
            assert (reply["decision"], reply["takes_offer"]) == ("approve", link)
            assert offer == {field: reply.get(field) for field in offer} | {
                "amount": link["amount"]
            }
        result = replay(ledger.records(), store)
        assert (result.same, result.different) == (len(first) + 2 * len(taken), 0)


def test_a_link_lasts_through_a_halt_and_is_not_made_for_another_amount(http):
    first = send(http, {f"A-{number}": one for number, one in enumerate(FEATURES[:100])})
    name, reply = next((name, reply) for name, reply in first.items() if reply["offer"])
    asked, offer = FEATURES[int(name[2:])], Decision.read(reply).offer
    assert http.get(f"/applications/{name}").json()["offer"] == reply["offer"]
    assert "takes_offer" not in send(http, {name: asked})[name]
    http.post("/halt")
    assert send(http, {name: asked | {"amount": offer.amount}})[name]["decision"] == "refer"
    http.post("/resume")
    assert send(http, {name: asked | {"amount": offer.amount}})[name]["takes_offer"]


def test_a_link_outlasts_replies_with_no_offer_and_a_version_that_makes_none(http, store, ledger):
    first = send(http, {f"A-{number}": one for number, one in enumerate(FEATURES[:100])})
    name, reply = next((name, reply) for name, reply in first.items() if reply["offer"])
    asked, amount = FEATURES[int(name[2:])], reply["offer"]["amount"]
    link = {"decision_id": reply["decision_id"], "amount": amount}
    http.post("/offers/stop", json={"reason": "Pricing"}).raise_for_status()
    for again in (asked, asked | {"annual_income": None}, asked):
        assert send(http, {name: again})[name]["earlier_offer"] == link
    store.publish(offering_version(offers=OfferGrid()), "test")
    accepted = {"accept": ["doubted"], "reason": "Test"}
    http.post("/models/v2/promote", json=accepted).raise_for_status()
    taken = send(http, {name: asked | {"amount": amount}})[name]
    assert (taken["model_version"], taken["decision"]) == ("v2", "approve")
    assert (taken["takes_offer"], "earlier_offer" in taken) == (link, False)
    assert replay(ledger.records(), store).different == 0


@on_both_databases
def test_sending_it_again_lends_no_more_than_a_person_allowed(serve, store, database):
    with database_url(database) as url, open_ledger(store.root, url) as ledger:
        http = serve(store.root, database_url=url, review_token=named("ana"))
        first = send(http, {f"A-{number}": one for number, one in enumerate(FEATURES[:50])})
        name = next(
            n
            for n, r in first.items()
            if r["decision"] == "approve" and FEATURES[int(n[2:])]["amount"] > 8000
        )
        asked, cut = FEATURES[int(name[2:])], {"verdict": "approve", "note": "Unproved income"}
        path = f"/decisions/{first[name]['decision_id']}/verdict"
        http.post(path, json=cut | {"amount": 7000}).raise_for_status()
        assert send(http, {name: asked | {"amount": 7000}})[name]["decision"] == "approve"
        again = send(http, {name: asked})[name]
        assert again["referral_causes"] == ["declined_before"]
        path = f"/decisions/{again['decision_id']}/verdict"
        for amount, status in ((None, 403), (7001, 403), (7000, 201)):
            given = http.post(path, json=cut | {"amount": amount}, headers=bearer("ana"))
            assert given.status_code == status
        assert replay(ledger.records(), store).different == 0


def test_a_case_shows_its_derived_figures_rounded(http):
    reply = send(http, {"A": FEATURES[0] | {"amount": 9600, "annual_income": 33_900}})["A"]
    page = Page(http.get(f"/console/cases/{reply['decision_id']}"))
    assert {"306.67", "0.10855"} <= set(page.text.split())


def test_a_persons_decline_withdraws_the_offer(http, store, ledger):
    first = send(http, {f"A-{number}": one for number, one in enumerate(FEATURES[:200])})
    for decision in ("decline", "refer"):
        name, reply = next(
            p for p in first.items() if p[1]["offer"] and p[1]["decision"] == decision
        )
        verdict = {"verdict": "decline", "reasons": ["Income not proved"], "note": "Checked"}
        http.post(f"/decisions/{reply['decision_id']}/verdict", json=verdict).raise_for_status()
        assert http.get(f"/applications/{name}").json()["offer"] is None
        asked = FEATURES[int(name[2:])]
        again = send(http, {name: asked})[name]
        assert (again["offer"], again["offer_withheld"]) == (None, "declined_before")
        smaller = send(http, {name: asked | {"amount": reply["offer"]["amount"]}})[name]
        assert smaller["referral_causes"] == ["declined_before"]
    assert replay(ledger.records(), store).different == 0


@pytest.mark.parametrize("factor", [1, 2])
def test_offers_stop_only_if_their_loans_default_more_than_predicted(serve, store, ledger, factor):
    http, other = (serve(store.root, outcome_horizon_days=0) for _ in range(2))
    first, _, taken = offered_and_taken(http, 5000)
    rng, approved = (
        np.random.default_rng(0),
        {n for n in first if first[n]["decision"] == "approve"},
    )
    report(http, dict.fromkeys(approved, False))
    before = settled(http, lambda seen: (seen["matured"] or {}).get("repaid") == len(approved))
    assert before["matured"]["unknown"] == 0
    bad = {n: rng.random() < factor * reply["probability_of_default"] for n, reply in taken.items()}
    report(http, bad)
    after = settled(other, lambda seen: seen["offers"]["count"]["defaulted"] == sum(bad.values()))
    assert (after["matured"], after["certificate"]["limits"]) == (
        before["matured"],
        before["certificate"]["limits"],
    )
    assert wait_until(lambda: store.state().offers_are_stopped == (factor == 2))
    if factor == 1:
        return

    name = next(iter(taken))
    asked = {"again": FEATURES[int(name[2:])]}
    wait_until(lambda: send(other, asked)["again"].get("offer_withheld") == "stopped")
    assert [c.by for c in store.state().history if c.action == "stop_offers"] == ["the monitor"]
    wait_until(lambda: "scarf_offers_stopped 1.0" in http.get("/metrics").text)
    assert replay(ledger.records(), store).different == 0

    erase(ledger.database, application_ids=[name])
    assert (
        settled(http, lambda seen: seen["offers"]["count"]["erased"])["matured"] == after["matured"]
    )
    store.publish(offering_version(), "test")
    http.post(
        "/models/v2/promote", json={"accept": ["doubted"], "reason": "Test"}
    ).raise_for_status()
    assert send(http, asked)["again"]["offer"] is None

    assert http.post("/offers/resume", json={"reason": " "}).status_code == 422
    http.post("/offers/resume", json={"reason": "New grid"}).raise_for_status()
    settled(http, lambda seen: not seen["offers"]["count"]["loans"])
    assert send(http, asked)["again"]["offer"] == first[name]["offer"]


def test_the_command_stops_offers_and_resuming_needs_a_second_approver(scarf, store):
    assert "Counter-offers are on" in scarf("offers")
    assert "Stopped by" in scarf("offers", "--stop", "--reason", "Pricing")
    guarded = ModelStore(store.root, second_approver=True)
    with pytest.raises(ProposedError) as proposed:
        guarded.resume_offers("ana", "Done")
    assert store.state().offers_are_stopped
    assert not guarded.approve(proposed.value.proposal.proposal_id, "ben").offers_are_stopped
    assert "resume offers by ana, approved by ben: Done" in scarf("audit")


def test_files_and_whatif_show_grades_and_offers(scarf, tmp_path):
    pd.DataFrame(FEATURES[:300]).to_csv(file := tmp_path / "new.csv", index=False)
    scarf("score", file, "--out", out := tmp_path / "scored.csv")
    scored = pd.read_csv(out)
    assert set(scored.grade) == {"A", "B", "C"}
    offered = scored.offer_amount.notna()
    assert set(scored.decision[offered]) == {"decline", "refer"}
    assert scarf("whatif", file, "--json")["current"]["offered"] == offered.mean()
    assert "would get a counter-offer" in scarf("whatif")


def test_a_file_is_scored_under_the_champions_brake_and_stop_to_offers(scarf, store, tmp_path):
    def score(*flags):
        scarf("score", file, "--out", out := tmp_path / "scored.csv", *flags)
        scored = pd.read_csv(out)
        return (scored.decision == "approve").sum(), scored.offer_amount.count()

    pd.DataFrame(FEATURES[:300]).to_csv(file := tmp_path / "new.csv", index=False)
    approved, offered = usual = score()
    store.stop_offers("test", None)
    assert offered
    assert score() == (approved, 0)
    store.set_brake(3, "test", None)
    assert score()[0] < approved
    assert score("--version", "v1") == usual


def test_a_revision_changes_grades_and_offers_and_keeps_the_certificate(scarf, store, tmp_path):
    (config := tmp_path / "new.toml").write_text(
        '[offers]\nlowest = 2000\nstep = 1000\n[[grades]]\nname = "All"\nterms = { apr = 9 }\n'
    )
    scarf("revise", "--config", config)
    child = store.load("v2")
    assert child.model.offers == OfferGrid(2000, 1000)
    assert child.outline.grades == store.outline("v2").grades == (Grade("All", 1, {"apr": 9}),)
    assert child.summary.certificate == store.summary("v1").certificate
