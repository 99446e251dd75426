from dataclasses import replace

import numpy as np
import pytest

from app.ledger import monitor_queries, timestamps
from app.loans.reports import Report, record_outcomes
from app.monitoring.approvals import Matured
from app.monitoring.guarantee import judge_guarantee
from model_store import ModelStore
from model_store.findings import Finding, TrackRecord
from scarf_core.certification.certificate import Certificate, Doubt, LimitResult
from scarf_core.drift.breach import BreachTest
from tests.ledger_traffic import DAY, monitoring, purge, record
from tests.models import simulated_applications
from tests.servers import database_url, on_both_databases, open_ledger
from training.data import ColumnRules, table_from_frame
from training.pipeline import train
from training.settings import Settings
from training.simulation import simulate_loans

GOOD = Matured(repaid=970, defaulted=30)
BREACH = Matured(repaid=800, defaulted=200, breached_at=60)


def certificate(status="certified", **limits):
    return Certificate(status, 0.95, {name: LimitResult(0.05, s) for name, s in limits.items()})


CERTIFIED = certificate(max_bad_rate="certified", max_error="certified")


@pytest.mark.parametrize(
    ("given", "alarms", "matured", "state"),
    [
        (CERTIFIED, [], None, "unverified"),
        (CERTIFIED, [], Matured(repaid=19), "unverified"),
        (CERTIFIED, [], GOOD, "holding"),
        (CERTIFIED, [], replace(GOOD, unknown=10), "holding"),
        (CERTIFIED, [], Matured(repaid=1000, unknown=55), "unverified"),
        (CERTIFIED, [], Matured(repaid=950, defaulted=50, unknown=40), "unverified"),
        (CERTIFIED, ["psi"], GOOD, "stale"),
        (CERTIFIED, ["psi"], BREACH, "breached"),
        (certificate(max_error="certified"), [], GOOD, "unobservable"),
        (certificate(max_error="certified"), ["psi"], GOOD, "stale"),
        (certificate("no_limits"), ["psi"], GOOD, "no_limits"),
        (certificate("infeasible", max_bad_rate="infeasible"), ["psi"], GOOD, "infeasible"),
        (certificate("untested", max_bad_rate="untested"), [], GOOD, "untested"),
        (certificate("untested", max_bad_rate="untested"), [], BREACH, "breached"),
    ],
)
def test_the_state_follows_from_the_certificate_drift_and_outcomes(given, alarms, matured, state):
    finding = Finding("breached", "", "", 0) if matured is BREACH else None
    guarantee = judge_guarantee(TrackRecord(given, finding), alarms, matured, has_horizon=True)
    assert guarantee.state == state
    for name, own in guarantee.limits.items():
        assert own.state == (state if name == "max_bad_rate" else "unobservable")


def test_green_needs_outcomes_that_prove_the_limit_and_no_open_doubt():
    def judged(matured, *doubts):
        return judge_guarantee(TrackRecord(replace(CERTIFIED, doubts=doubts)), [], matured, True)

    few, many = Matured(repaid=97, defaulted=3), Matured(repaid=9700, defaulted=300)
    assert (judged(few).state, judged(few).confirmed) == ("holding", False)
    assert judged(many).is_green
    assert 0.03 < judged(many).upper_bound < 0.04
    assert not judged(replace(many, unknown=200)).confirmed
    assert not judged(many, Doubt("leak", "")).is_green
    assert judged(many, Doubt("leak", "", accepted=True)).is_green


def test_a_stale_certificate_says_what_would_clear_it():
    shifted, renamed = (
        judge_guarantee(TrackRecord(CERTIFIED), [alarm], GOOD, True).remedy
        for alarm in ("psi", "unseen_category")
    )
    assert "train again" in shifted
    assert "all_applicants" in shifted
    assert "train again" in renamed
    assert "all_applicants" not in renamed


def test_hiding_outcomes_in_any_pattern_never_brings_a_breach_forward():
    rng = np.random.default_rng(5)
    for _ in range(200):
        booked = rng.random(3000) < 0.7
        defaulted, known = booked & (rng.random(3000) < 0.09), rng.random(3000) < 0.9
        whole, early = BreachTest(0.05), BreachTest(0.05)
        whole.observe(defaulted, booked)
        early.observe(defaulted & known, booked | ~known)
        assert (whole.breached_at or np.inf) <= (early.breached_at or np.inf)


@pytest.fixture
def certified(tmp_path, version):
    store = ModelStore(tmp_path)
    store.publish(replace(version, summary=replace(version.summary, certificate=CERTIFIED)), "test")
    return store


@on_both_databases
def test_outcomes_are_followed_through_reports_corrections_and_a_purge(
    database, certified, monkeypatch
):
    applications = simulated_applications(3500)
    with (
        database_url(database) as url,
        open_ledger(certified.root, url) as ledger,
        monitoring(ledger, certified, outcome_horizon_days=90) as look,
    ):

        def report(ids, outcome, correction=False):
            reports = [Report(one, outcome, correction=correction) for one in ids]
            record_outcomes(ledger.database, certified, reports, by="test")

        def state():
            with monitoring(ledger, certified, outcome_horizon_days=90) as after_a_restart:
                assert after_a_restart().matured == look().matured
            return look().certificate.state

        oldest = record(ledger, applications[:100], days_ago=400)
        ids = record(ledger, applications, days_ago=100)
        report(record(ledger, applications[:100], decision="refer", days_ago=100), 1)
        report(record(ledger, applications[:100], version="v9", days_ago=100), 1)
        report(record(ledger, applications[:100], days_ago=10), 0)
        assert (state(), look().matured) == ("unverified", Matured(unknown=3600))

        report(ids[::40], 1)  # every one of the first reports is a default
        assert state() == "unverified"
        report(oldest, "not_booked")
        report(set(ids) - set(ids[::40]), 0)
        assert (state(), look().matured) == ("holding", Matured(3412, 88, 100))

        pages, read = [], monitor_queries.approval_pages
        with monkeypatch.context() as patch:
            patch.setattr(
                monitor_queries,
                "approval_pages",
                lambda *a: (pages.append(page) or page for page in read(*a)),
            )
            report(ids[-200::4], 1)
            assert (look().certificate.state, len(pages)) == ("breached", 0)
        assert state() == "breached"
        report(ids[-200::4], 0, correction=True)
        assert state() == "holding"

        purge(ledger.database, timestamps.now() - 200 * DAY)
        assert (state(), look().matured.not_booked) == ("holding", 0)
        with monitoring(ledger, certified) as without_a_horizon:
            assert "SCARF_OUTCOME_HORIZON_DAYS" in without_a_horizon().certificate.reason


def report_to(ledger, store, ids, outcome):
    record_outcomes(ledger.database, store, [Report(i, outcome) for i in ids], by="test")


@pytest.mark.parametrize("horizon", [None, 365])
def test_early_defaults_breach_and_a_purge_does_not_undo_it(certified, applications, horizon):
    with open_ledger(certified.root) as ledger:
        with monitoring(ledger, certified, outcome_horizon_days=horizon) as look:
            ids = record(ledger, applications, days_ago=10)
            report_to(ledger, certified, ids[::40], 1)
            assert look().certificate.state == "unverified"
            report_to(ledger, certified, ids[::4], 1)
            assert look().certificate.state == "breached"
            purge(ledger.database, timestamps.now())
            assert look().certificate.state == "breached"
        with monitoring(ledger, certified) as after_a_restart:
            assert after_a_restart().certificate.state == "breached"


def test_an_approval_stamped_a_year_ahead_hides_none_after_it(certified):
    applications = simulated_applications(1500)
    with (
        open_ledger(certified.root) as ledger,
        monitoring(ledger, certified, outcome_horizon_days=90) as look,
    ):
        report_to(ledger, certified, record(ledger, applications[:999], days_ago=200), 0)
        record(ledger, applications[:1], days_ago=-365)
        later = record(ledger, applications, days_ago=100)
        assert look().matured == Matured(repaid=999, unknown=1500)
        report_to(ledger, certified, later, 1)
        assert (look().certificate.state, look().matured.defaulted) == ("breached", 1500)


def test_more_than_two_classes_have_a_cost_but_no_bad_rate(tmp_path, applications):
    store, table = (
        ModelStore(tmp_path),
        table_from_frame(simulate_loans(1500), ColumnRules("housing")),
    )
    store.publish(train(table, Settings(trees=10)), by="test")
    with open_ledger(tmp_path) as ledger, monitoring(ledger, store, outcome_horizon_days=0) as look:
        record(ledger, applications, decision="rent")
        snapshot = look()
    assert snapshot.predicted.cost > 0
    assert snapshot.predicted.bad_rate is snapshot.matured is None
