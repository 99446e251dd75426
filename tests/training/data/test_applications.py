import tracemalloc

import numpy as np
import pytest

from scarf_core.errors import DataError
from scarf_core.schema import UNSEEN
from tests.training.data.loan_files import as_text, book, learn, saved, scored_rows
from training.data import code_frame, read_applications


@pytest.fixture(scope="module")
def schema():
    return learn(book()).schema


def test_columns_match_in_any_order_and_rows_equal_the_services(schema, tmp_path):
    path = saved(tmp_path, "Balance ,extra,AMOUNT,Region\nnull,x,0.1,zÜrich\n-3,y,,Mars\n")
    applications = [{"amount": 0.1, "region": "Zürich"}, {"balance": -3, "region": "Mars"}]
    rows = scored_rows(path, schema)
    np.testing.assert_array_equal(rows, [schema.code_row(each) for each in applications])
    assert rows[1, 0] == UNSEEN


def test_a_bad_row_is_a_problem_for_that_row_only(schema, tmp_path):
    text = (
        "id,region,amount,balance\n"
        '001,"North\nEast",1,2\n'
        "002,NA,secret,2\n"
        "003,NA,1\n"
        '004,"NA,1,2\n'
        "005,NA,1,200,2\n"
        "006,NA,1e999,2\n"
        '007,"NA",5,6\n'
    )
    stream = read_applications(saved(tmp_path, text), schema, chunk_rows=4)
    first, second = stream
    assert [*first.lines, *second.lines] == [2, 4, 5, 6, 7, 8, 9]
    assert (list(first.problems), list(second.problems)) == ([1, 2, 3], [0, 1])
    assert "Line 4, column 'amount'" in first.problems[1]
    assert "secret" not in first.problems[1]
    assert np.isnan(first.rows[1:]).all()
    assert (stream.id_column, second.ids[2], second.rows[2].tolist()) == ("id", "007", [0, 5, 6])


def test_an_ambiguous_number_is_a_problem_until_the_mark_is_given(schema, tmp_path):
    path = saved(tmp_path, "region;amount;balance\nNA;1.250;3\nNA;7;3\n")
    (chunk,) = read_applications(path, schema)
    assert list(chunk.problems) == [0]
    assert scored_rows(path, schema, decimal=",")[0, 1] == 1250


def test_an_absent_feature_is_refused_before_any_row(schema, tmp_path):
    with pytest.raises(DataError, match=r"'amount'.*nearest.*'amuont'"):
        read_applications(saved(tmp_path, "region,amuont,balance\nNA,1,2\n"), schema)


def test_a_frame_with_an_unreadable_cell_is_refused(schema):
    with pytest.raises(DataError, match="Row 2, column 'amount'"):
        code_frame(book(amount=[1.0, np.inf]), schema)


def test_memory_does_not_grow_with_the_file(schema, tmp_path):
    header, rows = as_text(book()).split("\n", 1)
    peaks = []
    for copies in (210, 630):
        path = saved(tmp_path, f"{header}\n{rows * copies}")
        tracemalloc.start()
        count = sum(len(chunk.rows) for chunk in read_applications(path, schema))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert count == 200 * copies
    assert peaks[1] < 1.3 * peaks[0]
