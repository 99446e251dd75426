"""Numbers that a format holds with few bits, or behind a label."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.training.data.loan_files import (
    ROWS,
    book,
    feature,
    learn,
    load,
    saved,
    scored_rows,
    values,
)
from tests.training.data.test_file_forms import sheet_rows, workbook, written
from training.data import code_frame
from training.data.files.statistical import _restored
from training.estimator import ScarfClassifier

SHARES = [0.4, 0.35, 0.1, 0.7, 12.3]
CAST = float(np.float32(-999.9))


def stata(frame, **labels):
    return written(frame.to_stata, write_index=False, version=118, value_labels=labels)


@pytest.mark.parametrize(
    "kind", ["float32", "float16", "Float32", "float32[pyarrow]", "Sparse[float32]", "mixed"]
)
def test_a_frames_narrow_floats_are_the_decimals_that_they_print_as(kind):
    frame = book(share=SHARES)
    narrow = frame.share.astype("float32" if kind == "mixed" else kind)
    if kind == "mixed":
        narrow = pd.Series(list(narrow.to_numpy()), dtype=object)
    np.testing.assert_array_equal(learn(frame.assign(share=narrow)).rows, learn(frame).rows)


@pytest.mark.parametrize(
    "write", [pd.DataFrame.to_parquet, stata, lambda b: workbook(("A", sheet_rows(b)))]
)
def test_a_files_float32_is_too(write, tmp_path):
    frame = book(share=np.random.default_rng(0).integers(1, 10**6, ROWS) / 1000)
    table = load(tmp_path, write(frame.astype({"share": "float32"})))
    np.testing.assert_array_equal(table.rows, learn(frame).rows)


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame, lambda rows: [*map(list, rows)]])
def test_an_estimators_float32_array_is_too(wrap):
    frame = book(share=SHARES)
    numbers = frame[["share", "balance"]].to_numpy()
    rule = {"code": "HIGH", "when": "x0 > 0.4", "action": "decline", "text": "High"}
    fitted = ScarfClassifier(family="boosted", trees=10, rules=[rule]).fit(numbers, frame.defaulted)
    assert fitted.decide(wrap(numbers.astype("float32"))).equals(fitted.decide(numbers))


def test_a_formulas_result_is_what_the_sheet_shows(tmp_path):
    cells = [1 - 0.9, 1.1 * 1.1 - 1, 1 / 3, 1234.5678901234]
    table = load(tmp_path, workbook(("A", sheet_rows(book(share=cells)))))
    assert values(table, "share")[:4].tolist() == [0.1, 0.21, 1 / 3, 1234.5678901234]


@pytest.mark.parametrize(("code", "other"), [(-999.9, CAST), (CAST, -999.9), (99_999_999.0, 1e8)])
def test_a_special_code_is_found_on_either_side_of_a_float32(code, other):
    """Release 1.1 stored the cast of a code that it met in a float32 column."""
    table = learn(book(share=SHARES))
    share = replace(feature(table, "share"), special_codes=(code,))
    schema = replace(table.schema, features=(share,))
    assert [schema.code_row({"share": sent}) for sent in (code, other, str(other))] == [[code]] * 3
    for cells in (np.float64([code, other]), np.float32([code, other])):
        assert code_frame(pd.DataFrame({"share": cells}), schema).tolist() == [[code]] * 2
    assert schema.code_row({"share": -999.9001}) == [-999.9001]


@pytest.mark.parametrize("length", [4, 5, 6])
def test_a_short_sas_number_is_the_decimal_that_was_cut(length):
    meant = np.array([*SHARES, -999.9, 0, 4096, np.nan])
    lost = 8 * (8 - length)
    cut = (meant.view(np.uint64) >> lost << lost).view(np.float64)
    np.testing.assert_array_equal(_restored(cut, length, is_xport=False), meant)


@pytest.mark.parametrize("labels", [{0: "none"}, {0: "never late", 6: "six or more"}])
def test_stata_labels_on_a_few_numbers_leave_them_numbers(labels, tmp_path):
    frame = book(late=[0, 0, 0, 0, 1, 2, 3, 4, 5, 6, 0])
    table = load(tmp_path, stata(frame, late=labels))
    np.testing.assert_array_equal(table.rows, learn(frame).rows)
    few = saved(tmp_path, stata(frame[:2], late=labels), "few.dta")
    np.testing.assert_array_equal(scored_rows(few, table.schema), table.rows[:2])


def test_stata_labels_name_categories_and_gaps(tmp_path):
    frame = book(home=[1, 2, 3], months=[-9, -9, -9, -9, *range(40)])
    labels = {"home": {1: "own", 2: "rent", 3: "rent"}, "months": {-9: "refused", 0: "new"}}
    table = load(tmp_path, stata(frame, **labels))
    assert feature(table, "home").levels == ("own", "rent")
    np.testing.assert_array_equal(values(table, "months"), frame.months.mask(frame.months < 0))
    np.testing.assert_array_equal(scored_rows(tmp_path / "loans.csv", table.schema), table.rows)


def test_a_long_stata_file_may_have_its_first_gap_late(tmp_path):
    frame = pd.concat([book(late=range(7))] * 11, ignore_index=True).astype({"late": "Int16"})
    frame.loc[2100, "late"] = None
    np.testing.assert_array_equal(load(tmp_path, stata(frame)).rows, learn(frame).rows)
