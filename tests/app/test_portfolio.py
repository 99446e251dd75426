import html
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from typer.testing import CliRunner

from app.cli.main import build_cli
from app.ledger import timestamps
from app.loans.versions import DecidingVersions
from app.portfolio import months, plots
from app.portfolio.groups import GroupCounts
from app.portfolio.totals import LoanTotals
from app.portfolio.vintages import find_bad_runs
from model_store import ModelStore
from scarf_core.errors import ScarfError
from scarf_core.metrics.fairness import compare_groups
from scarf_pages.wording import cause
from tests.browser import visit
from tests.ledger_traffic import erase, monitoring
from tests.models import SMALL, simulated_applications, small_version
from tests.ruled_book import as_json, loans, ruled_classifier
from tests.servers import database_url, on_both_databases, open_ledger
from tests.simulated_book import (
    answer,
    decide_at,
    give_verdicts,
    months_ago,
    report,
    with_horizon,
    write_two_years,
)
from training.data import ColumnRules, table_from_frame
from training.pipeline import train
from training.settings import Settings
from training.simulation import TARGET, simulate_loans

MARKUP = "<img src=absent.png onerror=console.error(1)>"
DUE = {"due": "amount + 100"}
DRAW = plots._chart


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch):
    """Plots take most of a page's time, so only the browser's test draws them."""
    monkeypatch.setattr(plots, "_chart", lambda *_: plots.ChartImages("", ""))


@pytest.fixture
def ruled(tmp_path):
    return ModelStore(tmp_path).publish(with_horizon(ruled_classifier().version_), by="test")


@pytest.fixture
def ledger(tmp_path):
    with open_ledger(tmp_path) as ledger:
        ledger.database.prepare()
        yield ledger


@pytest.fixture
def sample(ruled):
    """Applications, by what the model decides."""
    applications = as_json(loans(200, 7))
    replies = answer(ruled, applications)
    return {
        action: [a for a, r in zip(applications, replies, strict=True) if r["decision"] == action]
        for action in ("approve", "refer", "decline")
    }


def portfolio(store, *flags):
    out = store / "page.html"
    arguments = ["portfolio", "--store", str(store), "--out", str(out), *flags]
    done = CliRunner().invoke(build_cli(), arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return out.read_text(encoding="utf-8")


def text(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def table(page, section):
    """The cells of the section's first table, by each row's heading."""
    body = page.split(f'<section id="{section}">')[1].split("</table>")[0].split("<tbody>")[1]
    rows = [re.findall("<t[hd].*?</t[hd]>", row, re.S) for row in re.split("<tr", body)[1:]]
    return {text(row[0]): [text(cell) for cell in row[1:]] for row in rows}


def month(ago):
    return months.label(months.month_of(months_ago(ago) // timestamps.DAY))


def test_a_downturn_leads_the_page_and_young_vintages_are_marked(ruled, ledger, tmp_path):
    write_two_years(ledger, ruled, 300, {10: 0.2, 11: 0.2, 12: 0.2})
    page = portfolio(tmp_path)
    assert "Defaults ran well above prediction" in page
    assert f"approved automatically from {month(14)} to {month(12)}," in page
    assert "and the true figure may be higher" in page
    vintages = table(page, "vintages")
    assert list(vintages) == [month(ago) for ago in range(24, 0, -1)]
    assert {vintages[month(ago)][-1] for ago in range(1, 6)} == {"immature"}
    assert {vintages[month(ago)][-1] for ago in range(7, 25)} == {""}
    aged = sum(int(cells[0]) for cells in vintages.values() if not cells[-1])
    assert table(page, "bands")["All"][0] == f"{aged:,}"
    assert 'class="tag immature"' not in portfolio(tmp_path, "--horizon-days", "0")


@on_both_databases
def test_the_figures_match_a_count_by_hand(database, ruled, tmp_path, monkeypatch):
    applications = as_json(loans(1100, 3))  # more than one page of the ledger
    ids = [own["loan_id"] for own in applications]
    with database_url(database) as url, open_ledger(tmp_path, url) as ledger:
        if url:
            monkeypatch.setenv("SCARF_DATABASE_URL", url)
        replies = decide_at(ledger, ruled, months_ago(12), applications, ids)
        pairs = zip(replies, applications, strict=True)
        made = [reply | sent for reply, sent in pairs if reply["decision"] == "approve"]
        report(ledger, [(own, "1", 999.0) for own in made[:50]])  # which the next line corrects
        report(ledger, [(own, "0", None) for own in made[30:]])
        decide_at(ledger, ruled, months_ago(12) + 1, applications[:100], ids[:100])  # retries
        page = portfolio(tmp_path, "--amount", "amount")

    decided = replies + replies[:100]
    actions = Counter(own["decision"] for own in decided)
    assert table(page, "volumes")[month(12)][:4] == ["1,200"] + [
        f"{actions[own]} {actions[own] / 1200:.1%}" for own in ("approve", "refer", "decline")
    ]
    shown = {k: int(v[0].split()[0]) for k, v in table(page, "causes").items()}
    assert shown == Counter(cause(code).title for own in decided for code in own["referral_causes"])
    shown = {k.split()[-1]: int(v[0].split()[0]) for k, v in table(page, "rules").items()}
    assert shown == Counter(code for own in decided for code in own["rules"])
    risks = np.array([own["probability_of_default"] for own in made])
    vintage = table(page, "vintages")[month(12)]
    assert vintage[:4] == [str(len(made)), "0", "30", f"{risks.mean():.1%}"]
    assert vintage[4].startswith(f"{30 / len(made):.1%} (")
    assert int(table(page, "bands")["3% to 5%"][0]) == ((risks >= 0.03) & (risks < 0.05)).sum()
    lent, bad = (sum(own["amount"] for own in part) for part in (made, made[:30]))
    money = [f"{lent:,.0f}", f"{bad:,.0f}", "29,970", f"{29_970 / lent:.2%}"]
    assert table(page, "money")[month(12)][:4] == money
    ages = np.array([own["age"] for own in applications + applications[:100]])
    approved = np.array([own["decision"] == "approve" for own in decided])[ages < 25]
    young = table(page, "groups")["under 25"]
    assert (int(young[0]), young[1].split()[0]) == (len(approved), f"{approved.mean():.1%}")
    assert young[-1] == "below"


def test_missing_outcomes_give_a_floor_and_no_verdict(ruled, sample, ledger, tmp_path):
    made = decide_at(ledger, ruled, months_ago(12), sample["approve"][:100])
    page = portfolio(tmp_path)
    assert "No outcomes have been reported" in page
    assert table(page, "vintages")[month(12)][4] == "not reported"

    report(ledger, [(made[0], "1", 500.0), (made[1], "1", None), (made[2], "0", None)])
    page = portfolio(tmp_path, "--amount", "amount")
    assert "Too many outcomes are missing to judge" in page
    assert "No loss was reported for 1 of 2 defaults" in page
    cells = table(page, "vintages")[month(12)]
    assert (cells[:3], cells[4]) == (["100", "97", "2"], "at least 2.0%")
    assert cells[5].startswith("incomplete With an outcome: 66.7%")
    assert table(page, "money")["All"][3].startswith("at least")


def test_the_opening_says_that_a_version_has_no_horizon(ruled, sample, ledger, tmp_path):
    priced = ModelStore(tmp_path).publish(small_version(amount="amount"), by="test")
    decide_at(ledger, ruled, months_ago(12), sample["approve"][:10])
    assert "too young to judge" not in portfolio(tmp_path)
    decide_at(ledger, priced, months_ago(12), simulated_applications(20))
    opening = text(portfolio(tmp_path).split("</header>")[0])
    assert "may be too young to judge" in opening


@pytest.mark.parametrize("terms", [{"amount": "amount"}, {"amount": "due", "derived": DUE}])
def test_a_version_that_names_no_amount_borrows_anothers(ruled, sample, ledger, tmp_path, terms):
    frame = loans(1500, 0)
    model = clone(ruled_classifier()).set_params(max_bad_rate=None, **terms)
    model.fit(frame.drop(columns=TARGET), frame[TARGET])
    ModelStore(tmp_path).publish(model.version_, by="test")
    sent = sample["approve"][:12]
    report(ledger, [(one, "1", 900.0) for one in decide_at(ledger, ruled, months_ago(12), sent)])
    page, lent = portfolio(tmp_path), sum(one["amount"] for one in sent)
    lent += 100 * len(sent) * ("derived" in terms)
    assert table(page, "money")["All"][:3] == [f"{lent:,.0f}", f"{lent:,.0f}", "10,800"]
    assert f"v1 names no amount, so its loans' amounts are read from “{terms['amount']}”" in text(
        page
    )
    assert "no usable amount" not in page


def test_money_approved_is_a_floor_while_any_loan_lacks_an_amount(ruled, sample, ledger, tmp_path):
    decide_at(ledger, ruled, months_ago(12), sample["approve"][:3])
    (blank,) = decide_at(ledger, ruled, months_ago(12), [sample["approve"][0] | {"amount": None}])
    give_verdicts(ledger, [(blank, "approve", months_ago(12))])
    report(ledger, [(blank, "1", 5e6)])
    opening = text(portfolio(tmp_path, "--amount", "amount").split("</header>")[0])
    assert "Money approved at least" in opening
    assert "1 of 4 loans have no usable amount" in opening


def test_a_version_that_release_1_0_also_served_is_named_once(ruled, tmp_path, monkeypatch):
    marks = None, ruled.summary.checksum
    monkeypatch.setattr(type(ruled.summary), "ledger_marks", marks)
    versions = DecidingVersions(ModelStore(tmp_path), timestamps.now(), None)
    assert len({versions.of("v1", mark, "{}") for mark in marks}) == 1


def test_a_loan_counts_once_unless_its_booking_is_unclear(ruled, sample, ledger, tmp_path):
    first, second = sample["approve"][:2]
    stories = {
        1: [first, first],  # a retry
        2: [first, sample["decline"][0]],
        3: [first, second],
        4: [first, sample["refer"][0]],
        5: [first] * 51,
    }
    for ago, sent in stories.items():
        decide_at(ledger, ruled, months_ago(ago), sent, [f"A-{ago}"] * len(sent))
    _, referral = decide_at(ledger, ruled, months_ago(6), stories[4], ["A-6"] * 2)
    (dropped,) = decide_at(ledger, ruled, months_ago(7), [first])
    report(ledger, [(referral, "1", 700.0), (dropped, "not_booked", None)])
    page = portfolio(tmp_path)
    counts = [table(page, "vintages")[month(ago)][0] for ago in range(1, 8)]
    assert counts == ["1", "1", "2", "1", "51", "No loans", "No loans"]
    assert table(page, "overruled")["Referred"][-1] == "700"
    for note in ("2 approval(s) gave way", "1 approval(s) were never booked", "approval lost 700"):
        assert note in page


@on_both_databases
def test_verdicts_move_loans_to_where_they_belong(database, ruled, sample, tmp_path, monkeypatch):
    at, hour = months_ago(12), timestamps.HOUR
    with database_url(database) as url, open_ledger(tmp_path, url) as ledger:
        if url:
            monkeypatch.setenv("SCARF_DATABASE_URL", url)
        approved, referred, declined = (
            decide_at(ledger, ruled, at, sample[action][:size])
            for action, size in (("approve", 4), ("refer", 8), ("decline", 2))
        )
        (late,) = decide_at(ledger, ruled, months_ago(11), sample["refer"][:1])
        first = [*zip(referred, ["approve"] * 5 + ["decline"] * 2, strict=False)]
        first += [(approved[0], "decline"), (approved[1], "decline"), (approved[2], "approve")]
        first += [(declined[0], "approve"), (declined[1], "decline")]
        give_verdicts(ledger, [(*own, at + n * hour) for n, own in enumerate(first, 1)])
        now = timestamps.now()
        give_verdicts(ledger, [(own, "decline", now) for own in (referred[0], referred[2])])
        give_verdicts(ledger, [(late, "approve", now)])
        losses = (referred[0], 100.0), (referred[5], 7.0), (approved[1], 20.0), (declined[0], 3.0)
        report(ledger, [(own, "1", loss) for own, loss in losses])
        report(ledger, [(referred[1], "0", None), (referred[3], "not_booked", None)])
        erase(ledger.database, decision_ids=[referred[4]["decision_id"]])
        page = portfolio(tmp_path, "--amount", "amount")

    reviews = ["8", "7 (87.5%)", "42.9%", "4 h", "2 (50.0%)", "1 (50.0%)"]
    assert table(page, "review")[month(12)] == reviews
    assert table(page, "vintages")[month(12)][:3] == ["3", "2", "1"]
    loans = table(page, "people-refer")
    risk = np.mean([own["probability_of_default"] for own in referred[:2]])
    lent = sum(own["amount"] for own in sample["refer"][:2])
    assert loans[month(12)][:4] == ["3", "1", "1", f"{risk:.1%}"]
    assert loans[month(12)][5:] == [f"at least {lent:,.0f}", "100", "incomplete"]  # one is erased
    assert (loans[month(11)][-1], loans["Old enough"]) == ("immature", loans[month(12)])
    assert table(page, "people-decline")["All"][:3] == ["1", "0", "1"]
    assert {name: cells[-1] for name, cells in table(page, "overruled").items()} == {
        "Referred": "7"
    }
    for note in (
        "1 automatic approval(s) were declined by a person",
        "1 approval(s) were never booked",
        "1 of those were loans",
        "people's approvals come to 103",
        "Reported lost 123",
    ):
        assert note in text(page)
    assert "underwriter-1" not in page


def test_the_page_and_the_monitor_find_the_skill_of_reviewers(ruled, ledger, tmp_path):
    write_two_years(ledger, ruled, 200, {}, reviewed=True)
    page = text(portfolio(tmp_path))
    with monitoring(ledger, ledger.store, outcome_horizon_days=180) as look:
        found = look().review.matured.catches
    share = found.share
    assert share.low < 0.6 < share.high
    assert f"{share.estimate:.1%} of the bad loans ({share.low:.1%} to {share.high:.1%})" in page
    assert f"among {found.referrals:,} referrals" in page
    assert "assume that it catches 100%" in page


def test_wrong_clocks_leave_the_axis_short(ruled, sample, ledger, tmp_path):
    for at in (0, months_ago(-600), months_ago(200), months_ago(3), months_ago(1)):
        decide_at(ledger, ruled, at, sample["approve"][:1])
    page = portfolio(tmp_path)
    axis = [month(200), f"{month(199)} to {month(4)}", month(3), month(2), month(1), "All"]
    assert list(table(page, "volumes")) == axis
    assert "2 decision(s) are stamped before 2001 or in the future" in page
    since, until = (timestamps.to_text(months_ago(ago)) for ago in (3, 1))
    page = portfolio(tmp_path, "--since", since, "--until", until)
    assert list(table(page, "volumes")) == [month(3), "All"]


def test_halted_and_erased_decisions_and_a_lost_version_are_explained(
    ruled, sample, ledger, tmp_path
):
    made = decide_at(ledger, ruled, months_ago(12), sample["approve"][:30])
    decide_at(ledger, ruled, months_ago(11), sample["approve"][:10], halted=True)
    gone = replace(ruled, summary=replace(ruled.summary, name="v9"))
    made += decide_at(ledger, gone, months_ago(10), sample["approve"][:1])
    report(ledger, [(made[0], "1", 100.0), (made[-1], "1", None)])
    erase(ledger.database, decision_ids=[made[0]["decision_id"]])
    page = portfolio(tmp_path)
    assert table(page, "volumes")["All"][:4] == ["41", "31 75.6%", "0 0.0%", "10 24.4%"]
    assert [table(page, "vintages")[month(ago)][:3] for ago in (12, 10)] == [
        ["30", "29", "1"],
        ["1", "0", "1"],
    ]
    for note in ("with 1 default(s)", "no longer holds v9", "age 30 decisions"):
        assert note in text(page)


@pytest.mark.parametrize("young", [0, 5])
def test_a_book_whose_matured_loans_were_all_erased_has_no_bands(
    ruled, sample, ledger, tmp_path, young
):
    made = decide_at(ledger, ruled, months_ago(24), sample["approve"][:3])
    if young:
        decide_at(ledger, ruled, months_ago(0), sample["approve"][:young])
    report(ledger, [(made[0], "1", 100.0)])
    erase(ledger.database, decision_ids=[own["decision_id"] for own in made])
    page = portfolio(tmp_path, "--horizon-days", "90")
    assert table(page, "vintages")[month(24)][:3] == ["3", "2", "1"]
    assert 'id="bands"' not in page
    assert "Defaults ran well above" not in page
    assert ("no prediction to compare with" in page) == (not young)
    assert ("n/a" in table(page, "vintages")[month(24)][3]) == (not young)


def test_erased_loans_that_people_approved_are_compared_with_nothing(
    ruled, sample, ledger, tmp_path
):
    at = months_ago(12)
    made = decide_at(ledger, ruled, at, sample["refer"][:3])
    give_verdicts(ledger, [(own, "approve", at + timestamps.HOUR) for own in made])
    report(ledger, [(own, "1", None) for own in made])
    erase(ledger.database, decision_ids=[own["decision_id"] for own in made])
    page = portfolio(tmp_path)
    assert "old enough to judge, 100.0% defaulted." in text(page)
    assert "more than chance explains" not in page
    assert table(page, "people-refer")[month(12)][:4] == ["3", "0", "3", "n/a"]


def test_what_the_service_records_reaches_the_page(store, http, decided):
    first = next(own for own in decided if own["decision"] == "approve")
    outcome = {"application_id": first["application_id"], "outcome": 1, "loss": 1234.0}
    assert http.post("/outcomes", json={"outcomes": [outcome]}).json()["recorded"] == 1
    page = portfolio(store.root)
    assert table(page, "volumes")["All"][0] == "200"
    assert (table(page, "bands")["All"][2], table(page, "money")["All"][2]) == ("1", "1,234")
    assert "No horizon is known" in page
    assert 'id="review"' not in page


def test_more_than_two_classes_get_an_error_rate(ledger, tmp_path):
    frame = simulate_loans(900).dropna(subset="credit_score")
    frame[TARGET] = np.array(["low", "middle", "high"])[np.digitize(frame.credit_score, [650, 700])]
    version = train(
        table_from_frame(frame, ColumnRules(TARGET, protected=("age",))),
        Settings(**SMALL),
    )
    version = ModelStore(tmp_path).publish(version, by="test")
    replies = decide_at(ledger, version, months_ago(1), as_json(frame[:200]))
    made = [own for own in replies if own["decision"] == "low"]
    report(ledger, [(made[0], "high", None), (made[1], "low", None)])
    give_verdicts(ledger, [(made[0], "high", months_ago(1)), (made[1], "low", months_ago(1))])
    page = portfolio(tmp_path)
    assert f"1 ({1 / len(made):.1%})" in table(page, "review")["All"]
    assert table(page, "classes")[month(1)][3].startswith("50.0%")
    assert 'id="vintages"' not in page


@pytest.mark.parametrize(
    ("stamps", "flags", "message"),
    [
        ([], [], "The ledger holds no decisions, so"),
        ([0], [], "All 1 decision.s. are stamped before 2001"),
        ([months_ago(1)], ["--until", "2020-01-01"], "no decisions in that period"),
        ([months_ago(1)], ["--amount", "amuont"], "'amuont'. Check --amount"),
        ([], ["--since", "2021-01-01", "--until", "2020-01-01"], "must be earlier"),
        ([], ["--out", "page.pdf"], "in .html"),
    ],
)
def test_a_refusal_names_its_cause_and_keeps_the_old_page(
    ruled, sample, ledger, tmp_path, stamps, flags, message
):
    for at in stamps:
        decide_at(ledger, ruled, at, sample["approve"][:1])
    (tmp_path / "page.html").write_text("old")
    with pytest.raises(ScarfError, match=message):
        portfolio(tmp_path, *flags)
    assert (tmp_path / "page.html").read_text() == "old"


@given(st.sampled_from(["age", "income", "region"]), st.integers(1, 600), st.integers(1, 60))
def test_counted_groups_are_those_of_the_report(name, rows, distinct):
    rng, counts = np.random.default_rng(rows), GroupCounts()
    values, actions = rng.integers(18, 18 + distinct, rows).astype(float), rng.integers(0, 3, rows)
    if name == "region":
        values = np.array([f"r{own:.0f}" for own in values], object)
    for value, action in zip(values.tolist(), actions, strict=True):
        counts.add(value, 0, ("approve", "decline", "refer")[action])
    found = counts.compare(name, months.periods([0]), binary=True)
    for group in found["groups"]:
        assert group.pop("by_month") == pytest.approx([group["approval"]["estimate"]])
    assert found == compare_groups(name, values, actions, ruled_classifier().version_.model.schema)


def test_a_tiny_group_is_not_named_and_a_thin_month_has_no_point():
    counts = GroupCounts()
    for value, at, rows in (("north", 0, 20), ("north", 1, 19), ("island", 0, 19)):
        for _ in range(rows):
            counts.add(value, at, "approve")
    found = counts.compare("region", months.periods([0, 1]), binary=True)
    (group,) = found["groups"]
    assert (group["label"], found["left_out"]) == ("north", 19)
    np.testing.assert_equal(group["by_month"], [1, np.nan])


def test_chance_alone_is_rarely_called_a_downturn():
    def bad_runs(defaults):
        known = [LoanTotals(500, 0, 500, int(own), 25.0, 25.0).comparison for own in defaults]
        return find_bad_runs(known, range(24))

    books = np.random.default_rng(0).binomial(500, 0.05, (200, 24))
    assert sum(bool(bad_runs(own)) for own in books) <= 4
    assert bad_runs([25] * 5 + [60] * 2 + [25] * 15 + [70, 25]) == [range(5, 7), range(22, 23)]


def test_defaults_with_no_prediction_are_no_downturn():
    assert find_bad_runs([LoanTotals(count=50, known=50, defaults=9).comparison], range(1)) == []


def test_a_browser_shows_markup_as_text_with_no_error_and_no_request(ledger, tmp_path, monkeypatch):
    monkeypatch.setattr(plots, "_chart", DRAW)
    column, rule_text = f"column {MARKUP}", f"rule {MARKUP}<script>console.error(2)</script>"
    frame = simulate_loans(1500)
    frame[column] = np.where(frame.credit_score < 670, f"a {MARKUP}", "$x_$ 額")
    rule = {"code": "YOUNG", "when": "age < 25", "action": "decline", "text": rule_text}
    model = clone(ruled_classifier()).set_params(protected=(column,), drop=("age",), rules=[rule])
    model.fit(frame.drop(columns=TARGET), frame[TARGET])
    version = ModelStore(tmp_path).publish(with_horizon(model.version_), by="test")
    for ago in (12, 1):
        replies = decide_at(ledger, version, months_ago(ago), as_json(frame[:300]))
        give_verdicts(ledger, [(own, "approve", months_ago(ago)) for own in replies[::2]])
        report(ledger, [(own, "1", 50.0) for own in replies[:60]])
        report(ledger, [(own, "0", None) for own in replies[60:]])
    portfolio(tmp_path, "--amount", "amount")

    shown = visit((tmp_path / "page.html").as_uri(), tmp_path)
    for given_text in (column, rule_text, f"a {MARKUP}", "$x_$ 額"):
        assert html.escape(given_text) in shown.page
    assert "<script" not in shown.page
    assert shown.page.count("<img") == shown.page.count('<img src="data:image/svg+xml') == 8
    assert "CONSOLE" not in shown.log
    assert not shown.requested
