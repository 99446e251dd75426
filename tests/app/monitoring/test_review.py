"""What review is worth, as the monitor, the metrics and the terminal give it."""

import threading
from contextlib import closing

import pytest
import sqlalchemy as sa
from prometheus_client.parser import text_string_to_metric_families
from typer.testing import CliRunner

from app.cli.main import build_cli
from app.ledger import review_queries, timestamps
from app.monitoring import review
from app.monitoring.monitor import Monitor
from app.settings import Settings
from tests.ledger_traffic import erase, monitoring, purge
from tests.reviewed_book import decide, rule, settle, write_reviews
from tests.servers import database_url, on_both_databases, open_ledger, wait_until


@pytest.fixture
def look(ledger, store):
    with monitoring(ledger, store, outcome_horizon_days=90) as look:
        yield lambda: look().review


def counts(loans):
    return loans.repaid, loans.defaulted, loans.unknown, loans.not_booked, loans.erased


@on_both_databases
def test_every_figure_of_a_small_book_and_a_fresh_process_agrees(store, database):
    with (
        database_url(database) as url,
        open_ledger(store.root, url) as ledger,
        monitoring(ledger, store, outcome_horizon_days=90) as look,
    ):

        def agreed():
            with monitoring(ledger, store, outcome_horizon_days=90) as afresh:
                assert afresh().review == look().review
            return look().review

        empty = agreed()
        assert (empty.queue.open, empty.queue.oldest_at, empty.verdicts) == (0, None, None)
        assert empty.matured.referrals.bad_rate is empty.matured.catches is None

        old = decide(ledger, [0.1, 0.2, 0.3, 0.9, 0.5, 0.4, 0.5], 200)
        rule(ledger, old, ["approve"] * 4 + ["decline", "decline", "approve"], 2)
        rule(ledger, old[5:], ["approve", "decline"], 199 * 24)
        settle(ledger, old, ["1", "0", "1", "not_booked", None, "0", None])
        settle(ledger, old[:1], "0")
        young = decide(ledger, [0.2] * 3, 10)
        rule(ledger, young[:1], "approve", 30)
        settle(ledger, young[:1], "1")
        approvals = decide(ledger, [0.01] * 10, 150, "approve")
        declines = decide(ledger, [0.6] * 4, 150, "decline")
        rule(ledger, approvals[:3], ["decline", "decline", "approve"])
        rule(ledger, approvals[1:2] + declines[:1], "approve", 2)
        settle(ledger, [approvals[2], declines[0]], "1")

        found = agreed()
        assert (found.queue.open, found.queue.capped) == (2, False)
        assert found.queue.oldest_at == timestamps.to_text(young[0].decided_at)
        verdicts, overrides, loans = found.verdicts, found.overrides, found.matured.referrals
        assert (verdicts.referrals, verdicts.approved.events, verdicts.approved.rows) == (8, 6, 8)
        assert (verdicts.median_wait_hours, round(verdicts.p90_wait_hours, 1)) == (2, 10.4)
        assert (overrides.approvals_declined.events, overrides.approvals_declined.rows) == (1, 10)
        assert (overrides.declines_approved.events, overrides.declines_approved.rows) == (1, 4)
        assert counts(loans) == (3, 1, 0, 1, 0)
        assert (loans.bad_rate.estimate, loans.predicted) == pytest.approx((0.25, 0.25))
        assert counts(found.matured.declines) == (0, 1, 0, 0, 0)

        rule(ledger, old[2:3], "decline", 199 * 24)
        assert agreed().matured.referrals == loans, "a correction hid a default"
        erase(ledger.database, decision_ids=[old[2].decision_id])
        loans = agreed().matured.referrals
        assert (counts(loans), loans.erased_defaults) == ((3, 0, 0, 1, 1), 1)
        purge(ledger.database, timestamps.now() - 160 * timestamps.DAY)
        assert counts(agreed().matured.referrals) == (0, 0, 0, 0, 0)


def test_defaults_that_are_reported_first_raise_no_alarm_and_give_no_estimate(ledger, look):
    cases = decide(ledger, [0.2] * 500, 100)
    rule(ledger, cases, "approve")
    settle(ledger, cases[:100], "1")
    found = look().matured
    assert (found.referrals.unknown, found.referrals.above_prediction) == (400, False)
    assert found.referrals.bad_rate.estimate is found.catches is None
    assert found.referrals.bad_rate.low < 0.2 < found.referrals.bad_rate.high == 1
    settle(ledger, cases[100:150], "1")
    assert look().matured.referrals.above_prediction
    settle(ledger, cases[150:], "0")
    assert look().matured.referrals.bad_rate.estimate == 0.3
    assert look().matured.catches is None, "the probabilities are refuted"


def test_a_known_skill_is_found_and_doubtful_probabilities_do_not_count(ledger, look):
    caught = write_reviews(ledger, 2000, 100, catches=0.6, turns_away=0.15)
    found = look().matured
    assert found.catches.share.low < caught < found.catches.share.high
    assert found.catches.declined < found.catches.share.low
    assert found.referrals.bad_rate.high < found.referrals.predicted
    rule(ledger, decide(ledger, [0.9] * 300, 100, cause="out_of_range"), "decline")
    assert look().matured == found


def test_the_queue_lapses_and_every_question_is_bounded(ledger, store, monkeypatch):
    for name in ("MOST_OPEN", "RECENT_VERDICTS", "RECENT_DECISIONS", "MATURED_VERDICTS"):
        monkeypatch.setattr(review, name, 20)
    steps = []

    def step():
        steps[-1] += 1

    sa.event.listen(
        ledger.database._engine, "checkout", lambda c, *_: c.set_progress_handler(step, 1)
    )
    for size in (30, 600):
        steps.append(0)
        write_reviews(ledger, size, 100, 0.5, 0.5)
        decide(ledger, [0.2] * size, 50)
        write_reviews(ledger, size, 10, 0.5, 0.5)
        steps[-1] = 0
        settings = Settings(outcome_horizon_days=90)
        with closing(review.ReviewMonitor(ledger.database, store, settings)) as monitor:
            monitor.refresh(store.load()).result()
        found = monitor.latest
        assert (found.queue.open, found.queue.capped) == (20, True)
        assert found.verdicts.referrals == found.matured.catches.referrals == 20
    assert 0 < steps[1] < 1.1 * steps[0]
    (recent,) = decide(ledger, [0.2], 3)
    with monitoring(ledger, store, referral_lapse_days=5) as look:
        found = look().review
    assert (found.queue.open, found.matured) == (1, None)
    assert found.queue.oldest_at == timestamps.to_text(recent.decided_at)


def test_a_slow_or_failed_measurement_leaves_the_rest_of_the_monitor(
    ledger, store, monkeypatch, caplog
):
    released, version = threading.Event(), store.load()
    with closing(Monitor(ledger.database, store, Settings())) as monitor:
        before = monitor.snapshot(version).review
        monkeypatch.setattr(review_queries, "reviewed_referrals", lambda *_: released.wait(30) / 0)
        assert monitor.snapshot(version, patience=0.05).review == before is not None
        released.set()
        assert monitor.snapshot(version).review is monitor.snapshot(version).review is None
    assert caplog.text.count("while measuring review") == 1


def test_the_route_the_metrics_and_the_terminal_tell_of_reviewers_who_do_harm(
    ledger, store, serve, monkeypatch
):
    http = serve(store.root, outcome_horizon_days=90)

    def gauges():
        text = http.get("/metrics").text
        assert "Secret" not in text
        families = text_string_to_metric_families(text)
        return {
            (own.name.removeprefix("scarf_review_"), *own.labels.values()): own.value
            for family in families
            for own in family.samples
            if "review_" in own.name
        }

    decide(ledger, [0.2] * 3, 5)
    wait_until(gauges)
    assert gauges()["queue_age_seconds",] == pytest.approx(5 * 86400, abs=600)
    assert ("idle_seconds",) not in gauges()
    write_reviews(ledger, 600, 100, catches=0.1, turns_away=0.7)
    wait_until(lambda: gauges()["above_prediction", "refer"])
    loans = http.get("/monitor").json()["review"]["matured"]["referrals"]
    assert gauges()["bad_rate", "refer", "estimate"] == loans["bad_rate"]["estimate"] > 0.4
    assert gauges()["wait_seconds", "p50"] == 3600
    monkeypatch.setenv("SCARF_OUTCOME_HORIZON_DAYS", "90")
    done = CliRunner().invoke(build_cli(), ["monitor", "--store", str(store.root)])
    shown = " ".join(done.output.split())
    assert "3 open referral(s), and the oldest has waited 5.0 days" in shown
    assert f"against {loans['predicted']:.1%} predicted. That is more than chance" in shown
    assert "cannot show how many good applicants" in shown
