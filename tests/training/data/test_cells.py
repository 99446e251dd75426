from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scarf_core.errors import DataError
from tests.training.data.loan_files import (
    ROWS,
    as_text,
    book,
    feature,
    learn,
    load,
    note,
    values,
    warned,
)
from training.data import code_frame
from training.data.cells.number_text import parse_number

MANY = [str(7 * step) for step in range(60)]
MARCH_4_2021 = 18_690


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("$1,200", 1200),
        ("13.5%", 13.5),
        ("(1,200.50)", -1200.5),
        ("-$35", -35),
        ("35-", -35),
        ("\u22123.5", -3.5),
        ("1.234,5 €", 1234.5),
        ("1\xa0234,5", 1234.5),
        ("1'234.5", 1234.5),
        ("12,34,567", 1234567),
        ("\uff11\uff12", 12),
        ("+1.5E3", 1500),
    ],
)
def test_numbers_are_read_as_people_write_them(cell, number, tmp_path):
    assert values(load(tmp_path, as_text(book(x=[cell, "7"]))), "x")[0] == number


@pytest.mark.parametrize("cell", ["1,2,3", "1.2.3", "12 k", "(5", "--5", "10²", "1_000", "1 2"])
def test_what_only_resembles_a_number_is_not_one(cell):
    assert parse_number(cell) is None


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(st.from_regex(r"-?[1-9][0-9]{0,20}\.[0-9]{4,25}", fullmatch=True), min_size=1))
def test_numbers_equal_pythons_float_to_the_bit(texts):
    texts = [*texts[:50], "0.5"]
    expected = [float(text) for text in texts]
    for cells in (texts, [text.replace(".", ",") for text in texts], map(Decimal, texts)):
        assert values(learn(book(x=cells)), "x")[: len(texts)].tolist() == expected


def test_float_columns_of_a_frame_lose_nothing():
    numbers = np.random.default_rng(1).standard_cauchy(ROWS)
    frame = book(x=numbers, y=numbers.astype(np.float32))
    table = learn(frame)
    np.testing.assert_array_equal(values(table, "x"), frame.x)
    np.testing.assert_array_equal(values(table, "y").astype(np.float32), frame.y)
    np.testing.assert_array_equal(code_frame(frame, table.schema), table.rows)


@pytest.mark.parametrize(("separator", "cell"), [(";", "1.250"), ("\t", "1,250"), ("\t", "1.250")])
def test_an_ambiguous_mark_is_asked_about(separator, cell, tmp_path):
    text = as_text(book(amount=["950", cell]), separator)
    with pytest.raises(DataError, match=r"'amount', lines 3, .*--decimal"):
        load(tmp_path, text)
    readings = {values(load(tmp_path, text, decimal=mark), "amount")[1] for mark in ".,"}
    assert readings == {1.25, 1250}


def test_other_columns_settle_an_ambiguous_mark(tmp_path):
    text = as_text(book(amount=["950", "1.250"], rate=["0,5", "2,25"]), ";")
    assert values(load(tmp_path, text), "amount")[1] == 1250


def test_marker_words_among_numbers_are_missing_for_the_service_too():
    table = learn(book(x=["NA", "?", "#N/A", "", *MANY]))
    assert feature(table, "x").missing_markers == ("#n/a", "?", "na")
    assert np.isnan([*values(table, "x")[:4], feature(table, "x").code("NA")]).all()


def test_a_lenders_own_word_for_a_gap_is_missing_and_said_so():
    table = learn(book(x=["No history"] * 20 + MANY))
    assert feature(table, "x").missing_markers == ("no history",)
    assert warned(table, "'x'", "no history")


def test_a_few_unreadable_cells_are_reported_by_line_and_not_by_value(tmp_path):
    frame = book().astype({"amount": object})
    frame.loc[3, "amount"], frame.loc[8, "amount"] = "about 500", "inf"
    table = load(tmp_path, as_text(frame))
    assert np.flatnonzero(np.isnan(values(table, "amount"))).tolist() == [3, 8]
    assert warned(table, "'amount'", "lines 5, 10")
    assert not warned(table, "about 500")


@pytest.mark.parametrize(
    "cells", [["01234", "90210"], ["36 months", "60 months"], ["0", "1", "2", "3+"], ["NA", "EU"]]
)
def test_categories_are_coded_as_the_service_codes_them(cells, tmp_path):
    table = load(tmp_path, as_text(book(x=cells)))
    assert feature(table, "x").levels == tuple(sorted(cell.lower() for cell in cells))
    assert values(table, "x")[: len(cells)].tolist() == list(map(feature(table, "x").code, cells))


def test_a_category_that_differs_only_by_a_full_stop_is_pointed_out():
    assert warned(learn(book(x=["rent", "rent.", "own"])), "'x'", "rows 2, 5")


def test_many_numbers_with_one_unit_are_numbers():
    assert values(learn(book(x=[f"{cell} kg" for cell in MANY])), "x")[2] == 14


@pytest.mark.parametrize(
    "cells",
    [
        ["2021-03-04", "2021-03-25T10:00:00Z"],
        ["2021/3/4", "2021/3/25"],
        ["04/03/2021", "25/03/2021"],
        ["3/4/21", "3/25/21 4:00 PM"],
        ["04.03.2021", "25.03.2021"],
        ["4 Mar 2021", "March 25, 2021"],
        [44259, 44280],
        [20210304, 20210325],
    ],
)
def test_the_only_date_column_orders_the_loans_and_is_no_feature(cells):
    table = learn(book(issue_date=cells))
    assert table.dates[:2].tolist() == [MARCH_4_2021, MARCH_4_2021 + 21]
    assert "issue_date" in table.schema.ignored


def test_a_frames_months_are_dates():
    frame = book().assign(issued=pd.period_range("2021-03", periods=ROWS, freq="M"))
    assert learn(frame).dates[0] == MARCH_4_2021 - 3


def test_an_ambiguous_order_of_day_and_month_is_asked_about():
    frame = book(issued=["04/03/2021", "05/03/2021"])
    with pytest.raises(DataError, match=r"'issued', rows 1, .*day_first"):
        learn(frame)
    assert learn(frame, day_first=True).dates[0] == MARCH_4_2021


def test_of_several_dates_the_one_named_for_a_loans_start_orders_them():
    dates = ["2001-01-05", "2002-02-06"]
    assert learn(book(last_payment=dates, issued=dates)).schema.date == "issued"
    unclear = learn(book(last_payment=dates, issued=["04/03/2021", "05/03/2021"]))
    assert unclear.dates is None
    assert "name it with --date" in " ".join(unclear.warnings)


def test_a_birth_date_or_one_of_two_dates_orders_nothing_unasked():
    dates = ["2001-01-05", "2002-02-06"]
    assert learn(book(BirthDate=dates)).dates is None
    assert learn(book(a=dates, b=dates)).dates is None
    assert note(learn(book(a=dates, b=dates), date="B"), "b").role == "date"
