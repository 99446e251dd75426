import csv

import numpy as np
import pandas as pd
import pytest

from scarf_core.errors import SettingsError
from training.data import TableWriter


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.CSV.gz", "out.parquet"])
def test_floats_and_text_round_trip_exactly(name, tmp_path):
    numbers = np.append(np.random.default_rng(0).standard_cauchy(50), [np.nan, -1e-300])
    texts = ['a,"b"\nc', "d\te"] * 26
    with TableWriter(tmp_path / name, ["x", "text"]) as writer:
        writer.write({"x": numbers[:9], "text": texts[:9]})
        writer.write({"x": numbers[9:], "text": texts[9:]})
    if "parquet" in name:
        frame = pd.read_parquet(tmp_path / name)
    else:
        separator = "\t" if "tsv" in name else ","
        frame = pd.read_csv(tmp_path / name, sep=separator, dtype=object)
    np.testing.assert_array_equal([float(cell) for cell in frame["x"]], numbers)
    assert frame["text"].tolist() == texts


def test_text_that_a_spreadsheet_would_run_stays_text(tmp_path):
    risky = ["=1+1", "+1", "-a", "@x", "\tx", "\rx"]
    with TableWriter(tmp_path / "out.csv", ["=id"]) as writer:
        writer.write({"=id": [*risky, "-1.5", None]})
    with (tmp_path / "out.csv").open(newline="") as file:
        cells = [cell for (cell,) in csv.reader(file)]
    assert cells == ["'=id", *(f"'{cell}" for cell in risky), "-1.5", ""]


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("x\nold")
    with pytest.raises(KeyError), TableWriter(path, ["x"]) as writer:
        writer.write({"y": [1]})
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "x\nold")


@pytest.mark.parametrize(("name", "message"), [("a.xlsx", "workbook"), ("no/a.csv", "folder")])
def test_a_file_that_cannot_be_written_is_refused(name, message, tmp_path):
    with pytest.raises(SettingsError, match=message), TableWriter(tmp_path / name, ["x"]):
        pass
