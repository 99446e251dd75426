"""Training with a file of servicing rows."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from scarf_core.errors import DataError, SettingsError
from training.data import ColumnRules, load_table
from training.estimator import ScarfClassifier
from training.serviced_book import Book, Economy
from training.simulation import TARGET, simulate_loans

FIRST_MONTH, MONTHS, A_MONTH = 648, 24, 150
RULES = {"date": "issued", "loan_id": "number", "drop": ("loan_id",)}


@cache
def book():
    """Loans of the last year have no outcome yet. Their `number` would pass for a feature."""
    loans, files = simulate_loans(MONTHS * A_MONTH), []
    risks = 1 / (1 + np.exp(2.8 + 0.02 * (loans.credit_score.to_numpy() - 690)))
    serviced = Book(Economy(), 0, FIRST_MONTH)
    for month in np.split(risks, MONTHS):
        serviced.lend(month)
        files.append(pd.DataFrame(serviced.service()))
    numbers = np.random.default_rng(0).permutation(len(loans)) + 0.5
    rows = pd.concat(files, ignore_index=True)
    rows = rows.assign(number=numbers[rows.loan], as_of=pd.to_datetime(rows.day, unit="D"))
    outcomes = pd.Series(serviced.defaulted.astype(int)).where(loans.index < 12 * A_MONTH)
    issued = serviced.born.astype("datetime64[M]") + np.timedelta64(14, "D")
    loans = loans.assign(number=numbers, issued=issued, **{TARGET: outcomes})
    return loans, rows.drop(columns=["loan", "day"])


@pytest.fixture
def files(tmp_path):
    paths = tmp_path / "loans.csv", tmp_path / "servicing.csv"
    for frame, path in zip(book(), paths, strict=True):
        frame.to_csv(path, index=False)
    return paths


def test_the_history_covers_young_loans_and_outlasts_a_recalibration(scarf, store, files, tmp_path):
    flags = "--date", "issued", "--servicing", files[1], "--loan-id", "number"
    said = scarf("train", files[0], "--target", TARGET, "--family", "robust-linear", *flags)
    version, (loans, _) = store.load("v2"), book()
    counts = version.arrears
    assert "number" not in version.model.schema.positions
    assert "3,600 of the table's 3,600 loans have servicing rows" in said
    assert f"{counts.arrears.sum():,} first arrears from 2024-01 to 2025-12" in said

    # The latest loans are no fitting rows, so they are counted as the service would decide them.
    loans.tail(A_MONTH).to_csv(latest := tmp_path / "latest.csv", index=False)
    scarf("score", latest, "--version", "v2", "--out", tmp_path / "scores.csv")
    approved = pd.read_csv(tmp_path / "scores.csv").query("decision == 'approve'")
    (new,) = np.flatnonzero((counts.month == FIRST_MONTH + MONTHS - 1) & (counts.age == 0))
    assert 0 < counts.loans[new] == len(approved) < A_MONTH
    assert counts.risk[new] / 1e6 == pytest.approx(approved.probability_of_default.sum(), rel=1e-3)

    simulate_loans(1000, 7).to_csv(later := tmp_path / "later.csv", index=False)
    scarf("recalibrate", later, "--version", "v2", "--sample", "all_applicants")
    assert np.array_equal(store.load("v3").arrears.table, counts.table)


def test_a_model_that_remembers_its_defaults_does_not_flatter_the_history(tmp_path):
    (loans, rows), config = book(), tmp_path / "leaves.toml"
    untuned = (Path(__file__).parent / "untuned.toml").read_text()
    config.write_text(untuned.replace("leaf_size = 5", "leaf_size = 1"))
    loans = loans.dropna(subset=TARGET)
    rows = rows.loc[rows.number.isin(loans.number), ["number", "as_of"]]
    # Only defaults fall into arrears here, so the history counts the approved defaults.
    rows = rows.assign(days_past_due=30 * rows.number.isin(loans.number[loans[TARGET] == 1]))
    model = ScarfClassifier(family="forest", trees=30, config=config, servicing=rows, **RULES)
    model.fit(loans.drop(columns=TARGET), loans[TARGET].astype(int))
    remembered = loans[TARGET][model.decide(loans).decision == "approve"].sum()
    assert model.version_.arrears.arrears.sum() > 2 * remembered


def test_each_bad_row_is_counted_and_named(files):
    loans, _ = book()
    one, twice = loans.number[0], loans.number[1]
    loans.replace({"number": {loans.number[2]: twice}}).to_csv(files[0], index=False)
    faults = {
        "no loan of the table has the id": "secret,2024-02-29,0,",
        "several rows of the table have the id": f"{twice},2024-02-29,0,",
        "as_of is not a date": f"{one},,0,",
        "as_of is in the future": f"{one},{np.datetime64('today') + 3},0,",
        "as_of is before the loan's date": f"{one},2024-01-14,0,",
        "days_past_due is negative": f"{one},2024-02-29,-1,",
        "days_past_due is no count of days": f"{one},2024-02-29,,",
        "closed or charged_off is neither true nor false": f"{one},2024-02-29,0,perhaps",
    }
    good = [f"{one},2024-01-15,0,no", f"{one},2024-03-31,,yes"]
    files[1].write_text("\n".join(["Number,As of,Days past due,closed", *faults.values(), *good]))

    table = load_table(files[0], ColumnRules(TARGET, servicing=files[1], **RULES))

    for line, fault in enumerate(faults, 2):
        assert f"Left out 1 servicing row(s) where {fault}: line {line}." in table.warnings
    assert table.servicing.reports.closed.tolist() == [False, True]
    assert "covers only 1 of" in table.warnings[-1]
    assert "secret" not in " ".join(table.warnings)


@pytest.mark.parametrize(
    ("changes", "text", "said"),
    [
        ({"loan_id": None}, None, "needs --loan-id"),
        ({"date": None, "drop": ("issued",)}, None, "each loan's date"),
        ({}, "number,as_of\n1,2024-01-31\n", "no column 'days_past_due'"),
        ({}, "number,as_of,days_past_due\nx,2024-01-31,0\n", "No row of the servicing file"),
    ],
)
def test_a_history_that_cannot_be_made_is_refused(files, changes, text, said):
    if text:
        files[1].write_text(text)
    with pytest.raises((DataError, SettingsError), match=said):
        load_table(files[0], ColumnRules(TARGET, servicing=files[1], **RULES | changes))
