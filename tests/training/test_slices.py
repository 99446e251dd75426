"""Leaks that cover only some of the rows."""

import numpy as np
import pytest

from benchmarks import books
from benchmarks.slices import PLANTS, planted, strong_score, suspects
from training.data import ColumnRules, table_from_frame
from training.estimator import ScarfClassifier
from training.evaluation.slices import leaking_slices
from training.inspection.survey import survey


@pytest.mark.parametrize("kind", PLANTS)
def test_a_slice_of_good_loans_is_found(kind):
    assert suspects(planted(kind, 0.1, np.random.default_rng(0))) == [PLANTS[kind][0]]


def test_a_slice_of_defaults_counts_only_if_it_is_large():
    large, small = (planted("gap", s, np.random.default_rng(0), outcome=1) for s in (0.05, 0.015))
    assert (suspects(large), suspects(small)) == (["years_employed"], [])


@pytest.mark.parametrize("form", ["points", "capped points", "numbered bands", "grades"])
@pytest.mark.parametrize("rows", [1000, 20_000])
def test_the_spotless_top_of_an_honest_score_is_no_leak(form, rows):
    loans = strong_score(4, form, np.random.default_rng(0), rows)
    assert loans.groupby("score")["bad"].transform("sum").eq(0).mean() > 0.1
    assert suspects(loans) == []


def test_a_slice_that_the_other_features_explain_is_no_leak():
    loans = strong_score(2.5, "points", np.random.default_rng(0))
    loans["last_arrears"] = loans["income"].sample(frac=1, random_state=0).to_numpy()
    loans.loc[loans["score"] > 720, "last_arrears"] = np.nan
    assert suspects(loans) == []
    assert suspects(loans.drop(columns="score")) == ["last_arrears"]


def test_a_borrowers_loans_count_once():
    loans = planted("gap", 0.1, np.random.default_rng(0), 300)
    repeated = loans.loc[loans.index.repeat(10)].assign(customer_id=lambda frame: frame.index)
    assert "years_employed" in suspects(repeated.drop(columns="customer_id"))
    assert suspects(repeated) == []


def test_the_doubt_and_inspect_name_the_column_and_the_slice(tmp_path):
    loans = planted("category", 0.15, np.random.default_rng(0), 2500)
    model = ScarfClassifier(family="robust-linear", max_bad_rate=0.1)
    certificate = model.fit(loans.drop(columns="bad"), loans["bad"]).certificate_
    [doubt] = certificate.doubts
    assert (certificate.status, doubt.kind) == ("doubted", "leak")
    loans.to_csv(tmp_path / "loans.csv", index=False)
    found = survey(tmp_path / "loans.csv", ColumnRules("bad"))
    [shown] = [text for column in found.columns for text in column.doubts]
    for text in (doubt.text, shown):
        assert "375 loans where 'purpose' is 'settled'" in text
        assert "--drop" in text


def test_an_honest_book_has_none():
    loans = books.independent(np.random.default_rng(0)).loans
    assert leaking_slices(table_from_frame(loans, ColumnRules("bad"))) == []
