"""Tables that look ordinary and are not: each is read rightly, doubted by name, or refused."""

import numpy as np
import pandas as pd
import pytest

from scarf_core.errors import DataError, FeatureError
from tests.training.data.loan_files import (
    ROWS,
    as_text,
    book,
    feature,
    learn,
    load,
    note,
    saved,
    scored_rows,
    shuffled,
    values,
    warned,
)
from training.data import ColumnRules, load_table, read_applications

JULY_1_2022 = 19_174
RNG = np.random.default_rng(5)
AMOUNTS = [str(20_000 + 700 * step) for step in range(60)]


def test_a_few_stray_numbers_leave_words_a_category():
    trend = [*RNG.choice(["up", "level", "down"], 1960), *map(str, range(1000, 5000, 100))]
    table = learn(pd.concat([book()] * 10).assign(trend=trend))
    assert feature(table, "trend").kind == "category"
    assert warned(table, "'trend'", "rows 1961, ")


def test_a_padded_amount_is_a_number_and_padded_codes_are_a_doubt():
    rents, codes = [f"{50 * n:07}" for n in range(1, 60)], [f"{17 * n:04}" for n in range(60)]
    table = learn(book(miete=rents, filiale=codes))
    assert (values(table, "miete")[1], feature(table, "filiale").kind) == (100, "category")
    assert warned(table, "'miete'", "[kinds]")
    assert warned(table, "'filiale'", "[kinds]")
    assert feature(table, "filiale").code(17) == feature(table, "filiale").code("0017") == 1


@pytest.mark.parametrize(
    ("cells", "codes"),
    [
        ([-7777, -5555, *range(12)], (-7777, -5555)),
        ([365_243, *range(-9000, -100, 450)], (365_243,)),
        ([-4444, -9, 123_456, *range(20)], (-4444, -9, 123_456)),
        ([-999.99, *range(12)], (-999.99,)),
        ([12, 24, 36, 48, 60, 360], ()),
        ([12, 24, 36, 48, 60, 777], (777,)),
        ([1_000_000, *[88_888, *range(9)] * ROWS], (88_888,)),
        ([0, 5000], ()),
        ([0, 1, 2, 4, 8, 16, 32, 64], ()),
        ([70_000, *list(range(9)) * ROWS], ()),
    ],
)
def test_a_frequent_value_far_from_the_rest_is_a_code(cells, codes):
    assert feature(learn(book(x=cells)), "x").special_codes == codes


@pytest.mark.parametrize(
    "cells",
    [
        7_000_000 + RNG.integers(1, 500, ROWS).cumsum(),
        RNG.integers(1, 20, ROWS).cumsum()[::-1],
        shuffled(RNG.integers(1, 6, ROWS).cumsum()),
    ],
)
def test_ids_are_known_by_their_values(cells):
    assert note(learn(book(vertrag=cells)), "vertrag").detail == "an id"


def test_a_table_sorted_by_a_measurement_keeps_it_with_a_doubt():
    table = learn(book(ingreso=np.unique(RNG.lognormal(13, 0.6, ROWS).astype(int))))
    assert "ingreso" in table.schema.positions
    assert warned(table, "'ingreso'", "--drop")


@pytest.mark.parametrize(
    "cells",
    [
        ["2022Q3", "2021-q4"],
        ["Q3 2022", "Q1/2021"],
        ["2022m7", "2021m12"],
        ["2022年7月1日", "2021年12月3日"],
        ["jul-2022", "dic-2021"],
        ["1. Juli 2022", "3. März 2021"],
        ["1 de julio de 2022", "3 de enero de 2021"],
        ["01JUL2022:00:00:00", "03DEC2021:10:11:12"],
        ["Jul-22", "Dec-21"],
        ["1st July 2022", "Dec 3rd, 2021"],
        ["01-Jul-22", "03-Dec-21"],
        ["07/2022", "12/2021"],
        ["1. 7. 2022", "13. 12. 2021."],
        ["2022-Jul-01", "2021-Dec-03"],
        ["Friday, July 1, 2022", "Fri 3 Dec 2021"],
        ["Jul '22", "Dec '21"],
        ["2022-07-01 10:11:12 EST", "2021-12-03-10.11.12.000000"],
    ],
)
def test_periods_and_other_languages_are_dates(cells):
    dates = learn(book(x=cells)).dates
    assert dates[0] == JULY_1_2022 > dates[1]


def test_days_since_1960_are_read_so_with_a_doubt():
    table = learn(book(booked_date=[JULY_1_2022 + 3653, 22_000]))
    assert table.dates[0] == JULY_1_2022
    assert warned(table, "'booked_date'", "1960")


def test_dates_in_an_unknown_form_are_a_doubt():
    assert warned(learn(book(x=[f"2022-W{week}" for week in range(1, 9)])), "'x'", "dates")


@pytest.mark.parametrize("placeholder", ["9999-12-31", "0001-01-01", "1900-01-01", "2099-12-31"])
@pytest.mark.parametrize("compact", [False, True])
def test_a_placeholder_is_no_loans_date(placeholder, compact):
    cells = [placeholder, *(f"2022-07-{day:02}" for day in range(1, 9))]
    if compact:
        cells = [int(cell.replace("-", "").replace("00010101", "0")) for cell in cells]
    table = learn(book(issue_date=cells))
    assert (np.nanmin(table.dates), np.nanmax(table.dates)) == (JULY_1_2022, JULY_1_2022 + 7)
    assert warned(table, "'issue_date'", "placeholders")


def test_dotted_dates_obey_the_setting_then_the_cells():
    frame = book(issued=["07.01.2022", "07.02.2022"])
    assert learn(frame, day_first=False).dates[0] == JULY_1_2022
    assert learn(book(issued=["07.01.2022", "07.20.2022"])).dates[0] == JULY_1_2022
    assert learn(frame).dates[0] == JULY_1_2022 - 175
    assert warned(learn(frame), "'issued'", "day_first")


@pytest.mark.parametrize("unit", ["lacs", "tsd"])
@pytest.mark.parametrize("with_unit", [2, 30, 140])
def test_a_unit_on_some_cells_is_never_ignored(unit, with_unit):
    table = learn(book(x=[*(f"1.{n} {unit}" for n in range(with_unit)), *AMOUNTS]))
    assert warned(table, "'x'", "rows 1, 2")
    if "x" in table.schema.positions and feature(table, "x").kind == "number":
        assert np.nanmin(values(table, "x")) == 20_000


def test_a_version_takes_only_the_unit_that_it_was_trained_with(tmp_path):
    schema = learn(book(x=[f"{cell} eur" for cell in AMOUNTS]), features=("x", "amount")).schema
    path = saved(tmp_path, "amount,x\n1,5 eur\n1,5\n1,5 tsd\n1 tsd,5\n")
    (chunk,) = read_applications(path, schema)
    assert chunk.rows[:2, 1].tolist() == [5, 5]
    assert ["a unit" in why for why in chunk.problems.values()] == [True, True]


def test_a_workbooks_fraction_is_not_taken_for_the_percentage_of_training(tmp_path):
    schema = learn(book(x=["13.5%", "7%"]), features=("x", "amount")).schema
    pd.DataFrame({"amount": [1], "x": [0.135]}).to_excel(tmp_path / "a.xlsx", index=False)
    (chunk,) = read_applications(tmp_path / "a.xlsx", schema)
    assert "percentage" in chunk.problems[0]


def test_a_version_remembers_its_decimal_mark_until_a_file_shows_another(tmp_path):
    frame = book(debt=["28.519", "950"], rate=["0,5", "2,25"]).drop(columns="amount")
    schema = load(tmp_path, as_text(frame, "\t"), features=("debt", "rate")).schema
    stream = read_applications(saved(tmp_path, "debt\trate\n48.500\t1\n"), schema)
    assert next(iter(stream)).rows.tolist() == [[48_500, 1]]
    assert "as in training" in stream.warnings[0]
    assert schema.code_row({"debt": "48.500", "rate": "0,5"}) == [48_500, 0.5]
    assert schema.code_row({"debt": 48.5, "rate": "0.5"}) == [48.5, 0.5]
    assert scored_rows(saved(tmp_path, "debt,rate\n48.500,0.5\n"), schema)[0, 0] == 48.5
    assert scored_rows(saved(tmp_path, "debt,rate\n48.500,1\n"), schema, decimal=".")[0, 0] == 48.5


@pytest.mark.parametrize("cells", [[False, True], [0, 1], ["N", "Y"], ["no", "TRUE", "0", "1"]])
def test_true_is_one_value_in_files_and_requests(cells, tmp_path):
    table = learn(book(x=cells), features=("x", "amount"))
    no, yes = values(table, "x")[:2]
    assert set(values(table, "x")) == {no, yes} == {0, 1}
    spellings = [True, 1, 1.0, "1", "Yes", "WAHR", False, 0, "false", "n"]
    assert [feature(table, "x").code(own) for own in spellings] == [yes] * 6 + [no] * 4
    path = saved(tmp_path, "amount,x\n" + "".join(f"1,{own}\n" for own in spellings))
    assert scored_rows(path, table.schema)[:, 1].tolist() == [yes] * 6 + [no] * 4


def test_only_a_flag_takes_spellings_of_true():
    table = learn(book(side=["N", "S"], count=[0, 1, 2]))
    assert feature(table, "side").code("0") == -1
    with pytest.raises(FeatureError, match="a boolean"):
        feature(table, "count").code(True)


def test_a_row_of_dashes_is_skipped_and_an_empty_column_is_warned_of(tmp_path):
    text = "region,amount,balance\n------,------,---\nNA,,2\n,-,-\nNA,,3\n"
    stream = read_applications(saved(tmp_path, text), learn(book()).schema)
    assert [chunk.lines.tolist() for chunk in stream] == [[3, 5]]
    assert stream.warnings == ["No row has a value in 'amount'. Check the export."]


def test_a_pandas_category_of_numbers_is_a_category(tmp_path):
    frame = book(x=[3, 11, 7]).astype({"x": "category"})
    for table in (learn(frame), load(tmp_path, frame.to_parquet())):
        assert feature(table, "x").levels == ("11", "3", "7")


def test_only_a_close_name_is_suggested():
    schema = learn(book()).schema
    for name, ending in (("balanse", "Did you mean 'balance'?"), ("bankrupt", "'bankrupt'.")):
        with pytest.raises(FeatureError) as raised:
            schema.code_row({name: 1})
        assert str(raised.value).endswith(ending)


@pytest.mark.parametrize(
    ("name", "cells", "is_warned"),
    [
        ("home_zip", [1, 2, 3], True),
        ("x", [f"{2100 + 313 * n:05}" for n in range(20)], True),
        ("x", [10_117 + 1_313 * n for n in range(40)], True),
        ("x", [f"LS{n} 4AP" for n in range(20)], True),
        ("x", range(10_000, 90_000, 2_500), False),
        ("x", [f"{grade}{n}" for grade in "ABCD" for n in range(5)], False),
    ],
)
def test_a_postcode_is_pointed_out(name, cells, is_warned):
    assert warned(learn(book(**{name: cells})), repr(name), "postcode") == is_warned


@pytest.mark.parametrize("columns", [["defaulted", "balance", "amount"], list(book())])
def test_a_file_with_no_header_needs_the_flag(columns, tmp_path):
    frame = book(region=["North", "South", "East"])[columns]
    path = saved(tmp_path, frame.to_csv(index=False, header=False))
    target = f"column_{columns.index('defaulted') + 1}"
    for wanted in ("0", "1", target):
        with pytest.raises(DataError, match="--no-header"):
            load_table(path, ColumnRules(wanted))
    table = load_table(path, ColumnRules(target, no_header=True))
    np.testing.assert_array_equal(table.rows, learn(frame).rows)
    np.testing.assert_array_equal(scored_rows(path, table.schema, no_header=True), table.rows)
    shifted = saved(tmp_path, frame.to_csv(header=False), "shifted.csv")
    with pytest.raises(DataError, match="columns"):
        read_applications(shifted, table.schema, no_header=True)


@pytest.mark.parametrize("names", [[0, 1, 2], [2021, 2022, "defaulted"]])
def test_numbers_may_be_names(names, tmp_path):
    text = book()[["amount", "balance", "defaulted"]].to_csv(index=False, header=names)
    assert len(load_table(saved(tmp_path, text), ColumnRules(str(names[2]))).rows) == ROWS


@pytest.mark.parametrize(
    ("encoding", "words"), [("cp1251", ["аренда", "ипотека"]), ("gbk", ["租房", "自有住房"])]
)
def test_another_encoding_is_asked_for_and_remembered(encoding, words, tmp_path):
    content = as_text(book(region=words)).encode(encoding)
    with pytest.raises(DataError, match="--encoding"):
        load(tmp_path, content)
    table = load(tmp_path, content, encoding=encoding)
    assert set(feature(table, "region").levels) == set(words)
    for form in (content, content.decode(encoding)):
        np.testing.assert_array_equal(scored_rows(saved(tmp_path, form), table.schema), table.rows)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(encoding, tmp_path):
    header, rows = as_text(book(region=["North", "South"])).split("\n", 1)
    content = f"{header}\n{rows * 220}1,Genève,1,1,0\n".encode(encoding)
    assert len(content) > 1 << 20
    assert "genève" in feature(load(tmp_path, content), "region").levels


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
def test_the_sample_may_end_anywhere_in_a_file(encoding, tmp_path, monkeypatch):
    words = ["müller-lüdenscheid", "genève"]
    content = as_text(book(region=words)).encode(encoding)
    for size in range(3000, 3160, 4):
        monkeypatch.setattr("training.data.files.delimited._SAMPLE_BYTES", size)
        assert set(feature(load(tmp_path, content), "region").levels) == set(words)


def test_an_accent_after_the_sample_names_the_flag(tmp_path, monkeypatch):
    monkeypatch.setattr("training.data.files.delimited._SAMPLE_BYTES", 1000)
    content = (as_text(book(region=["North", "South"])) + "1,Genève,1,1,0\n").encode("cp1252")
    with pytest.raises(DataError, match="--encoding"):
        load(tmp_path, content)


@pytest.mark.parametrize("codes", ["FN", "TY", "FTN", "YNT", "YN0", "01F"])
def test_letters_that_are_codes_are_not_merged_as_true_or_false(codes):
    assert feature(learn(book(x=codes)), "x").levels == tuple(sorted(codes.lower()))


def test_a_status_that_is_a_letter_keeps_the_lenders_meaning():
    with pytest.raises(DataError, match="--bad"):
        learn(book(defaulted="FFFY"))
    table = learn(book(defaulted="0001FN"), bad=("1", "F"), good="0")
    assert table.labels[:6].tolist() == [0, 0, 0, 1, 1, 0]
    assert [table.schema.class_index(label) for label in ("F", "N", True)] == [1, None, 1]


@pytest.mark.parametrize(
    "cells",
    [
        [20220701101112, 20211203090000],
        ["07.2022", "12.2021"],
        ["22-Jul", "21-Dec"],
        ["07/22", "12/21"],
    ],
)
def test_a_feature_that_is_named_like_a_date_is_a_doubt(cells):
    table = learn(book(issue_date=cells, days_since_date=[1, 2, 3]))
    assert warned(table, "'issue_date'", "not read as dates")
    assert not warned(table, "'days_since_date'")


def test_loans_dated_in_the_future_are_a_doubt():
    """SAS counts seconds from 1960, so they come out ten years late."""
    recent = pd.Timestamp.now().timestamp() // 1 - 86_400 * np.arange(2, 9)
    assert not warned(learn(book(issue_date=recent)), "future")
    assert warned(learn(book(issue_date=recent + 3653 * 86_400)), "'issue_date'", "future")


@pytest.mark.parametrize(("unit", "bare"), [("%", "0.135"), (" lacs", "38800")])
def test_a_number_without_the_unit_of_training_is_warned_of(unit, bare, tmp_path):
    schema = learn(book(x=[f"{n}.5{unit}" for n in range(40)]), features=("x", "amount")).schema
    for cell, is_warned in ((bare, True), (f"2{unit}", False)):
        stream = read_applications(saved(tmp_path, f"amount,x\n1,{cell}\n1,0\n"), schema)
        list(stream)
        assert any("Check their scale" in warning for warning in stream.warnings) == is_warned


def test_a_given_decimal_mark_that_other_columns_contradict_is_a_doubt(tmp_path):
    """As when last year's configuration meets this year's export."""
    text = as_text(book(debt=["28.519", "950"], amount=["1200,5", "90,25"]), ";")
    assert warned(load(tmp_path, text, decimal="."), "'debt'", "decimal mark")
    assert not warned(load(tmp_path, text, decimal=","), "decimal mark")


def test_a_given_decimal_mark_that_the_column_itself_contradicts_is_refused(tmp_path):
    text = as_text(book(debt=["28.519", "950,5", "12,25"]), ";")
    with pytest.raises(DataError, match=r"'debt'.*thousand times"):
        load(tmp_path, text, decimal=".")
    schema = load(tmp_path, text).schema
    assert np.isnan(scored_rows(saved(tmp_path, text), schema, decimal=".")[0]).all()


@pytest.mark.parametrize(
    ("usual", "odd"), [("${}0", "¥90000"), ("{}.5%", "0.135"), ("0.{}1", "13.5%"), ("{} €", "£5")]
)
def test_numbers_in_another_unit_are_never_taken_as_they_stand(usual, odd, tmp_path):
    cells = [usual.format(n) for n in range(10, 59)]
    with pytest.raises(DataError, match=r"'x'.*one currency"):
        learn(book(x=cells + [odd] * 20))
    frame = book(x=[odd, *cells])
    table = learn(frame)
    assert np.flatnonzero(np.isnan(values(table, "x"))).tolist() == [0, 50, 100, 150]
    (chunk,) = read_applications(saved(tmp_path, as_text(frame)), table.schema)
    assert list(chunk.problems) == [0, 50, 100, 150]


@pytest.mark.parametrize(
    "cells", [["$5", "USD 7", "US$9", "3"], ["5 €", "EUR 7"], ["5%", "7", "0"]]
)
def test_two_ways_to_write_one_unit_are_no_mixture(cells):
    assert values(learn(book(x=cells)), "x")[:2].tolist() == [5, 7]


def test_a_column_of_fractions_is_not_scored_as_the_percentages_of_training(tmp_path):
    schema = learn(book(x=["13.5%", "7%"])).schema
    for scale, refused in ((1, 0), (100, ROWS)):
        path = saved(tmp_path, as_text(book(x=np.arange(1, 41) / scale)))
        assert len(next(iter(read_applications(path, schema))).problems) == refused
