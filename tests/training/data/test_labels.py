import pandas as pd
import pytest

from scarf_core.errors import DataError
from tests.training.data.loan_files import ROWS, book, learn, warned
from training.data import ColumnRules, table_from_frame


@pytest.mark.parametrize(
    "cells",
    [
        [0, 1, 1],
        [0.0, 1.0, 1.0],
        [False, True, True],
        ["No", "YES", "yes"],
        ["good", "Bad", "bad "],
    ],
)
def test_labels_that_say_which_is_bad_need_no_flag(cells):
    assert learn(book(defaulted=[*cells, *cells[:1] * 2])).labels[:3].tolist() == [0, 1, 1]


def test_other_labels_need_the_bad_one_named():
    with pytest.raises(DataError, match="--bad"):
        learn(book(defaulted=[1, 2]))
    assert learn(book(defaulted=[1, 2]), bad="1").schema.classes == ("2", "1")


def test_rows_with_no_label_or_a_stray_one_are_counted_and_named():
    table = learn(book(defaulted=["", "NA", "godo"] + ["good", "bad"] * ROWS))
    assert (table.schema.classes, len(table.rows)) == (("good", "bad"), ROWS - 3)
    assert warned(table, "2 row(s) with no label", "rows 1, 2")
    assert warned(table, "1 row(s)", "'godo'", "row 3")


def test_a_rare_grade_of_a_scale_is_a_class():
    table = learn(book(defaulted=[10] * 5 + [7, 8, 9] * ROWS))
    assert table.schema.classes == ("7", "8", "9", "10")


def test_several_frequent_labels_beside_the_bad_one_need_classes():
    frame = book(defaulted=["Paid", "Current", "Lost", "Paid"])
    with pytest.raises(DataError, match="several others"):
        learn(frame, bad="lost")
    table = learn(frame, classes=("Paid", "Lost"))
    assert table.labels[:3].tolist() == [0, 1, 0]
    assert warned(table, "50 row(s)", "'current'")


def test_a_target_named_for_good_news_is_questioned():
    from_name = book().rename(columns={"defaulted": "repaid"})
    with pytest.raises(DataError, match=r"named 'repaid'.*--bad"):
        table_from_frame(from_name, ColumnRules("repaid"))
    assert table_from_frame(from_name, ColumnRules("repaid", bad="0")).schema.classes == ("1", "0")


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (book(defaulted=[0]), "only one class.*10 or more"),
        (book()[:99], "99 labelled.*at least 100"),
        (book(defaulted=[1] * 9 + [0] * ROWS), "Only 9.*10 or more"),
        (book(defaulted=["a", "b", "Refer"]), "'refer'"),
        (book(defaulted=range(ROWS)), "limit is 50 classes"),
    ],
)
def test_labels_that_cannot_be_learnt_from_are_refused(frame, message):
    with pytest.raises(DataError, match=message):
        learn(frame)


def test_without_inference_every_label_is_a_class():
    frame = book(defaulted=["a", "b", "b", "a", "none"])[:5]
    assert learn(frame, infer=False, min_rows=1, min_class_rows=1).schema.classes == (
        "a",
        "b",
        "none",
    )


@pytest.mark.parametrize("cells", [[1, 1, 1, 0], ["yes", "yes", "yes", "no"]])
def test_a_bad_label_that_most_loans_have_is_asked_about(cells):
    with pytest.raises(DataError, match=r"75%.*--bad"):
        learn(book(defaulted=cells))
    assert learn(book(defaulted=cells), bad=str(cells[-1])).labels.mean() == 0.25
    assert learn(book(defaulted=cells), good=str(cells[-1])).labels.mean() == 0.75


def test_a_small_majority_is_asked_about_unless_its_word_is_bad():
    with pytest.raises(DataError, match=r"55%.*--bad"):
        learn(book(defaulted=[1] * 11 + [0] * 9))
    assert not warned(learn(book(defaulted=["bad"] * 4 + ["good"])), "--bad")


@pytest.mark.parametrize(
    "cells", [["0", ".00", "1.00"], ["0,0", "0e0", "1.00E+00"], ["0", "False", "1", "0"]]
)
def test_spellings_of_one_label_are_one(cells):
    table = learn(book(defaulted=cells))
    assert (table.schema.classes, table.labels[:3].tolist()) == (("0", "1"), [0, 0, 1])
    assert [table.schema.class_index(own) for own in (*cells[:3], True)] == [0, 0, 1, 1]


def test_a_dash_can_be_a_label():
    frame = book(defaulted=["+", "+", "-"])
    with pytest.raises(DataError, match=r"'\+', '-'.*--bad"):
        learn(frame)
    assert learn(frame, bad="+").schema.classes == ("-", "+")


def test_a_lenders_own_definition_of_default():
    frame = book(defaulted=["Paid", "Current", "Lost", "Paid early", "Late 90"])
    table = learn(frame, bad=("lost", "Late 90"), good=("Paid", "Paid early"))
    assert (table.schema.classes, table.labels[:4].tolist()) == (("Paid", "Lost"), [0, 1, 0, 1])
    assert warned(table, "40 row(s)", "'current'")
    assert (table.schema.class_index("LATE 90"), table.schema.is_undecided("Current")) == (1, True)
    with pytest.raises(DataError, match="both name 'lost'"):
        learn(frame, bad="Lost", good=("Paid", "lost"))


def test_a_rare_label_is_asked_about_if_it_could_be_many_of_the_defaults():
    frame = pd.concat([book()] * 5).assign(defaulted=["bad"] * 30 + ["lost"] * 8 + ["good"] * 962)
    for named in ({}, {"bad": "bad"}):
        with pytest.raises(DataError, match=r"8 rows.*'lost'.*--bad and --good"):
            learn(frame, **named)
    assert learn(frame, bad=("bad", "lost")).labels.sum() == 38
    assert len(learn(frame, bad="bad", good="good").labels) == 992
    assert warned(learn(frame.assign(defaulted=["bad"] * 200 + ["x"] * 8 + ["good"] * 792)), "'x'")
