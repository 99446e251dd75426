"""The brake in a running service: who sets it, what it changes, and what cannot shed it."""

import shutil
from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from app.ledger.arrears import change_counts
from app.loans.replay import replay
from model_store import ModelStore
from model_store.errors import RefusedChangeError
from model_store.proposals import ProposedError
from model_store.state import Step
from scarf_core.certification.limits import Limits
from scarf_core.decision import decide
from scarf_core.schema import GOOD
from tests.console import Page, bearer, fields_of, named, send
from tests.downturns import applicants, trained
from tests.ledger_traffic import erase
from tests.models import small_version
from tests.scarf_core.test_early_warning import counts
from tests.servers import database_url, on_both_databases, open_ledger, run_scarf, wait_until
from tests.simulated_book import decide_at, months_ago, report
from training.serviced_book import Book, Economy

laddered = cache(lambda: trained(0))
FIGURES = applicants(1000, np.random.default_rng(1))[0]


@pytest.fixture
def store(tmp_path):
    store = ModelStore(tmp_path / "models")
    for _ in range(2):
        store.publish(laddered(), "t")
    return store


def decisions(http):
    batch = [{"features": features} for features in FIGURES.to_dict("records")]
    return http.post("/decide/batch", json={"applications": batch}).json()["decisions"]


def approvals(http):
    return {at for at, reply in enumerate(decisions(http)) if reply["decision"] == "approve"}


def lend_and_service(http, ledger, store, economy, months, seed, monthly=800):
    """Backdated decisions, and each month's file by the route. It gives each month's monitor."""
    first = int(np.datetime64("today", "M").astype(int)) - months
    book, ids = Book(replace(economy, turn=first + economy.turn), seed, first), []
    for month in range(first, first + months):
        figures, risks = applicants(monthly, np.random.default_rng([seed, month]))
        at = int(np.datetime64(month, "M").astype("datetime64[us]").astype(int))
        replies = decide_at(ledger, store.load(), at, figures.to_dict("records"))
        approved = [reply["decision"] == "approve" for reply in replies]
        book.lend(risks[approved])
        ids += [reply["decision_id"] for reply in replies if reply["decision"] == "approve"]
        file = book.service()
        day = str(np.datetime64(int(file["day"]), "D"))
        columns = (file[name].tolist() for name in ("loan", "days_past_due", "closed"))
        rows = [
            {"decision_id": ids[loan], "as_of": day, "days_past_due": late, "closed": closed}
            for loan, late, closed in zip(*columns, strict=True)
        ]
        http.post("/servicing", json={"rows": rows}).raise_for_status()
        yield http.get("/monitor").json()


@on_both_databases
def test_a_downturn_warns_and_brakes_every_worker_once(serve, store, database):
    with database_url(database) as url, open_ledger(store.root, url) as ledger:
        http, other = (serve(store.root, database_url=url) for _ in range(2))
        before = approvals(other)
        ledger.database.prepare()
        *calm, _, seen = lend_and_service(http, ledger, store, Economy(12, 2), 14, len(database))
        assert {month["early_warning"]["state"] for month in calm} == {"too_little", "quiet"}
        warning, stress = seen["early_warning"], seen["brake"]["stress"]
        assert (warning["state"], warning["projected_bad_rate"] > 0.05) == ("warning", True)
        assert 1.6 < warning["odds_ratio"] <= stress <= 3
        assert "Young loans are falling behind" in seen["certificate"]["reason"]
        wait_until(lambda: set() < approvals(other) < before)
        assert "Arrears are rising" in http.get("/console/overview").text
        assert f"scarf_brake_stress {stress}" in other.get("/metrics").text
        kinds = Counter(event["kind"] for event in http.get("/events").json()["events"])
        assert (kinds["warning"], kinds["brake"]) == (1, len(store.state().history) - 1)

        http.post("/brake/release", json={"reason": "A payment run was late"}).raise_for_status()
        for worker in (http, other):
            wait_until(lambda worker=worker: not worker.get("/monitor").json()["brake"]["stress"])
        assert approvals(http) == before


def test_defaults_after_the_horizon_do_not_breach_a_calm_book(serve, store):
    http = serve(store.root, outcome_horizon_days=365)
    with open_ledger(store.root) as ledger:
        ledger.database.prepare()
        *_, seen = lend_and_service(http, ledger, store, Economy(), 30, 0, monthly=250)
    assert (seen["early_warning"]["state"], seen["brake"]["stress"]) == ("quiet", None)
    assert seen["certificate"]["state"] != "breached"
    assert 0.03 < seen["observed_bad_rate"]["estimate"] < 0.055


def test_it_only_turns_approvals_into_referrals_and_replays_exactly(http, store):
    usual = decisions(http)
    kept = len(approvals(http))
    for stress in (1.5, 2, 2.2, 4, 4.5):
        http.post("/brake", json={"stress": stress}).raise_for_status()
        braked = decisions(http)
        changed = [
            now
            for was, now in zip(usual, braked, strict=True)
            if was["decision"] != now["decision"]
        ]
        assert {(now["decision"], *now["referral_causes"]) for now in changed} == {
            ("refer", "brake")
        }
        assert (
            sum(was["decision"] == "approve" for was in usual) - len(changed)
            == len(approvals(http))
            <= kept
        )
        assert {now["brake"] for now in braked} == {stress}
        kept, view = len(approvals(http)), http.get("/monitor").json()["brake"]
        assert (view["stress"], view["referred"]) == (stress, len(changed) / len(usual))
    assert (kept, "brake" in usual[0]) == (0, False)
    with open_ledger(store.root) as ledger:
        replayed = replay(ledger.records(), store)
    assert (replayed.different, replayed.same > 10_000) == (0, True)


def test_no_change_of_version_or_restore_sheds_it(http, store, tmp_path):
    older = shutil.copy(store.root / "state.json", tmp_path)
    http.post("/brake", json={"stress": 2})
    kept = approvals(http)
    assert "The brake stays on" in str(http.post("/models/v2/promote").json()["impact"]["warnings"])
    http.post("/models/rollback")
    http.post("/models/v2/challenge", json={"share": 1})
    assert approvals(http) == kept
    shutil.copy(older, store.root / "state.json")
    wait_until(lambda: "had lost the brake" in store.state().history[-1].by)
    assert approvals(http) == kept
    version = laddered()
    store.publish(replace(version, model=version.model.with_layer(ladder=())), "t")
    assert "approves nobody" in http.post("/models/v3/promote").text
    assert approvals(http) == set()


def test_easing_it_needs_a_reason_and_the_second_approver(serve, store):
    http = serve(store.root, admin_token=named("ida", "joe"), second_approver=True)
    http.headers.update(bearer("ida"))
    assert http.post("/brake", json={"stress": 2}).json()["brake"] == 2
    assert http.post("/brake/release", json={"reason": " "}).status_code == 422
    assert http.post("/brake", json={"stress": 1.5, "reason": "Better"}).status_code == 202
    release = http.post("/brake/release", json={"reason": "Over"}).json()["proposal_id"]
    stale = fields_of(http.get("/console/brake")) | {"stress": "off", "reason": "Over"}
    send(http, "/console/brake", {}, stress="3")
    assert "Meanwhile ida changed the brake" in Page(http.post("/console/brake", data=stale)).text
    assert http.post(f"/proposals/{release}/approve", headers=bearer("joe")).status_code == 409
    release = http.post("/brake/release", json={"reason": "Over"}).json()["proposal_id"]
    assert store.state().stress == 3
    assert http.post(f"/proposals/{release}/approve", headers=bearer("joe")).json()["brake"] is None


def test_new_evidence_ends_a_proposal_to_release_it(store):
    store.set_brake(3, "ida", None)
    with pytest.raises(ProposedError) as waiting:
        ModelStore(store.root, second_approver=True).set_brake(None, "ida", "Quiet")
    store.step_brake(Step(2, "arrears to 2027-01", "Rising"))
    with pytest.raises(RefusedChangeError, match="the monitor changed the brake"):
        store.approve(waiting.value.proposal.proposal_id, "joe")
    assert store.state().stress == 3


def test_a_step_that_the_store_did_not_take_holds_and_is_recorded_later(http, store):
    before, lock = approvals(http), store.root / ".lock"
    lock.unlink()
    lock.mkdir()
    bad, mended = counts([1] * 14 + [2]), counts([1] * 15)
    for old, new, state in ((counts([]), bad, "warning"), (bad, mended, "quiet")):
        with open_ledger(store.root) as ledger, ledger.database.bulk_step() as connection:
            change_counts(connection, old, new)
        wait_until(lambda s=state: http.get("/monitor").json()["early_warning"]["state"] == s)
        wait_until(lambda: approvals(http) < before)
        assert http.get("/monitor").json()["brake"]["stress"] == 2.5
    lock.rmdir()
    wait_until(lambda: store.state().stress == 2.5)


def test_the_command_sets_shows_and_releases_it(store):
    def brake(*arguments):
        return run_scarf("brake", *arguments, store=store.root)

    assert "2.5 times the usual" in brake("--stress", 2.5, "--reason", "Layoffs").stdout
    assert "Give a reason" in brake("--release").stderr
    assert "brake is off" in brake("--release", "--reason", "Over").stdout
    assert [change.action for change in store.state().history] == ["promote", "brake", "release"]


def book_of(ledger, store, count, odds, brake=None):
    """Matured approvals, with their outcomes."""
    random = np.random.default_rng([count, 5])
    figures, risks = applicants(count, random)
    replies = decide_at(
        ledger, store.load(), months_ago(14), figures.to_dict("records"), brake=brake
    )
    is_bad = random.random(count) < odds * risks / (1 - risks + odds * risks)
    loans = [
        (r, str(int(bad)), None)
        for r, bad in zip(replies, is_bad, strict=True)
        if r["decision"] == "approve"
    ]
    report(ledger, loans)
    return [reply for reply, *_ in loans]


@pytest.mark.parametrize("has_ladder", [True, False])
def test_a_breach_brakes_a_version_that_has_a_ladder(serve, store, has_ladder):
    if not has_ladder:
        version = laddered()
        store.promote(
            store.publish(replace(version, model=version.model.with_layer(ladder=())), "t").name,
            "t",
        )
    with open_ledger(store.root) as ledger:
        book_of(ledger, store, 3000, odds=2.2)
    http = serve(store.root, outcome_horizon_days=365)
    wait_until(lambda: http.get("/monitor").json()["certificate"]["state"] == "breached")
    assert store.state().stress in ((2, 2.5, 3) if has_ladder else (None,))


def test_loans_under_it_confirm_nothing_and_bound_a_child(serve, store, tmp_path):
    with open_ledger(store.root) as ledger:
        loans = book_of(ledger, store, 9000, odds=1, brake=2.0)
        erase(ledger.database, decision_ids=[loans[0]["decision_id"]])
    http = serve(store.root, outcome_horizon_days=365)
    seen = wait_until(lambda: (found := http.get("/monitor").json())["matured"] and found)
    assert (seen["matured"]["braked"], seen["matured"]["repaid"]) == (len(loans), 0)
    assert not seen["certificate"]["confirmed"]
    assert (
        "no more than that rung"
        in http.post("/recalibrate", json={"outcome_horizon_days": 365}).text
    )
    flat = tmp_path / "booked.csv"
    run_scarf("ledger", "export", "--flat", "--horizon-days", 365, "--out", flat, store=store.root)
    assert "under the brake" in " ".join(
        run_scarf("recalibrate", flat, store=store.root).stderr.split()
    )
    rows = applicants(20_000, np.random.default_rng(2))[0].to_numpy()
    child = decide(store.load("v3").model, rows).result.actions == GOOD
    assert child.any()
    assert not (child & (decide(laddered().model, rows, brake=2.0).result.actions != GOOD)).any()


def test_only_a_limit_on_defaults_or_losses_gives_a_ladder():
    assert small_version().model.layer.ladder == ()
    assert small_version(limits=Limits(max_bad_rate=0.1), brake="off").model.layer.ladder == ()
    cut_offs = [rung.approve_up_to for rung in laddered().model.layer.ladder]
    assert cut_offs == sorted(cut_offs, reverse=True)
