"""Some decisions are stamped far from when they were made."""

import json

import pytest
from typer.testing import CliRunner

from app.cli.main import build_cli
from app.loans.reports import Report, record_outcomes
from app.monitoring.approvals import Matured
from app.recalibration.evidence import recorded
from tests.ledger_traffic import firing, monitoring, record


@pytest.fixture
def approve(ledger, store, applications):
    def approve(count, days_ago, outcome=0):
        ids = record(ledger, applications[:count], days_ago=days_ago)
        reports = [Report(one, outcome) for one in ids]
        record_outcomes(ledger.database, store, reports, "test")

    return approve


def purge(store, *flags):
    command = ["ledger", "purge", "--older-than-days", "300", "--json", "--store", str(store.root)]
    done = CliRunner().invoke(build_cli(), [*command, *flags])
    return json.loads(done.stdout), " ".join(done.stderr.split())


@pytest.mark.parametrize("days_ago", [-365, 365])
def test_the_window_holds_the_latest_decisions(ledger, store, applications, days_ago):
    gappy = [one | {"credit_score": None} for one in applications]
    with monitoring(ledger, store, window=200) as look:
        record(ledger, applications)
        record(ledger, gappy, days_ago=days_ago)
        assert "missingness" in firing(look())
        record(ledger, applications)
        assert "missingness" not in firing(look())


def test_a_recalibration_names_the_approvals_that_are_stamped_ahead(ledger, store, approve):
    approve(100, days_ago=200)
    approve(50, days_ago=-200, outcome=1)
    approve(100, days_ago=100)
    approve(7, days_ago=10, outcome=1)
    approve(20, days_ago=-365, outcome=1)
    evidence = recorded(store, ledger, store.load(), horizon_days=90)
    assert evidence.labels.tolist() == [0] * 200
    assert evidence.left_out == {"stamped_ahead": 70}


def test_a_purge_keeps_stamps_that_the_order_contradicts(store, approve):
    approve(2, days_ago=-365)
    approve(3, days_ago=20_000)
    approve(30, days_ago=400)
    approve(1, days_ago=20_000)
    approve(10, days_ago=5)
    approve(4, days_ago=3650)
    counts, warnings = purge(store, "--yes")
    assert (counts["purged"], counts["kept"]["doubtfully_dated"]) == (33, 5)
    assert "2 decision(s) are stamped in the future" in warnings


def test_a_running_monitor_notices_a_purge_that_spares_the_first_decision(ledger, store, approve):
    approve(1, days_ago=-365)
    approve(30, days_ago=400)
    approve(10, days_ago=100, outcome=1)
    with monitoring(ledger, store, outcome_horizon_days=90) as look:
        assert look().matured == Matured(repaid=30, defaulted=10)
        assert purge(store, "--yes")[0]["purged"] == 30
        assert look().matured == Matured(defaulted=10)
