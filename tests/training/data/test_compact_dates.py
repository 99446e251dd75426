"""Dates that are written as one number."""

import numpy as np
import pandas as pd
import pytest

from tests.training.data.loan_files import ROWS, book, learn, note, warned
from training.data.rules import OpenQuestionError

EPOCH = pd.Timestamp("1970-01-01")


def dates(start):
    return pd.date_range(start, periods=ROWS, freq="4D")


@pytest.mark.parametrize("start", ["1993-07-05", "1999-03-02", "2003-01-15", "2019-06-01"])
@pytest.mark.parametrize("form", ["%y%m%d", "%d%m%y", "%m%d%y", "%d%m%Y", "%m%d%Y"])
@pytest.mark.parametrize("kind", [str, int])
def test_six_or_eight_digits_are_dates(start, form, kind):
    frame = book(issued=map(kind, dates(start).strftime(form)))
    for table in (learn(frame), learn(frame, date="issued")):
        np.testing.assert_array_equal(table.dates, (dates(start) - EPOCH).days)
        assert note(table, "issued").role == "date"
        assert warned(table, "'issued'", "in the form")


@pytest.mark.parametrize("epoch", ["1899-12-30", "1960-01-01"])
@pytest.mark.parametrize("start", ["2015-02-01", "2018-01-01"])
def test_a_count_of_days_is_not_taken_for_them(epoch, start):
    """42036 to 42832 would all pass for days of April."""
    table = learn(book(date=(dates(start) - pd.Timestamp(epoch)).days))
    np.testing.assert_array_equal(table.dates, (dates(start) - EPOCH).days)


def test_nor_are_months_beside_a_placeholder():
    months = pd.date_range("2008-01-01", periods=49, freq="MS")
    table = learn(book(date=[*map(int, months.strftime("%Y%m")), 999_999]), date="date")
    np.testing.assert_array_equal(table.dates[:50], [*(months - EPOCH).days, np.nan])


def test_an_order_that_the_cells_do_not_show_is_asked_for():
    frame = book(date=[f"{day:02}{month:02}2021" for day in range(1, 13) for month in (3, 4)])
    with pytest.raises(OpenQuestionError, match="day_first"):
        learn(frame, date="date")
    assert (
        learn(frame, date="date", day_first=True).dates[0]
        == (pd.Timestamp("2021-03-01") - EPOCH).days
    )
