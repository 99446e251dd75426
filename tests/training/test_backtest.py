import json
from dataclasses import replace
from datetime import date
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from app.cli.main import build_cli
from benchmarks import books
from scarf_core.decision import decide
from scarf_core.errors import ScarfError
from scarf_core.schema import BAD, GOOD
from training import pipeline
from training.backtest.periods import Calendar
from training.backtest.replay import PeriodReplay
from training.backtest.summary import summarise
from training.backtest.walk import STRESSES, loans_to_replay, walk_forward
from training.config import load_config
from training.data import table_from_frame

UNTUNED = Path(__file__).with_name("untuned.toml")
LIMIT = 0.05


@cache
def book(growth=1, rows=3000):
    return books.independent(np.random.default_rng(0), growth, rows).loans


def prepared(loans, **flags):
    config = load_config(UNTUNED, {"target": "bad", "max_bad_rate": LIMIT} | flags)
    settings = config.settings()
    return loans_to_replay(table_from_frame(loans, config.rules()), settings), settings


def day(when):
    return (when - date(1970, 1, 1)).days


@pytest.fixture
def fits(monkeypatch):
    """What the real trainer was given, each time."""
    given, fit = [], pipeline.fit

    def recording(table, *rest):
        given.append(table)
        return fit(table, *rest)

    monkeypatch.setattr(pipeline, "fit", recording)
    return given


def test_a_backtest_decides_under_the_rules():
    loans = book().assign(channel=np.resize(["broker", "branch"], len(book())))
    rule = {"code": "BROKER", "when": "channel == 'broker'", "action": "decline", "text": "No"}
    table, settings = prepared(loans, drop=["channel"], rules=[rule], max_bad_rate=0.5)
    replay = PeriodReplay(table, Calendar(1, "quarter").periods(table, 0)[-1], settings, 1.0)
    assert 0.25 < replay.under(1.0).approved_share < 0.55


def test_a_stress_fails_the_lenders_cutoffs_and_does_not_move_them():
    table, settings = prepared(book(), approve_up_to=0.05, max_bad_rate=0.2)
    replay = PeriodReplay(table, Calendar(1, "quarter").periods(table, 0)[-1], settings, 1.0)
    assert replay.under(1.0).approvals == replay.under(1.5).approvals > 0
    assert (replay.under(50.0).certificate.status, replay.under(50.0).approvals) == (
        "infeasible",
        0,
    )


@pytest.mark.parametrize("horizon", [None, 0, 200])
def test_no_model_sees_a_loan_that_had_not_matured_by_its_period(fits, horizon):
    table, settings = prepared(book(), horizon_days=horizon, max_bad_rate=0.15)
    found, days = walk_forward(table, settings, Calendar(2, "quarter")), max(horizon or 0, 1)
    for period, known in zip(found.periods, fits, strict=True):
        old = book()["issued"] <= pd.Timestamp(period.start) - pd.Timedelta(days=days)
        assert known.dates.max() <= day(period.start) - days
        assert period.trained_on == len(known.labels) == old.sum()
        assert day(period.end) <= day(date(2025, 12, 31)) - (horizon or 0)
    assert ("No horizon was given" in summarise(found)) == (horizon is None)


def test_a_trending_book_needs_a_stress_and_training_with_it_holds():
    table, settings = prepared(book(3, 30_000), horizon_days=180)
    found = walk_forward(table, settings, Calendar(2, "quarter"))
    assert found.suggested_stress > 1
    assert {"over", "broken"} & {period.asked.verdict for period in found.periods}
    assert f"--stress {found.suggested_stress:g}" in summarise(found)

    def bad_rate(period, stress):
        """By `train` alone, on the table as it could have been drawn at the period's start."""
        limits = replace(settings.limits, stress=stress)
        model = pipeline.train(table, replace(settings, as_of=period.start, limits=limits)).model
        loans = table.take((table.dates >= day(period.start)) & (table.dates <= day(period.end)))
        return np.mean(loans.labels[decide(model, loans.rows).result.actions == GOOD] == BAD)

    for period in found.periods:
        seen = period.suggested.rates["max_bad_rate"].estimate
        assert bad_rate(period, found.suggested_stress) == seen <= LIMIT
    worst = max(found.periods, key=lambda period: period.needed.certificate.stress)
    assert bad_rate(worst, STRESSES[STRESSES.index(worst.needed.certificate.stress) - 1]) > LIMIT


def test_a_sampled_table_is_judged_as_the_book_that_it_stands_for():
    whole = book(rows=12_000)
    kept = (whole["bad"] == 1) | (np.arange(len(whole)) % 3 == 0)
    table, settings = prepared(
        whole[kept], max_bad_rate=0.08, population_bad_rate=whole["bad"].mean()
    )
    (period,) = Calendar(1, "year").periods(table, 0)
    replay = PeriodReplay(table, period, settings, sampling=1 / 3)
    outcome, (model, _) = replay.under(1), replay.fitted.certified(replay.settings)
    year, _ = prepared(whole)
    year = year.take(year.dates >= day(period.start))
    approved = decide(model, year.rows).result.actions == GOOD
    assert outcome.approved_share == pytest.approx(approved.mean(), abs=0.03)
    truth = year.labels[approved].mean()
    assert outcome.rates["max_bad_rate"].estimate == pytest.approx(truth, rel=0.1)


def test_each_borrower_is_judged_once_and_never_by_a_model_fitted_on_them():
    loans = book().assign(customer=[f"C{row // 3}" for row in range(len(book()))])
    table, settings = prepared(loans, group="customer")
    (period,) = Calendar(1, "year").periods(table, 0)
    replay = PeriodReplay(table, period, settings, sampling=1)
    unseen = set(table.groups[period.loans]) - set(replay.fitted.data.groups)
    assert sorted(replay.loans.groups) == sorted(unseen)


@pytest.mark.parametrize(
    ("rows", "horizon", "names"),
    [
        (40_000, 0, ["2025-11", "2025-12"]),
        (15_000, 0, ["2025-Q3", "2025-Q4"]),
        (15_000, 80, ["2025-Q2", "2025-Q3"]),  # the last quarter has twelve matured days
        (9000, 0, ["2025-H1", "2025-H2"]),
        (1000, 365, ["2024-Q3", "2024-Q4"]),  # longer ones would leave little to learn from
    ],
)
def test_periods_are_as_short_as_their_loans_allow(rows, horizon, names):
    table, _ = prepared(book(rows=rows), horizon_days=horizon)
    assert [period.name for period in Calendar(2).periods(table, horizon)] == names


def run(tmp_path, *flags, loans=None):
    (book() if loans is None else loans).to_csv(tmp_path / "loans.csv", index=False)
    command = ["backtest", tmp_path / "loans.csv", "--target", "bad", "--config", UNTUNED]
    command += ["--out", tmp_path / "out", *flags]
    return CliRunner().invoke(build_cli(), list(map(str, command)), catch_exceptions=False)


def test_the_command_writes_its_files_and_skips_a_period_without_history(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    money = ("--max-loss-rate", 0.1, "--amount", "amount", "--loss-given-default", 0.5)
    found = json.loads(run(tmp_path, *money, "--period-length", "year", "--json").stdout)
    first, _, last = found["periods"]
    assert "0 loan(s) had matured" in first["skipped"]
    loss, bad = (last["asked"]["rates"][name] for name in ("loss_rate", "bad_rate"))
    assert loss["low"] < loss["estimate"] < min(loss["high"], bad["estimate"])
    assert (loss["limit"], bad["limit"]) == (0.1, None)
    table = pd.read_csv("out/backtest.csv")
    assert table["status"].iloc[[0, -1]].tolist() == ["skipped", "certified"]
    assert table["loss_rate"].iloc[-1] == pytest.approx(loss["estimate"], abs=1e-6)
    assert "evidence, not a guarantee" in Path("out/backtest.txt").read_text("utf-8")
    assert Path("out/backtest.png").read_bytes().startswith(b"\x89PNG")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["loans.csv", "out"]


def test_a_limit_that_was_never_certified_suggests_no_stress():
    found = walk_forward(*prepared(book(), max_bad_rate=0.001), Calendar(1))
    assert (found.suggested_stress, found.periods[0].asked.verdict) == (None, "no_approvals")
    assert "held" not in summarise(found)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--periods", 0), "from 1 to 24"),
        (("--periods", 25), "from 1 to 24"),
        (("--period-length", "week"), "month, quarter"),
        (("--horizon-days", 600), "history is too short"),
        (("--out", UNTUNED / "out"), "writable folder"),
    ],
)
def test_bad_settings_are_refused_before_any_training(tmp_path, fits, flags, message):
    with pytest.raises(ScarfError, match=message):
        run(tmp_path, "--max-bad-rate", LIMIT, *flags)
    assert not fits


def test_a_backtest_needs_a_limit_and_dates(tmp_path):
    with pytest.raises(ScarfError, match="--max-bad-rate or --max-loss-rate"):
        run(tmp_path, "--max-error", 0.1)
    with pytest.raises(ScarfError, match="--date"):
        run(tmp_path, "--max-bad-rate", LIMIT, loans=book().drop(columns="issued"))
