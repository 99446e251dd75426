"""The limit on money lost, tested on live outcomes."""

from dataclasses import replace

import pytest

from app.ledger.verdicts import NewVerdict, Reviewer, record_verdict
from app.loans.reports import Report, record_outcomes
from app.monitoring import approval_rows
from app.monitoring.gauges import monitor_gauges
from app.recalibration.evidence import recorded
from model_store import ModelStore
from scarf_core.certification.certificate import LimitResult
from tests.ledger_traffic import erase, monitoring, record
from tests.models import simulated_applications, small_version
from tests.servers import database_url, on_both_databases, open_ledger

LIMITS = {
    "max_bad_rate": LimitResult(0.1, "certified"),
    "max_loss_rate": LimitResult(0.03, "certified"),
}


@pytest.fixture(scope="module")
def version():
    return small_version(amount="amount")


def store_of(version, folder, **terms):
    terms = {
        "status": "certified",
        "limits": LIMITS,
        "horizon_days": 90,
        "amount_cap": 20_000.0,
    } | terms
    certificate = replace(version.summary.certificate, **terms)
    store = ModelStore(folder)
    store.publish(
        replace(version, summary=replace(version.summary, certificate=certificate)), "test"
    )
    if store.state().champion is None:
        store.promote("v1", "test")
    return store


def book(ledger):
    """3,000 matured loans of 10,000, of which every 20th defaults. Gives the defaults' ids."""
    loans = [own | {"amount": 10_000} for own in simulated_applications(3000)]
    ids = record(ledger, loans, days_ago=100)
    report(ledger, ids, 0)
    report(ledger, ids[::20], 1)
    return ids[::20]


def report(ledger, ids, outcome, loss=None):
    reports = [Report(one, outcome, loss=loss) for one in ids]
    record_outcomes(ledger.database, ledger.store, reports, by="test")


def states(snapshot):
    return [own.state for own in snapshot.certificate.limits.values()]


# With so small a window no drift alarm can fire, and these amounts would raise one.
QUIET = {"window": 10}


@on_both_databases
def test_losses_breach_their_limit_while_the_bad_rate_holds(
    database, version, tmp_path, monkeypatch
):
    monkeypatch.setattr(approval_rows, "BLOCK_ROWS", 700)
    monkeypatch.setattr(approval_rows, "KEPT_BLOCKS", 1)
    store = store_of(version, tmp_path, loss_given_default=0.2)
    with (
        database_url(database) as url,
        open_ledger(tmp_path, url) as ledger,
        monitoring(ledger, store, **QUIET) as look,
    ):

        def restarted():
            with monitoring(ledger, store, **QUIET) as anew:
                return anew()

        defaults = book(ledger)
        report(ledger, defaults[:50], 1, loss=500)
        seen = look()
        money = seen.matured.money
        assert (money.lent, money.lost, money.assumed) == (30e6, 50 * 500 + 100 * 2000, 100)
        assert seen.certificate.confirmed
        assert "100 matured default(s) have no reported loss" in seen.certificate.reason

        report(ledger, defaults[50:], 1, loss=12_000)
        seen = look()
        assert (seen.certificate.state, states(seen)) == ("breached", ["holding", "breached"])
        assert (seen.matured.money.capped, seen.matured) == (100, restarted().matured)
        assert "lost more money" in seen.certificate.reason
        gauges = {
            (sample.name, sample.labels.get("limit")): sample.value
            for family in monitor_gauges(seen)
            for sample in family.samples
        }
        assert gauges["scarf_certificate_breached", "max_loss_rate"] == 1
        assert gauges["scarf_certificate_live_observed", "max_loss_rate"] == 1_025_000 / 30e6

        evidence = recorded(store, ledger, store.load("v1"), 90)
        assert evidence.losses[::20].tolist() == [500] * 50 + [10_000] * 100

        report(ledger, defaults[50:], 1, loss=1000)
        assert look().certificate.confirmed
        report(ledger, defaults[50:], 1, loss=10_000)
        assert look().certificate.state == "breached"
        erase(ledger.database, decision_ids=defaults[50:])
        seen = restarted()
        assert (seen.certificate.state, seen.matured.money.erased) == ("breached", 100)


def test_losses_that_are_not_known_neither_breach_nor_confirm(version, tmp_path):
    store = store_of(version, tmp_path)
    with open_ledger(tmp_path) as ledger:

        def look():
            with monitoring(ledger, store, **QUIET) as anew:
                return anew()

        defaults = book(ledger)
        assert (look().certificate.state, states(look())) == (
            "unverified",
            ["holding", "unverified"],
        )
        report(ledger, defaults, 1, loss=1000)
        assert look().certificate.confirmed
        erase(ledger.database, decision_ids=defaults[:90])
        guarantee = look().certificate
        assert guarantee.state == "unverified"
        assert "90 matured approval(s) are erased" in guarantee.reason


def test_money_lent_is_the_amount_that_a_person_approved(version, tmp_path):
    store = store_of(version, tmp_path / "models")
    with open_ledger(store.root) as ledger, monitoring(ledger, store, **QUIET) as look:
        first, *_ = book(ledger)
        before = look().matured.money
        lower = NewVerdict("approve", note="Less", amount=4000)
        record_verdict(ledger.database, first, lower, Reviewer("ana"))
        after = look().matured.money
        with monitoring(ledger, store, **QUIET) as fresh:
            assert fresh().matured.money == after
    assert before.lent - after.lent == pytest.approx(6000)
