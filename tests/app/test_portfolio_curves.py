"""The portfolio's vintage curves and roll rates, and what young loans do to its headline."""

import numpy as np
import pytest
import sqlalchemy as sa

from app.ledger import portfolio_queries
from app.ledger.tables import decisions, outcomes, servicing
from app.ledger.timestamps import DAY, to_text
from app.loans.status import STILL_OPEN
from app.monitoring.downturn import Downturn
from app.portfolio import plots
from app.portfolio.months import JANUARY_1970
from app.portfolio.roster import LoanColumns
from app.portfolio.totals import LoanTotals
from app.portfolio.young_defaults import compare_defaults, date_defaults
from model_store import ModelStore
from scarf_core.drift.early_warning import EarlyWarning
from tests.app.test_offline_pages import CUT_OFF
from tests.app.test_portfolio import DRAW, month, portfolio, table, text
from tests.browser import Tab
from tests.ledger_traffic import erase
from tests.ruled_book import as_json, loans, ruled_classifier
from tests.servers import database_url, on_both_databases, open_ledger
from tests.simulated_book import answer, decide_at, give_verdicts, months_ago, report, with_horizon
from training.serviced_book import Book, Economy

CLOSED, CHARGED_OFF = {"closed": True}, {"charged_off": True, "days_past_due": 120}
STAMP = {"recorded_at": months_ago(0), "recorded_by": "test"}


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch):
    monkeypatch.setattr(plots, "_chart", lambda *_: plots.ChartImages("", ""))


@pytest.fixture
def store(tmp_path):
    store = ModelStore(tmp_path)
    store.publish(with_horizon(ruled_classifier().version_), by="test")
    return store


@pytest.fixture
def lend(store):
    """Makes loans in a past month. An approval's risk is as near to 5% as any."""
    version, sent = store.load(), as_json(loans(200, 7))
    pairs = sorted(
        zip(answer(version, sent), sent, strict=True),
        key=lambda pair: abs(pair[0]["probability_of_default"] - 0.05),
    )

    def lend(ledger, ago, count, action="approve"):
        application = next(given for reply, given in pairs if reply["decision"] == action)
        made = decide_at(ledger, version, months_ago(ago), [application] * count)
        if action != "approve":
            give_verdicts(ledger, [(reply, "approve", months_ago(ago)) for reply in made])
        return made

    return lend


@pytest.fixture
def figures(scarf):
    return lambda *flags: scarf("portfolio", "--json", *flags)


def service(ledger, ago, states, early=0):
    """That month's file. Each reply has its days past due, its other fields, or None if absent."""
    usual = {"as_of": months_ago(ago - 1) // DAY - 1 - early, "days_past_due": 0, **STAMP}
    usual |= {"closed": False, "charged_off": False}
    rows = [
        usual
        | {"decision_sequence": reply["sequence"]}
        | (state if isinstance(state, dict) else {"days_past_due": state})
        for reply, state in states
        if state is not None
    ]
    with ledger.database.transaction() as connection:
        connection.execute(servicing.insert(), rows)


def default(ledger, replies, ago):
    seen = {"outcome": "1", "observed_at": months_ago(ago), "outdated": False, **STAMP}
    with ledger.database.transaction() as connection:
        rows = [seen | {"decision_sequence": reply["sequence"]} for reply in replies]
        connection.execute(outcomes.insert(), rows)


def calm_past(ledger, lend, action="approve"):
    """A matured vintage that did as predicted, with half of its defaults in its second month."""
    old = lend(ledger, 12, 400, action)
    default(ledger, old[19::40], 10)
    default(ledger, old[39::40], 7)
    report(ledger, [(reply, "0", None) for at, reply in enumerate(old, 1) if at % 20])
    return old


@on_both_databases
def test_curves_and_rolls_match_a_count_by_hand(database, lend, figures, tmp_path, monkeypatch):
    monkeypatch.setattr(portfolio_queries, "PAGE_LOANS", 3)
    stories = [
        (0, 0, 0, 0),
        (0, 0, 0, 0),
        (0, 30, 60, 95),
        (0, 45, 0, 30),  # which is not its first arrears
        (0, CLOSED, None, None),
        (0, 29, None, None),
        (0, 0, 30, CHARGED_OFF),
        (0, 0, None, 0),
    ]
    with database_url(database) as url, open_ledger(tmp_path, url) as ledger:
        if url:
            monkeypatch.setenv("SCARF_DATABASE_URL", url)
        made, (reviewed,) = lend(ledger, 4, 8), lend(ledger, 4, 1, "refer")
        lend(ledger, 0, 2)  # too new for any file
        service(ledger, 1, [(made[2], 5)])  # which a later row on that day replaces
        for age in (3, 0, 2, 1):
            service(ledger, 4 - age, zip(made, [story[age] for story in stories], strict=True))
        service(ledger, 1, [(made[2], 80)], early=15)
        for ago, days in ((4, 0), (3, 30)):
            service(ledger, ago, [(reviewed, days)])
        erase(ledger.database, decision_ids=[made[0]["decision_id"]])
        found, page = figures(), portfolio(tmp_path)

    vintage, newest = found["automatic"]["vintages"]
    # After month 1 five loans are left, and one of the three that are reported falls behind.
    assert vintage["arrears_curve"]["shares"] == pytest.approx([0, 2 / 8, *[2 / 8 + 5 / 24] * 2])
    standing = {"current": 3, "30": 1, "60": 0, "90": 1, "charged_off": 1, "closed": 1}
    assert (vintage["standing"], newest["standing"]) == (standing | {"unknown": 1}, None)
    rolls = found["automatic"]["rolls"]
    assert [roll["current"]["roll_rate"] for roll in rolls] == [2 / 8, 1 / 3, 1 / 3]
    assert [roll["current"]["to"]["unknown"] for roll in rolls] == [0, 2, 0]
    assert [roll["30"]["roll_rate"] for roll in rolls] == [None, 1 / 2, 1]
    (by_people,) = found["reviewed"]["vintages"]
    assert (by_people["arrears_curve"]["shares"], by_people["standing"]["unknown"]) == ([0, 1], 1)
    assert table(page, "rolls")["Current"] == ["14", "64.3%", "28.6%", *["0%"] * 3, "7.1%", "2"]
    assert table(page, "curves-automatic")[month(4)][:4] == ["8", "40.0%", "1", "45.8%"]
    assert "lack 1 of the 6 automatic approvals" in text(page)


def test_a_missing_file_makes_a_floor_and_a_late_start_no_curve(ledger, lend, figures, tmp_path):
    old, made = lend(ledger, 9, 2), lend(ledger, 7, 4)
    service(ledger, 6, zip(old + made, [0, 60, 0, 0, 0, 30], strict=True))
    page = text(portfolio(tmp_path))
    assert "no curve of arrears yet" in page
    assert "no roll rates yet" in page

    lend(ledger, 1, 1)
    service(ledger, 4, zip(old + made, [0, 0, 0, 0, 60, 0], strict=True))
    unseen, gapped, _ = (one["arrears_curve"] for one in figures()["automatic"]["vintages"])
    assert (unseen, gapped["shares"], gapped["floor_from"]) == (None, [None, 0.25, None, 0.25], 3)
    page = portfolio(tmp_path)
    assert table(page, "curves-automatic")[month(7)][3] == "at least 25.0%"
    assert "so later arrears are unknown" in page


def test_a_young_vintage_is_held_against_older_ones_at_its_risk(ledger, lend, figures):
    old, young = lend(ledger, 12, 10), lend(ledger, 2, 10)
    with ledger.database.transaction() as connection:
        risk = sa.func.json_set(decisions.c.reply, "$.probability_of_default", 0.2)
        connection.execute(decisions.update().where(decisions.c.sequence > 10).values(reply=risk))
    for ago, made, late in ((11, old, 1), (10, old, 4), (1, young, 6)):
        service(ledger, ago, [(reply, 30 * (at < late)) for at, reply in enumerate(made)])
    curve = figures()["automatic"]["vintages"][1]["arrears_curve"]
    assert curve["shares"][1] == 0.6
    assert curve["expected"] == pytest.approx(0.1 * 0.2 / old[0]["probability_of_default"])


@pytest.mark.parametrize(("action", "kind"), [("approve", "automatic"), ("refer", "reviewed")])
def test_early_defaults_end_the_reassurance(ledger, lend, figures, action, kind, tmp_path):
    old = calm_past(ledger, lend)
    if action == "refer":
        old = calm_past(ledger, lend, action)
    default(ledger, old[100:102], 1)  # past the horizon, so no part of the curve
    young = lend(ledger, 3, 400, action)
    default(ledger, young[::40], 1)
    assert figures()["headline"]["tone"] == "good"

    default(ledger, young[-30:], 1)
    found = figures()
    assert found["headline"]["tone"] == "bad"
    assert "defaulting far above their curve" in found["headline"]["title"]
    assert found[kind]["excess_defaults"]["defaults"] == 40
    curve = found[kind]["vintages"][1]["default_curve"]
    assert (curve["shares"], curve["expected"]) == ([0, 0, 0.1], pytest.approx(10 / 400))
    assert "There is no servicing data" in portfolio(tmp_path)


def test_a_history_that_was_loaded_late_or_never_is_no_curve(ledger, lend, figures):
    lend(ledger, 14, 4000)
    old, young = lend(ledger, 12, 400), lend(ledger, 5, 400)
    report(ledger, [(reply, "0", None) for reply in old[40:]])
    report(ledger, [(reply, "1", None) for reply in old[:40] + young[:35]])
    found = figures()["automatic"]
    assert found["excess_defaults"] is None
    assert found["vintages"][2]["default_curve"]["expected"] == pytest.approx(0.1)


def test_vintages_from_before_the_reports_began_are_no_curve(ledger, lend, figures):
    old, young = lend(ledger, 9, 400), lend(ledger, 4, 400)
    default(ledger, old[::20], 3)
    default(ledger, young[::20], 1)
    assert figures()["automatic"]["excess_defaults"] is None


def excess_after(economy, seed, batch=None):
    """In 24 months of 500 loans. Defaults have dates, or else come every `batch` months."""
    book, rng, reports = Book(economy, seed, 600), np.random.default_rng(seed), {}
    for at in range(1, 25):
        book.lend(rng.beta(2, 48, 500))
        end = book.service()["day"] * DAY
        if at % (batch or 1) == 0:
            times = None if batch else end, end + 3 * DAY
            reports = dict.fromkeys(np.flatnonzero(book.defaulted).tolist(), times) | reports
    vintage, totals = book.born + JANUARY_1970, {}
    for place, at in enumerate(np.unique(vintage).tolist()):
        risk, bad = (int(column[vintage == at].sum()) for column in (book.risk, book.defaulted))
        totals[at] = LoanTotals(500, 500 * (place >= 12), 500, bad, risk, risk)
    columns = LoanColumns(np.arange(len(vintage)), vintage, vintage, book.risk)
    dated = date_defaults(columns, [(key, *when) for key, when in reports.items()], end + 4 * DAY)
    return compare_defaults(dated, totals, {at for at in totals if totals[at].young}, 12)[1]


@pytest.mark.parametrize("batch", [None, 1, 12])
def test_seasons_and_batches_are_no_downturn(batch):
    assert not any(excess_after(Economy(), seed, batch) for seed in range(8))


@pytest.mark.parametrize("batch", [None, 1])
def test_a_downturn_shows_in_defaults_within_half_a_year(batch):
    assert all(excess_after(Economy(turn=618, odds=2.5), seed, batch) for seed in range(4))


def test_loans_made_under_the_brake_confirm_no_looser_policy(ledger, lend, figures, tmp_path):
    old = calm_past(ledger, lend)
    referred = lend(ledger, 12, 3, "refer")
    braked = sa.func.json_set(decisions.c.reply, "$.brake", 1.5)
    caused = sa.func.json_set(braked, "$.referral_causes", sa.func.json_array("brake"))
    with ledger.database.transaction() as connection:
        for replies, reply in ((old[-50:], braked), (referred[:2], caused)):
            chosen = decisions.c.sequence.in_([one["sequence"] for one in replies])
            connection.execute(decisions.update().where(chosen).values(reply=reply))
    page, found = portfolio(tmp_path), figures()
    assert table(page, "brake") == {month(12): ["1.5", "52 12.9%", "2", "50"]}
    assert table(page, "volumes")["All"][:4] == ["403", "400 99.3%", "1 0.2%", "2 0.5%"]
    assert table(page, "vintages")[month(12)][-1] == "brake"
    assert "50 loan(s) were approved automatically under the brake" in page
    assert "confirm no looser policy" in page.split('id="today"')[1].split("</header>")[0]
    assert found["headline"]["title"].endswith("but some loans were made under the brake")
    assert found["months"][0]["under_brake"] == [{"stress": 1.5, "decisions": 52}]


def test_a_breached_limit_ends_the_reassurance(ledger, lend, figures):
    made = lend(ledger, 12, 400)
    report(ledger, [(reply, str(int(at < 20)), None) for at, reply in enumerate(made)])
    found = figures()["headline"]
    assert found["title"] == "Defaults were in line with prediction, but a limit of v1 is breached"
    assert found["tone"] == "unclear"


def test_the_monitors_warning_leads_the_page_beside_drift_and_the_brake(
    ledger, lend, figures, store, tmp_path, monkeypatch
):
    calm_past(ledger, lend)
    made = lend(ledger, 2, 200)
    for ago, late in ((2, 0), (1, 30)):
        service(ledger, ago, [(reply, late * (at < 50)) for at, reply in enumerate(made)])
    store.set_brake(2.0, "test", "A downturn.")
    assert figures()["headline"]["title"].endswith("in line with prediction, but the brake is on")

    warning = EarlyWarning("warning", "Arrears have doubled.", 2.0, 1.8, 0.09, since="2001-01")
    monkeypatch.setattr(Downturn, "early_warning", lambda *_: warning)
    found = figures()
    assert (found["headline"]["tone"], found["today"]["brake"]) == ("bad", 2.0)
    assert found["headline"]["text"].startswith("Arrears have doubled. Of the loans approved")
    assert figures("--until", to_text(months_ago(6)))["headline"]["tone"] == "unclear"

    monkeypatch.setattr(plots, "_chart", DRAW)
    portfolio(tmp_path)
    with Tab(tmp_path) as tab:
        tab.open((tmp_path / "page.html").as_uri())
        tab.resize(360, 740)
        tab.run('document.querySelectorAll("details").forEach(shown => shown.open = true)')
        assert not tab.run(CUT_OFF)
        cards = " ".join(tab.text("#today").split())
    # The applications are all alike, which is drift.
    for shown in ("v1 Holding, not", "applicants Alarm", "bad rate of 9.0%", "Brake On"):
        assert shown in cards


def test_an_outcome_that_servicing_took_back_is_no_strange_label(ledger, lend, tmp_path):
    report(ledger, [(lend(ledger, 2, 1)[0], STILL_OPEN, None)])
    assert "no stored version explains" not in portfolio(tmp_path)


def test_the_command_needs_somewhere_to_write(scarf):
    assert "--out FILE.html, or give --json" in scarf("portfolio", status=1)
