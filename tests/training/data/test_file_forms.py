import csv
import gzip
import io
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from scarf_core.errors import DataError
from tests.training.data.loan_files import (
    ROWS,
    as_text,
    book,
    learn,
    load,
    saved,
    scored_rows,
    values,
    warned,
)
from training.data import ColumnRules, load_table, read_applications
from training.data.files.opening import open_table
from training.data.files.source import Layout


def workbook(*sheets):
    """Each sheet is a name and its rows."""
    excel = openpyxl.Workbook()
    excel.remove(excel.active)
    for name, rows in sheets:
        sheet = excel.create_sheet(name)
        for row in rows:
            sheet.append(row)
    content = io.BytesIO()
    excel.save(content)
    return content.getvalue()


def sheet_rows(frame):
    return [list(frame.columns), *map(list, frame.itertuples(index=False))]


def written(write, **options):
    content = io.BytesIO()
    write(content, **options)
    return content.getvalue()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def with_line(text, place, line):
    lines = text.splitlines()
    lines.insert(place, line)
    return "\n".join(lines)


FORMS = {
    "tabs": lambda b: as_text(b, "\t"),
    "spaces": lambda b: as_text(b, " "),
    "decimal commas": lambda b: as_text(b, ";").replace(".", ","),
    "all quoted": lambda b: as_text(b, quoting=csv.QUOTE_ALL),
    "space after separator": lambda b: as_text(b).replace(",", ", "),
    "trailing separator": lambda b: as_text(b).replace("\n", ",\n"),
    "old mac line ends": lambda b: as_text(b).replace("\n", "\r"),
    "byte order mark": lambda b: as_text(b).encode("utf-8-sig"),
    "utf-16": lambda b: as_text(b, "\t").encode("utf-16"),
    "utf-16 unmarked": lambda b: as_text(b).encode("utf-16-le"),
    "windows-1252": lambda b: as_text(b).encode("cp1252"),
    "gzip": lambda b: gzip.compress(as_text(b).encode()),
    "zip": lambda b: zipped({"export.txt": as_text(b, "\t").encode("utf-16")}),
    "zipped folder": lambda b: zipped(
        {"q1/": "", "q1/a.CSV": as_text(b), "q1/notes.txt": "Ours", "__MACOSX/q1/._a.CSV": "x"}
    ),
    "sep line": lambda b: "sep=^\n" + as_text(b, "^"),
    "titles": lambda b: "Loans that defaulted\nTarget,defaulted\n\n" + as_text(b),
    "group names": lambda b: ",Loan,,,Outcome\n" + as_text(b),
    "units": lambda b: with_line(as_text(b), 1, ",,EUR,EUR,"),
    "blank rows": lambda b: with_line(as_text(b), 9, " \n,,,,\n"),
    "repeated header": lambda b: with_line(as_text(b), 120, ",".join(b.columns)),
    "totals": lambda b: as_text(b) + "Total,,12345,678,1\n",
    "other case": lambda b: as_text(b).upper(),
    "parquet": lambda b: b.to_parquet(),
    "stata": lambda b: written(b.to_stata, write_index=False, version=118),
    "old stata": lambda b: written(b.to_stata, write_index=False),
    "stata with labels": lambda b: written(
        b.astype({"region": "category"}).to_stata, write_index=False, version=118
    ),
    "named like parquet": lambda b: as_text(b).replace("id,", "PAR180,", 1),
    "rule under the names": lambda b: with_line(as_text(b), 1, "--,------,------,-------,---"),
    "xlsx": lambda b: workbook(("Notes", [["defaulted", "1 is bad"]]), ("Loans", sheet_rows(b))),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_file_trains_and_scores_alike(form, tmp_path):
    plain = learn(book())
    table = load(tmp_path, FORMS[form](book()))
    np.testing.assert_array_equal(table.rows, plain.rows)
    np.testing.assert_array_equal(table.labels, plain.labels)
    np.testing.assert_array_equal(scored_rows(tmp_path / "loans.csv", plain.schema), plain.rows)


@pytest.mark.parametrize("name", ["loans.sas7bdat", "loans.xpt"])
def test_sas_files_read_as_their_csv(name):
    """ReadStat wrote them from the CSV's made-up loans."""
    folder, rules = Path(__file__).parents[2] / "fixtures" / "sas", ColumnRules("bad")
    table, plain = (load_table(folder / own, rules) for own in (name, "loans.csv"))
    assert table.schema == plain.schema
    assert table.dates is not None
    for part in ("rows", "labels", "dates"):
        np.testing.assert_array_equal(getattr(table, part), getattr(plain, part))


def test_blank_and_repeated_names_are_told_apart(tmp_path):
    text = as_text(book()).replace("id,region,amount,balance", ",region,sum,sum")
    names = [note.name for note in load(tmp_path, text).columns]
    assert names == ["unnamed_1", "region", "sum", "sum.1", "defaulted"]


def test_a_few_ragged_rows_are_left_out_by_line_and_many_are_refused(tmp_path):
    table = load(tmp_path, with_line(as_text(book()), 4, "1,2"))
    assert len(table.rows) == ROWS
    assert warned(table, "Line 5 has 2 cells")
    with pytest.raises(DataError, match="20 of 220 rows"):
        load(tmp_path, as_text(book()) + "1,2\n" * 20)


def test_a_workbooks_error_cell_is_reported_by_its_row(tmp_path):
    rows = sheet_rows(book())
    rows[3][2] = "#DIV/0!"
    table = load(tmp_path, workbook(("Loans", [[], [], *([None, *row] for row in rows)])))
    assert warned(table, "'amount'", "row 6")
    assert np.flatnonzero(np.isnan(values(table, "amount"))).tolist() == [2]
    assert list(next(iter(read_applications(tmp_path / "loans.csv", table.schema))).problems) == [2]


def test_a_number_stored_in_a_workbook_ignores_the_decimal_setting(tmp_path):
    table = load(tmp_path, workbook(("A", sheet_rows(book(rate=[1.234, "2,5"])))), decimal=",")
    assert values(table, "rate")[:2].tolist() == [1.234, 2.5]


def test_two_likely_sheets_need_a_choice(tmp_path):
    content = workbook(("A", sheet_rows(book())), ("B", sheet_rows(book()[:150])))
    with pytest.raises(DataError, match="--sheet"):
        load(tmp_path, content)
    assert len(load(tmp_path, content, sheet="b").rows) == 150


def with_hidden(content, name, state):
    excel = openpyxl.load_workbook(io.BytesIO(content))
    excel[name].sheet_state, excel.active = state, 1
    return written(excel.save)


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_if_it_is_named(state, tmp_path):
    old, new = ("Old", sheet_rows(book())), ("New", sheet_rows(book()[:150]))
    table = load(tmp_path, content := with_hidden(workbook(old, new), "Old", state))
    assert len(table.rows) == len(scored_rows(tmp_path / "loans.csv", table.schema)) == 150
    assert warned(table, "sheet 'New'")
    assert len(load(tmp_path, content, sheet="old").rows) == ROWS

    short = ("New", sheet_rows(book().drop(columns="balance")))
    path = saved(tmp_path, with_hidden(workbook(old, short), "Old", state))
    with pytest.raises(DataError, match=r"lacks the column.*'balance'"):
        scored_rows(path, table.schema)
    with pytest.raises(DataError, match="hidden sheet 'Old'"):
        load(tmp_path, with_hidden(workbook(old, ("Notes", [["Ask Jo"]])), "Old", state))


def far_off_cell():
    excel, content = openpyxl.Workbook(), io.BytesIO()
    excel.active["A1"] = excel.active["XFD1048576"] = "x"
    excel.save(content)
    return content.getvalue()


def one_string_in_every_cell():
    rows = b'<row><c t="s"><v>0</v></c></row>' * 100_000
    parts = {
        "xl/sharedStrings.xml": b"<sst><si><t>%s</t></si></sst>" % (b"x" * 32_000),
        "xl/worksheets/sheet1.xml": b"<worksheet><sheetData>%s</sheetData></worksheet>" % rows,
    }
    content = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(workbook(("A", [["x"]])))) as old,
        zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name, part in ({name: old.read(name) for name in old.namelist()} | parts).items():
            new.writestr(name, part)
    return content.getvalue()


def parquet_of(cells, **options):
    table = pa.table({"defaulted": cells})
    return written(lambda file: pq.write_table(table, file, store_schema=False, **options))


def long_text(kind):
    """80 MB, which Parquet stores in next to nothing."""
    return pa.chunked_array([pa.array([b"x" * 200_000] * 10, kind)] * 40)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b"", "empty"),
        (lambda: "a,defaulted\n", "no rows"),
        (lambda: np.random.default_rng(0).bytes(5000), "known format"),
        (lambda: "<html><table>", "known format"),
        (lambda: gzip.compress(as_text(book()).encode())[:-200], "damaged"),
        (lambda: book().to_parquet()[:-50], "damaged"),
        (lambda: workbook(("A", [[1]]))[:-50], "damaged"),
        (lambda: zipped({"a.csv": as_text(book()), "b.csv": as_text(book())}), "2 files"),
        (lambda: zipped({"a.parquet": book().to_parquet()}), "Parquet in a zip"),
        (lambda: zipped({"a.csv": as_text(book())})[:-50], "damaged"),
        (lambda: zipped({"a.csv": as_text(book())}, zipfile.ZIP_BZIP2), "Unpack it"),
        (lambda: zipped({"a.csv": b"\n" * (80 << 20)}), "unpacks"),
        (lambda: gzip.compress(b"\n" * (1 << 20)) * 80, "unpacks"),
        (lambda: gzip.compress(b"\n" * (1 << 20)) * 80 + b"never reached" * 100_000, "unpacks"),
        (lambda: "defaulted" + ",x" * 6000, "limit is 5,000"),
        (lambda: "x" * 2_000_000, "longer than the limit"),
        (far_off_cell, "far-off"),
        (one_string_in_every_cell, "limit of"),
        (
            lambda: parquet_of(pa.DictionaryArray.from_arrays([0] * 20_000, ["x" * 200_000])),
            "limit",
        ),
        (lambda: parquet_of(long_text(pa.binary(200_000))), "limit"),
        (lambda: parquet_of(pa.table({"a": long_text(pa.string())}).to_struct_array()), "limit"),
        (
            lambda: parquet_of(
                long_text(pa.string()),
                use_dictionary=False,
                column_encoding="DELTA_BYTE_ARRAY",
            ),
            "limit",
        ),
        (lambda: parquet_of(pa.nulls(40_000_000, pa.int8())), "limit"),
        (lambda: "% Loans\n@RELATION loans\n@attribute defaulted {0,1}\n", "is ARFF"),
        (lambda: book().to_json(orient="records"), "is JSON"),
        (lambda: gzip.compress(book().to_parquet()), "Parquet in gzip"),
        (lambda: FORMS["stata"](book())[:900], "Stata file is damaged"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(content, message, tmp_path):
    with pytest.raises(DataError, match=message):
        load(tmp_path, content())


def test_a_misspelt_column_gets_the_nearest_name_even_under_a_row_of_codes(tmp_path):
    path = saved(tmp_path, ",X1,X2,X3,Y\n" + as_text(book()))
    with pytest.raises(DataError, match="Did you mean 'defaulted'"):
        load_table(path, ColumnRules("defalted"))


def test_utf_8_with_one_currency_sign_is_not_taken_for_another_encoding(tmp_path):
    (path := tmp_path / "one.csv").write_text("amount,score\n€17200,700\n")
    with open_table(path, ["amount"], Layout()) as source:
        assert (source.encoding, source.warnings) == ("utf_8", [])
