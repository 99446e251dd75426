import re
import shlex
import subprocess
import sys
import tarfile
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from benchmarks import books
from benchmarks.certificates import trained
from benchmarks.whatif import GRADES, QUICK, graded
from model_store import ModelStore
from scarf_core.assessment import calibrated_scores
from scarf_core.decision import decide
from scarf_core.metrics.pooled_scores import SMALLEST_CELL, PooledScores
from tests.browser import Tab, visit
from tests.test_stored_formats import FIXTURE
from training.data import code_frame
from training.simulation import simulate_loans

RULES = [
    {"code": "LOW", "when": "score < 600", "action": "decline", "text": "Low score"},
    {"code": "NEW", "when": "years_employed < 1", "action": "refer", "text": "New in the job"},
]
MONEY = {"bad_approval": {"share": 0.5}, "good_decline": {"share": 0.08}, "review": 400}


def book(seed=0, rows=5000):
    return books.independent(np.random.default_rng(seed), rows=rows)


@cache
def ruled():
    flags = {"rules": RULES, "costs": dict(MONEY), "amount": "amount", "loss_given_default": 0.5}
    return trained(book(), flags, **QUICK)


@cache
def plain():
    return trained(book(), {"horizon_days": 100}, **QUICK)


@pytest.fixture
def store(tmp_path):
    store = ModelStore(tmp_path / "models")
    store.publish(plain(), by="test")
    store.publish(ruled(), by="test")
    store.promote("v1", by="test")
    return store


@pytest.fixture
def scarf(scarf, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return scarf


@pytest.mark.parametrize("name", ["v1", "v2"])
def test_the_marked_row_is_the_versions_test_result_and_nothing_is_written(scarf, store, name):
    before = {path: path.read_bytes() for path in store.root.rglob("*") if path.is_file()}
    found, test = scarf("whatif", "--version", name, "--json"), store.summary(name).test
    (own,) = (row for row in found["cut_offs"] if row["current"])
    assert found["rows"] == test.rows
    assert own["approved"] == pytest.approx(test.shares["approve"], abs=0.015)
    assert own["bad_rate"] == pytest.approx(test.rates["bad_rate"].estimate, abs=0.005)
    assert own["cost"] == pytest.approx(test.cost, rel=0.1)
    shares = [row["approved"] for row in found["cut_offs"]]
    assert shares == sorted(shares)
    assert len(shares) > 15
    text = scarf("whatif", "--version", name)
    assert "estimates, not a certificate" in text
    assert f"> {name} today" in text
    assert text.splitlines()[-1].strip() == found["command"]
    assert before == {path: path.read_bytes() for path in store.root.rglob("*") if path.is_file()}


def test_each_row_is_what_deciding_by_hand_gives_under_the_rules(scarf):
    loans, model = book(1, 2000).loans, ruled().model
    loans.to_csv("new.csv", index=False)
    found = scarf("whatif", "new.csv", "--version", "v2", "--json")
    decided = decide(model, code_frame(loans, model.schema))
    risks, bad = decided.assessment.expected.probabilities[:, 1], loans["bad"].to_numpy()
    for row in found["cut_offs"]:
        approved = decided.result.actions == 0
        if not row["current"]:
            approved = (decided.assessment.gate == 0) & (risks <= row["cut_off"])
        amounts = loans["amount"][approved]
        assert row["approvals"] == approved.sum()
        assert row["bad_rate"] == pytest.approx(bad[approved].mean())
        assert row["loss_rate"] == pytest.approx(0.5 * amounts @ bad[approved] / amounts.sum())
        assert row["declined"] >= (loans["score"] < 600).mean() - 1e-9
    charged = model.layer.costs.incurred(bad, decided.result.actions, loans["amount"].to_numpy())
    assert found["current"]["cost"] == pytest.approx(charged.mean())


def test_a_limit_that_would_probably_certify_does_so_by_the_command_given(scarf, store):
    book(2, 6000).loans.to_csv("new loans.csv", index=False)
    asked = "whatif", "new loans.csv", "--cost-bad-approval", 8, "--json", "--max-bad-rate"
    hopeless = scarf(*asked, 0.001)["proposal"]
    assert (hopeless["certifies"], hopeless["figures"]) == ("unlikely", None)
    assert "could probably be certified" in hopeless["advice"][0]
    found = scarf(*asked, 0.045)
    assert found["proposal"]["certifies"] == "probably"
    assert "would certify the next version" in " ".join(found["notes"])
    assert "would certify the next version" not in scarf("whatif")
    made = scarf(*shlex.split(found["command"])[1:], "--json")
    assert made["certificate"]["status"] == "certified"
    assert made["comparison"]["child"]["shares"]["approve"] == pytest.approx(
        found["proposal"]["figures"]["approved"], abs=0.08
    )
    assert store.load("v3").model.layer.costs.describe()["bad_approval"] == 8
    assert "scarf whatif loans.csv --version v3" in scarf("whatif", "--version", "v3", status=1)
    assert "has not seen" in scarf("whatif", "new loans.csv", "--version", "v3", status=1)
    book().loans.to_csv("first.csv", index=False)
    child, parent = (scarf("whatif", "first.csv", "--version", v, "--json") for v in ("v3", "v1"))
    assert child["left_out"] == parent["left_out"]


def test_a_configuration_gives_costs_and_a_limit_on_money_and_flags_win(scarf, tmp_path):
    (tmp_path / "c.toml").write_text(
        "[costs]\nbad_approval = {share = 0.1}\nreview = 1\n[limits]\nmax_loss_rate = 0.1\n"
    )
    found = scarf("whatif", "--version", "v2", "--config", "c.toml", "--cost-review", 500, "--json")
    assert (found["costs"]["review"], found["limits"]["max_bad_rate"]) == (500, None)
    assert found["proposal"]["certifies"] == "probably"
    assert found["proposal"]["figures"]["approved"] > found["current"]["approved"] + 0.1
    assert "no amount column" in scarf("whatif", "--config", "c.toml", status=1)


def test_rows_that_made_the_version_and_young_loans_are_left_out(scarf, store):
    book().loans.to_csv("loans.csv", index=False)
    found, parts = scarf("whatif", "loans.csv", "--json"), store.summary().provenance.parts
    assert found["left_out"] == {
        "fitted_or_certified": parts["fitting"] + parts["certification"],
        "immature": 5000 - sum(parts.values()),
    }
    assert found["current"]["bad_rate"] == store.summary().test.rates["bad_rate"].estimate
    assert found["command"].startswith("scarf train loans.csv --target bad --horizon-days 100 ")


def test_a_configuration_names_the_date_as_the_flag_does(scarf, tmp_path):
    loans = book(1, 1000).loans.rename(columns={plain().model.schema.date: "booked"})
    loans.to_csv("new.csv", index=False)
    (tmp_path / "c.toml").write_text('date = "booked"')
    by_flag = scarf("whatif", "new.csv", "--date", "booked", "--json")
    assert by_flag["left_out"]["immature"]
    assert scarf("whatif", "new.csv", "--config", "c.toml", "--json") == by_flag


def test_the_training_file_gives_the_same_answer_whether_or_not_it_must_be_read(scarf, tmp_path):
    book(4, 2000).loans.to_csv("loans.csv", index=False)
    scarf("train", "loans.csv", "--target", "bad", "--family", "boosted")
    scarf("models", "promote", "v3", "--accept", "drops_limit", "--reason", "No limit is wanted.")
    (tmp_path / "copy.csv").write_text((tmp_path / "loans.csv").read_text() + "\n")
    known, read = (scarf("whatif", name, "--json") for name in ("loans.csv", "copy.csv"))
    assert known["cut_offs"][0]["bad_rate"] == scarf("whatif", "--json")["cut_offs"][0]["bad_rate"]
    assert (known["rows"], known["left_out"]) == (read["rows"], read["left_out"])
    assert known["current"]["approvals"] == pytest.approx(read["current"]["approvals"], abs=5)


def test_used_rows_that_are_too_coarse_to_recognise_are_pointed_out(scarf, store):
    loans = book().loans
    coarse = loans[["bad"]].assign(band=loans["score"] // 50, is_large=loans["amount"] > 10_000)
    store.publish(trained(replace(book(), loans=coarse), {}, **QUICK), by="test")
    coarse.to_csv("copy.csv", index=False)
    found = scarf("whatif", "copy.csv", "--version", "v3", "--json")
    assert "match one that fitted or certified v3" in found["notes"][0]


def test_outcomes_that_are_spelt_otherwise_can_be_named(scarf):
    loans = book(1, 600).loans
    loans[10:].to_csv("new.csv", index=False)
    usual = scarf("whatif", "new.csv", "--json")
    loans["bad"] = [*["Late"] * 10, *loans["bad"][10:].map({0: "Paid", 1: "Charged off"})]
    loans.to_csv("new.csv", index=False)
    assert "name it with --bad" in scarf("whatif", "new.csv", status=1)
    found = scarf("whatif", "new.csv", "--bad", "Charged off", "--good", "Paid", "--json")
    assert (found["current"], found["left_out"]["no_outcome"]) == (usual["current"], 10)
    assert "--bad 'Charged off' --good Paid" in found["command"]


def test_a_borrower_counts_once(scarf, store):
    first, second = (books.repeated(np.random.default_rng(seed)) for seed in (0, 1))
    store.publish(trained(first, first.flags, **QUICK), by="test")
    second.loans.to_csv("new.csv", index=False)
    found = scarf("whatif", "new.csv", "--version", "v3", "--json")
    assert found["rows"] == second.loans["customer_id"].nunique()
    named = scarf("whatif", "new.csv", "--group", "customer_id", "--json")
    assert named["rows"] == found["rows"]
    assert "--group customer_id" in named["command"]
    assert "client" in scarf("whatif", "new.csv", "--group", "client", status=1)


def test_an_infeasible_version_is_called_so_and_its_incumbent_stays_no_feature(scarf, store):
    flags = {"incumbent": "score"}
    store.publish(trained(book(rows=2000), flags, max_bad_rate=0.001, **QUICK), by="test")
    found = scarf("whatif", "--version", "v3", "--json", "--out", "page.html")
    assert "v3 is infeasible" in " ".join(found["notes"])
    assert "--incumbent score" in found["command"]


def test_a_sampled_file_is_weighted_to_the_book(scarf):
    book(3, 2000).loans.to_csv("new.csv", index=False)
    everyone = scarf("whatif", "new.csv", "--population-bad-rate", 0.05, "--json")["cut_offs"][-1]
    assert everyone["bad_rate"] == pytest.approx(0.05, abs=0.005)


def test_applications_without_outcomes_get_shares_and_predictions(scarf):
    future = book()
    future.future[:2000].to_csv("applications.csv", index=False)
    found = scarf("whatif", "applications.csv", "--json", "--out", "page.html")
    everyone = found["cut_offs"][-1]
    assert everyone["bad_rate"] is None
    assert found["other_limits"]
    assert everyone["predicted_bad_rate"] == pytest.approx(future.risks.mean(), abs=0.03)
    assert "the model's predictions" in found["notes"][-1]
    assert "has none" in scarf("whatif", "applications.csv", "--population-bad-rate", 0.1, status=1)


def test_versions_of_release_1_0_need_a_file(scarf, tmp_path):
    with tarfile.open(FIXTURE / "store.tar.gz") as archive:
        archive.extractall(tmp_path / "old", filter="data")
    simulate_loans(1500, 77).to_csv("loans.csv", index=False)
    old = "whatif", "--store", "old", "--version"
    assert "scarf whatif loans.csv --version v1" in scarf(*old, "v1", status=1)
    for name in ("v1", "v3", "v4"):
        assert len(scarf(*old, name, "loans.csv", "--json")["cut_offs"]) > 5
    parent, child = (scarf(*old, name, "loans.csv", "--json") for name in ("v1", "v2"))
    assert child["cut_offs"][-1]["approvals"] <= parent["current"]["approvals"]
    assert "scarf whatif loans.csv --version v5" in scarf(*old, "v5", status=1)


def test_more_classes_trade_referrals_against_errors(scarf, store, tmp_path):
    first, second = (graded(np.random.default_rng(seed), 4000) for seed in (0, 1))
    store.publish(trained(first, first.flags, max_bad_rate=None, **QUICK), by="test")
    asked, version = ("whatif", "--version", "v3"), store.load("v3")
    own, test = scarf(*asked, "--json")["current"], version.summary.test
    assert own["automatic"] == pytest.approx(test.coverage, abs=0.015)
    assert own["error"] == pytest.approx(test.rates["error"].estimate, abs=0.015)
    assert "Error rate (95% interval)" in scarf(*asked, "--out", "page.html")
    assert "Share automatic" in (tmp_path / "page.html").read_text()
    assert "Use max_error" in scarf(*asked, "--max-bad-rate", 0.05, status=1)

    second.loans.to_csv("new.csv", index=False)
    found = scarf(*asked, "new.csv", "--max-error", 0.25, "--json")
    seen = decide(version.model, code_frame(second.loans, version.model.schema)).assessment
    chances = seen.expected.probabilities
    pooled = PooledScores.of(version.model, seen.raw_scores, np.zeros(len(chances), int), None)
    kept = calibrated_scores(version.model, pooled.loans().scores).expected.probabilities
    assert np.sort(kept).mean(axis=0) == pytest.approx(np.sort(chances).mean(axis=0), abs=0.01)
    wrong = np.array(GRADES)[chances.argmax(axis=1)] != second.loans["grade"].to_numpy()
    for row in (row for row in found["cut_offs"] if not row["current"]):
        automatic = (seen.gate == 0) & (1 - chances.max(axis=1) <= row["cut_off"])
        assert row["automatic_decisions"] == automatic.sum()
        assert row["error"] == pytest.approx(wrong[automatic].mean())
        assert row["cost"] == pytest.approx(np.where(automatic, wrong, 0.3).mean())
    assert found["proposal"]["certifies"] == "probably"
    made = scarf(*shlex.split(found["command"])[1:], "--json")
    assert made["certificate"]["status"] == "certified"

    second.future[:2000].to_csv("cases.csv", index=False)
    everyone = scarf(*asked, "cases.csv", "--json")["cut_offs"][-1]
    assert everyone["error"] is None
    assert everyone["predicted_error"] == pytest.approx(wrong.mean(), abs=0.06)


def test_the_command_undoes_what_a_child_would_inherit_and_reads_the_file_alike(
    scarf, store, tmp_path
):
    store.publish(trained(book(), {"stress": 1.5, "review_catches": 0.8}, **QUICK), by="test")
    book(1, 2000).loans.to_csv("new.csv", index=False, sep=";", decimal=",")
    asked = "whatif", "new.csv", "--version", "v3", "--decimal", ",", "--json"
    command = scarf(*asked, "--stress", 1, "--review-catches", 1)["command"]
    assert command.endswith(f" --decimal , --store {store.root}")
    scarf(*shlex.split(command)[1:])
    child = store.load("v4")
    assert (child.summary.certificate.stress, child.model.layer.costs.review_catches) == (1, 1)
    (tmp_path / "c.toml").write_text("[limits]\nmax_referral_rate = 0.3\n")
    command = scarf(*asked, "--config", "c.toml")["command"]
    assert command.startswith("scarf train new.csv")
    assert "--max-bad-rate" not in command


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--max-bad-rate", 5], "write 5% as 0.05"),
        (["--cost-review", -1], "A cost must be a number from 0"),
        (["--out", "page.pdf"], "in .html"),
        (["--horizon-days", 30], "describes a file of loans"),
        (["--bad", "Lost"], "describes a file of loans"),
        (["--version", "v2", "--loss-given-default", 55], "at most 1"),
        (["absent.csv"], "absent.csv"),
    ],
)
def test_bad_input_is_named(scarf, arguments, cause):
    assert cause in scarf("whatif", *arguments, status=1)


def test_stored_scores_are_bounded_and_show_no_single_loan():
    model, future = ruled().model, book()
    scores = decide(model, code_frame(future.future, model.schema)).assessment.raw_scores
    labels = (np.random.default_rng(0).random(len(future.risks)) < future.risks).astype(int)
    pooled = PooledScores.of(model, scores, labels, None)
    assert pooled.counts.sum(axis=0).tolist() == np.bincount(labels).tolist()
    assert len(pooled.counts) < 4000
    assert pooled.counts.sum(axis=1).min() >= SMALLEST_CELL
    lone = PooledScores.of(
        model, replace(scores.take(slice(50)), gate=np.eye(50, dtype=int)[0]), labels[:50], None
    )
    assert not np.isin(lone.means.raw[:, 1], scores.raw[:50, 1]).any()


def test_the_version_alone_needs_no_heavy_library(store):
    code = (
        "import sys; from app.cli.main import build_cli; "
        f"build_cli()(['whatif', '--store', {str(store.root)!r}], standalone_mode=False); "
        "assert not {'pandas', 'pyarrow', 'sklearn', 'matplotlib', 'sqlalchemy'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def test_a_files_name_cannot_steer_the_terminal(scarf):
    book(1, 200).loans.to_csv("a\x1b[2J.csv", index=False)
    shown = scarf("whatif", "a\x1b[2J.csv")
    assert r"a\x1b[2J.csv" in shown
    assert "\x1b" not in shown


def test_the_page_works_offline_and_text_stays_text(scarf, tmp_path):
    name = "<img src=x onerror=console.log(1)>'.csv"
    book(1, 1000).loans.to_csv(name, index=False)
    rows = scarf("whatif", name, "--version", "v2", "--json", "--out", "page.html")["cut_offs"]
    # A browser that restores the slider, as on going back, must show that row.
    page = tmp_path / "page.html"
    page.write_text(re.sub(r'(id="slider".*?value=")\d+', r"\g<1>2", page.read_text()))
    shown = visit(page.as_uri(), tmp_path)
    assert "CONSOLE" not in shown.log
    assert not shown.requested
    assert "<img" not in shown.page
    assert "&lt;img src=x" in shown.page
    assert f"<small>Approved</small><b>{rows[2]['approved']:.1%}</b>" in shown.page
    assert re.findall(r'<tr data-row="(\d+)" class="chosen"', shown.page) == ["2"]


def test_the_page_opens_on_the_answer_and_agrees_with_its_slider_after_back(scarf, tmp_path):
    found = scarf("whatif", "--max-bad-rate", "0.06", "--json", "--out", "page.html")
    chosen = found["proposal"]["figures"]["approved"]
    assert chosen < found["current"]["approved"]
    (tmp_path / "other.html").write_text("<p>Elsewhere")
    at_slider = "document.querySelectorAll('#cut-offs tbody th')[slider.value].textContent"
    with Tab(tmp_path) as tab:
        tab.open((tmp_path / "page.html").as_uri())
        assert (
            tab.text(".tiles").split()[:5] == f"Cut-off Your choice Approved {chosen:.1%}".split()
        )
        assert tab.run("choice.getBoundingClientRect().bottom < innerHeight")
        # Such a listener keeps a page out of the cache, which would hide how a form is restored.
        tab.run("addEventListener('unload', () => {})")
        tab.click("#slider")
        assert tab.text(".tiles b") == tab.run(at_slider) != "Your choice"
        tab.open((tmp_path / "other.html").as_uri())
        with tab.loading():
            tab.run("history.back()")
        assert tab.text(".tiles b") == tab.run(at_slider) == "Your choice"
        assert not tab.complaints
