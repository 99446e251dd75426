"""Horizons, borrowers, samples, stress, money, leaks and doubts, through the real trainer."""

import json
from dataclasses import asdict

import numpy as np
import pytest

from benchmarks import books
from benchmarks.certificates import trained as train_book
from model_store import ModelStore
from scarf_core.certification.binomial import scale_odds
from scarf_core.certification.limits import Limits
from scarf_core.decision import decide
from scarf_core.drift.turn import time_doubts
from scarf_core.errors import ScarfError
from scarf_core.scorer import Scorer
from tests.models import UNTUNED
from tests.servers import run_scarf
from training.data import ColumnRules, code_frame, table_from_frame
from training.data.split import folds_of, split_rows
from training.estimator import ScarfClassifier
from training.report.page import render

QUICK = {"trees": 30} | {f"forest.{name}": value for name, value in asdict(UNTUNED).items()}
MONEY = {"amount": "amount", "max_loss_rate": 0.04}


def book_of(name="independent", **columns):
    book = getattr(books, name)(np.random.default_rng(7))
    book.loans = book.loans.assign(**columns)
    return book


def trained(book, **flags):
    return train_book(book, QUICK | flags)


@pytest.mark.parametrize(
    ("columns", "flags", "message"),
    [
        ({}, {"horizon_days": 300, "drop": ["issued"]}, "Name one with --date"),
        ({}, {"horizon_days": 1090}, r"leaves \d+ of 10,000 loans.*--as-of"),
        ({}, {"as_of": "2026-01-31"}, "as_of needs horizon_days"),
        ({}, {"as_of": "20260131", "horizon_days": 9}, "year-month-day"),
        ({}, {"as_of": "31/01/2026", "horizon_days": 9}, "year-month-day"),
        (
            {"issued": lambda f: f.issued.mask(f.index == 5, np.datetime64("today") + 400)},
            {"horizon_days": 300},
            "its latest date, since that is in the future",
        ),
        ({}, {"group": "amount", "amount": "amount"}, "cannot also be the group"),
        ({}, {"stress": 0.8}, "must be from 1"),
        ({}, {"population_bad_rate": 5}, "write 5% as 0.05"),
        ({}, {"max_loss_rate": 0.03}, "needs `amount`"),
        ({}, {"drop": ["last_*"]}, "No column fits the pattern"),
        ({}, {"accepted_doubts": {"leaks": "Fine"}}, "accepted_doubts"),
        ({"lost": lambda f: 1.1 * f.amount * f.bad}, MONEY | {"loss": "lost"}, "above its loan"),
        ({"lost": np.nan}, MONEY | {"loss": "lost"}, "have no loss"),
        ({"who": lambda f: f.score.where(f.score > 700)}, {"group": "who"}, "is empty in"),
        ({}, {"group": "purpose"}, "names 4 borrower"),
    ],
)
def test_bad_input_is_told_what_is_needed(columns, flags, message):
    with pytest.raises(ScarfError, match=message):
        trained(book_of(**columns), **flags)


def test_with_a_horizon_the_latest_matured_loans_certify():
    book = book_of()
    version = trained(book, horizon_days=400, as_of="2026-02-04", default_days_past_due=60)
    assert (
        sum(version.summary.provenance.parts.values()) == (book.loans.issued <= "2024-12-31").sum()
    )
    assert version.summary.certificate.horizon_days == 400
    assert version.summary.certificate.default_days_past_due == 60
    days = np.random.default_rng(0).permutation(20_000).astype(float)
    split = split_rows(np.arange(20_000) % 2, days, 0, True, matured=True)
    assert days[split.certification].tolist() == list(range(15_000, 20_000))


def test_a_borrower_is_in_one_part_and_one_fold_and_certifies_once():
    rng = np.random.default_rng(0)
    groups, labels = rng.integers(0, 900, 4000), rng.integers(0, 2, 4000)
    fitting, held, test = (groups[part] for part in split_rows(labels, None, 0, True, groups))
    assert len({*held, *test}) == len(held) + len(test)
    assert not {*held, *test} & {*fitting}
    assert len(fitting) == np.isin(groups, fitting).sum()
    assert len({*zip(groups, folds_of(labels, 5, groups), strict=True)}) == len({*groups})


def test_a_group_that_only_numbers_the_loans_does_not_hide_their_borrowers():
    loans = book_of("repeated", loan_id=np.arange(books.LOANS)).loans
    (doubt,) = table_from_frame(loans, ColumnRules("bad", group="loan_id")).doubts
    assert "--group 'customer_id'" in doubt.text
    assert table_from_frame(loans, ColumnRules("bad", group="customer_id")).doubts == ()


def test_a_stress_settles_drift_only_for_the_limits_that_it_covers():
    def kinds(**limits):
        risks, bad = np.full(2000, 0.1), np.arange(2000) % 6 == 0
        found = time_doubts(risks, bad, 9000, Limits(**limits, stress=2), False, "")
        return [doubt.kind for doubt in found]

    assert (kinds(max_bad_rate=0.05), kinds(max_error=0.2)) == ([], ["drift"])


def test_latest_loans_that_only_need_more_reviews_leave_a_risk_limit_standing():
    book = book_of()
    latest = book.loans.issued > book.loans.issued.quantile(0.97)
    book.loans.loc[latest & (book.loans.index % 4 > 0), "income"] *= 10_000
    summary = trained(book, max_referral_rate=0.5).summary
    limits = summary.certificate.limits
    assert "latest" in limits["max_referral_rate"].advice
    assert [own.status for own in limits.values()] == ["certified", "infeasible"]
    assert summary.test.shares["approve"] > 0.2


@pytest.mark.parametrize("family", ["forest", "robust-linear"])
def test_a_model_of_repeated_borrowers_is_calibrated_on_new_ones(family):
    book = book_of("repeated")
    book.loans = book.loans[:6000]
    model = trained(book, group="customer_id", family=family).model
    found = decide(model, code_frame(book.future[:5000], model.schema))
    approved = found.assessment.expected.probabilities[:, 1] < 0.1
    predicted = found.assessment.expected.probabilities[approved, 1].mean()
    assert book.risks[:5000][approved].mean() == pytest.approx(predicted, abs=0.02)


def test_a_sampled_table_gives_the_books_risks_figures_and_limits():
    book = book_of("sampled")
    version = trained(book, **book.flags, max_good_decline_rate=0.55, max_referral_rate=0.9)
    found = decide(version.model, code_frame(book.future, version.model.schema))
    actions, test = found.result.actions, version.summary.test
    assert found.assessment.expected.probabilities[:, 1].mean() == pytest.approx(0.163, abs=0.015)
    assert test.shares["approve"] == pytest.approx(np.mean(actions == 0), abs=0.04)
    assert version.reference.expected_referral_rate(version.model) == pytest.approx(
        np.mean(actions == 2), abs=0.03
    )
    statuses = [own.status for own in version.summary.certificate.limits.values()]
    assert statuses == ["certified", "certified", "untested"]
    assert 1 - book.risks[actions == 1].mean() <= 0.55


def test_a_limit_holds_under_the_stress_that_it_names():
    book = book_of()
    version = trained(book, stress=2)
    approved = decide(version.model, code_frame(book.future, version.model.schema)).result.actions
    assert 0.02 < scale_odds(book.risks, 2)[approved == 0].mean() <= 0.05
    assert "2 times as high" in " ".join(version.summary.certificate.assumptions)


@pytest.mark.parametrize(
    "losses", [{"loss": "lost"}, {"loss_given_default": 0.6, "drop": ["lost"]}]
)
def test_money_is_limited_beside_the_bad_rate_and_large_loans_are_referred(losses, tmp_path):
    book = book_of(lost=lambda f: 0.6 * f.amount * f.bad)
    store = ModelStore(tmp_path)
    store.publish(trained(book, **MONEY, **losses, max_bad_rate=0.08), by="test")
    version = store.load()
    certificate, model = version.summary.certificate, version.model
    assert (certificate.status, certificate.doubts) == ("certified", ())
    assert (
        certificate.limits["max_loss_rate"].seen < certificate.limits["max_loss_rate"].bound <= 0.04
    )
    found = decide(model, code_frame(book.future, model.schema))
    lent = book.future.amount.to_numpy() * (found.result.actions == 0)
    assert 0.015 < 0.6 * (lent @ book.risks) / lent.sum() <= 0.04
    assert lent.max() <= certificate.amount_cap < book.future.amount.max()
    safest = book.future.iloc[[book.risks.argmin()]].assign(amount=certificate.amount_cap + 1)
    (answer,) = Scorer(model).answer(code_frame(safest, model.schema))
    assert "risk_limit" in answer["referral_causes"]
    assert "amount" in [reason.feature for reason in answer["reasons"]]
    assert "Loss rate" in render(version)


@pytest.mark.parametrize(("bad_rate", "status"), [(0.05, "certified"), (0.0001, "infeasible")])
def test_beside_a_hopeless_limit_on_money_approvals_need_a_certified_bad_rate(bad_rate, status):
    money = {"amount": "amount", "loss_given_default": 0.6, "max_loss_rate": 0.0001}
    summary = trained(book_of(), max_bad_rate=bad_rate, **money).summary
    assert summary.certificate.status == "infeasible"
    assert summary.certificate.limits["max_bad_rate"].status == status
    assert (summary.test.shares["approve"] > 0) == (status == "certified")


def test_patterns_choose_features_and_an_exact_name_wins():
    loans = book_of(**{"late_*": lambda f: f.score % 7, "lateral": lambda f: f.score % 5}).loans

    def features(**rules):
        return [
            f.name for f in table_from_frame(loans, ColumnRules("bad", **rules)).schema.features
        ]

    assert "late_payments" in features(drop=("late_*",))
    assert features(features=("lat*", "score"), drop=("*ents",)) == ["score", "late_*", "lateral"]
    assert features(features=("*e", "income"), drop=("*me", "*se")) == ["income", "score"]
    assert features(features=("*",), drop=("*a*",)) == ["income", "score", "purpose"]


def test_columns_that_do_not_arrive_are_set_aside_and_still_accepted():
    book = book_of("leaking")
    recent = book.future[:500].drop(columns="fees").assign(recoveries=0)
    loans = book.loans[:3000]
    fitted = ScarfClassifier(trees=12, applications=recent).fit(
        loans.drop(columns="bad"), loans.bad
    )
    notes = {note.name: note.detail.split()[0] for note in fitted.columns_ if note.detail}
    assert [notes[n] for n in ("fees", "recoveries", "days_late")] == [
        "absent",
        "constant",
        "blank",
    ]
    assert set(books.LEAKS) <= set(fitted.version_.model.schema.ignored)
    assert fitted.certificate_.doubts == ()


def test_a_doubt_is_shown_with_the_status_until_the_lender_accepts_it(tmp_path):
    book = book_of("leaking")
    book.loans[:3000].to_csv(tmp_path / "loans.csv", index=False)
    (tmp_path / "c.toml").write_text('[accepted_doubts]\nleak = "All are <known> at application"')
    command = (
        "train",
        tmp_path / "loans.csv",
        "--target",
        "bad",
        "--trees",
        12,
        "--max-bad-rate",
        0.05,
    )
    store = ModelStore(tmp_path / "models")
    last_lines = run_scarf(*command, store=store.root).stdout.splitlines()[-3:]
    assert "Doubt (leak)" in last_lines[0]
    assert all(name in last_lines[0] for name in books.LEAKS[:2])
    assert "v1 is held back by an objection (doubted)" in last_lines[-1]
    done = run_scarf(*command, "--config", tmp_path / "c.toml", "--json", store=store.root)
    assert json.loads(done.stdout)["certificate"]["doubts"] == [
        {"kind": "leak", "text": "All are <known> at application", "accepted": True}
    ]
    doubted, accepted = (render(store.load(name)) for name in ("v1", "v2"))
    assert 'class="verdict certified"' not in doubted
    assert 'class="verdict certified"' in accepted
    assert "All are &lt;known&gt;" in accepted
    model = store.load("v1").model
    (answer,) = Scorer(model).answer(code_frame(book.future[:1].assign(fees=100.0), model.schema))
    assert "unfamiliar_gaps" in answer["referral_causes"]
    assert answer["reasons"][0].feature in books.LEAKS
