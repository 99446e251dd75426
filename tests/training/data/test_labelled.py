"""Recalibration and whatif read a later file's outcomes through one function."""

import pytest

from scarf_core.errors import DataError
from scarf_core.labels import UNBOOKED, UNDECIDED
from tests.training.data.loan_files import as_text, book, learn, saved
from training.data.files.source import Layout
from training.data.labelled import read_labelled
from training.data.named_labels import NamedLabels


def labels_of(tmp_path, outcomes, good=None, bad=None, **more):
    path = saved(tmp_path, as_text(book().head(len(outcomes)).assign(defaulted=outcomes)))
    named = NamedLabels.of(good, bad)
    return read_labelled(path, learn(book()).schema, None, Layout(), named, **more).labels.tolist()


def test_flags_add_to_the_labels_of_training(tmp_path):
    outcomes = ["0", "1.0", "Late", "not_booked"]
    assert labels_of(tmp_path, outcomes, bad=["late"]) == [0, 1, 1, UNBOOKED]
    assert labels_of(tmp_path, outcomes, ["0"], ["late"]) == [0, UNDECIDED, 1, UNDECIDED]


@pytest.mark.parametrize("label", ["late", ""])
def test_an_unknown_label_is_refused_by_its_line(label, tmp_path):
    with pytest.raises(DataError, match=r"Line 4, column 'defaulted'.*--bad"):
        labels_of(tmp_path, ["0", "1", label])


def test_a_blank_may_mean_no_outcome_yet(tmp_path):
    assert labels_of(tmp_path, ["0", "", "1"], may_be_blank=True) == [0, UNDECIDED, 1]
