"""Words that stand for a missing value, which must code as a null does."""

import tomllib

import numpy as np
import pytest

from scarf_core.errors import SettingsError
from scarf_core.rules.inputs import widened
from scarf_core.rules.rulebook import CreditPolicy, Rule
from tests.training.data.loan_files import (
    as_text,
    book,
    feature,
    learn,
    load,
    saved,
    scored_rows,
    values,
)
from training.data import ColumnRules, code_frame
from training.data.files.source import Layout
from training.data.labelled import read_labelled
from training.data.named_labels import NamedLabels
from training.estimator import ScarfClassifier
from training.inspection.config_file import config_text
from training.inspection.survey import survey

OWN = {"missing_words": ("No Record",)}


@pytest.mark.parametrize("word", ["NULL", "\\N", "#N/A", "NA", "n/a", "nan", "?", "-", "Missing"])
@pytest.mark.parametrize("others", [["clerk", "farmer"], ["Y", "N"]])
def test_a_word_for_a_gap_is_no_category(word, others, tmp_path):
    table = load(tmp_path, as_text(book(job=[word, *others])))
    blank = learn(book(job=[None, *others]))
    np.testing.assert_array_equal(table.rows, blank.rows)
    for schema in (table.schema, blank.schema):
        np.testing.assert_array_equal(scored_rows(tmp_path / "loans.csv", schema), blank.rows)
        np.testing.assert_array_equal(
            schema.code_row({"job": word}), schema.code_row({"job": None})
        )


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("collateral", ["None", "car", "house"]),
        ("employer", ["Unknown", "state", "private"]),
        ("x", ["NA", "ZA", "BW"]),
        ("x", ["NA", "EMEA", "APAC"]),
        ("trend", ["-", "+", "="]),
    ],
)
def test_a_word_that_is_an_answer_stays_a_category(name, cells):
    assert len(feature(learn(book(**{name: cells})), name).levels) == 3
    assert len(feature(learn(book(**{name: cells}), missing_words=cells[:1]), name).levels) == 2


def test_the_number_columns_show_how_the_table_writes_a_gap():
    words = {"state": ["NA", "TX", "NY"], "partner": ["N/A", "works", "retired", "works"]}
    table = learn(book(balance=["NA", *map(str, range(50))], **words))
    assert feature(table, "state").levels == ("ny", "tx")
    assert feature(table, "partner").levels == ("n/a", "retired", "works")


def test_the_lenders_words_are_gaps_in_every_column(tmp_path):
    cells = {"late": [0, 1, 2], "job": ["clerk", "farmer"], "defaulted": [0, 1, 0, 0, 1, 0]}
    worded = book(**{name: [*own, "no  record"] for name, own in cells.items()})
    blank = book(**{name: [*own, ""] for name, own in cells.items()})
    table = load(tmp_path, as_text(worded), **OWN)
    np.testing.assert_array_equal(table.rows, learn(blank).rows)
    expected = code_frame(blank, table.schema)
    np.testing.assert_array_equal(code_frame(worded, table.schema), expected)
    again = read_labelled(tmp_path / "loans.csv", table.schema, None, Layout(), NamedLabels(), True)
    np.testing.assert_array_equal(again.rows, expected)
    np.testing.assert_array_equal(again.labels[again.labels >= 0], table.labels)


def test_they_are_gaps_in_columns_that_had_none_and_in_those_of_later_rules():
    table = learn(book(late=[0, 1, 2]), amount="amount", drop=("amount", "late"), **OWN)
    policy = CreditPolicy(rules=(Rule("LATE", "late > 1", "refer", "Late"),))
    schema = widened(table.schema, policy)
    assert {"region", "balance", "amount", "late"} == set(schema.sent)
    assert np.isnan(schema.code_row(dict.fromkeys(schema.sent, "NO RECORD"))).all()
    assert not np.isnan(values(table, "amount")).any()


@pytest.mark.parametrize("word", ["-999", "no"])
def test_a_number_or_a_truth_is_no_word_for_a_gap(word):
    with pytest.raises(SettingsError, match="missing_words"):
        learn(book(), missing_words=(word,))


def test_inspect_writes_them_into_the_configuration(tmp_path):
    found = survey(saved(tmp_path, as_text(book())), ColumnRules("defaulted", **OWN))
    assert tomllib.loads(config_text(found))["missing_words"] == ["No Record"]


def test_the_estimator_gives_one_answer_for_a_word_and_a_null():
    frame = book(job=["clerk", "NULL", "farmer", "No Record"])
    fitted = ScarfClassifier(family="boosted", trees=10, **OWN).fit(
        frame.iloc[:, 1:].drop(columns="defaulted"), frame.defaulted
    )
    worded = fitted.decide(frame.assign(balance="No Record"))
    assert worded.equals(
        fitted.decide(frame.assign(job=["clerk", None, "farmer", None] * 50, balance=None))
    )
