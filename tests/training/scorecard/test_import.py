"""Points tables as people type them, and as OptBinning and scorecardpy save them."""

import csv
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from scarf_core.errors import DataError
from training.data import ColumnRules, code_frame, load_table
from training.data.models.points_table import read_points_table
from training.data.models.ranges import Range, range_text, read_range
from training.simulation import TARGET, simulate_loans

SCORECARDPY = Path(__file__).parents[2] / "fixtures" / "scorecardpy"
INF = math.inf
pytestmark = pytest.mark.filterwarnings("ignore::pandas.errors.Pandas4Warning:optbinning")


def imported(card, loans, folder, **rules):
    loans.to_csv(path := folder / "loans.csv", index=False)
    rules = {"model": card, "model_score": "total", "protect_traits": False} | rules
    return load_table(path, ColumnRules("bad", bad="1", **rules))


def totals(table, loans):
    reading = table.imported.reading
    return reading.family(-1.0, 0.0).totals(reading.bins.of(code_frame(loans, table.schema)))


def typed(folder, bins, values, points, **rules):
    """A card of one feature, whose bins are worth 10, 20 and so on."""
    with (card := folder / "card.csv").open("w", newline="") as file:
        rows = [("x" * (at == 1), text, 10 * at) for at, text in enumerate(bins, 1)]
        csv.writer(file).writerows([("Characteristic", "Attribute", "Score"), *rows])
    loans = pd.DataFrame({"x": values * 100, "total": points * 100})
    return imported(card, loans.assign(bad=(loans.index % 7 == 0) * 1), folder, **rules)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ("< 25|under 25|age < 25|[-inf,25.0)|low -< 25|less than 25 years", (-INF, 25, False)),
        ("≤ 25|up to 25|25 or less|(-∞, 25]", (-INF, 25, True)),
        (">= 1,250|1250+|$1,250 and over|at least 1250|[1.25e3, inf)", (1250, INF, True)),
        ("> -0.5|over \u22120.5|(-0,5; inf)", (-0.5, INF, False)),
    ],
)
def test_ranges_with_one_end(texts, expected):
    for text in texts.split("|"):
        low, holds_low, high, holds_high = read_range(text, ".")
        assert (low, high, holds_high if low == -INF else holds_low) == expected, text


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ("25 to 40|25-40|25 \u2013 40|25% - 40%", Range(25, None, 40, None)),
        ("[25, 40)|25 <= x < 40|>= 25 and < 40|from 25 to under 40", Range(25, True, 40, False)),
        ("-5 to -1e-3|-5--1e-3|-5 - -0.001", Range(-5, None, -0.001, None)),
        ("car|1 to 2 to 3|< 25k|> 40 and > 50", None),
    ],
)
def test_ranges_with_two_ends(texts, expected):
    assert [read_range(text, ".") for text in texts.split("|")] == [expected] * len(
        texts.split("|")
    )


def test_any_edge_is_written_so_that_it_reads_back():
    edges = [
        0.0,
        -5e-324,
        0.1 + 0.2,
        -1e300,
        1e-7,
        *np.random.default_rng(0).normal(size=50).tolist(),
    ]
    for edge in edges:
        span = read_range(range_text(-INF, edge), ".")
        assert (span.high if span.holds_high else math.nextafter(span.high, -INF)) == edge


@pytest.mark.parametrize(
    ("bins", "values", "points"),
    [
        (["< 25", "25 to 40", ">= 40"], [24, 25, 39.9, 40], [10, 20, 20, 30]),
        (["0 to 25", "25 to 40", "40 to 99"], [0, 25, 40, 99], [10, 20, 30, 30]),
        (["0 to 25", "25 to 40", "40 to 99"], [0, 25, 40, 99], [10, 10, 20, 30]),
        (["18-24", "25-39", "40+"], [18, 24.5, 25, 40], [10, 10, 20, 30]),
        (["-9", "-8", "0", "1", "2 to 5", "> 5"], [-9, -8, 0, 1, 5, 6], [10, 20, 30, 40, 50, 60]),
        (["< 1 or missing", "1+", "99"], [None, 0, 98, 99, 100], [10, 10, 20, 30, 20]),
        (["< 1.500", ">= 1.500"], [2, 1499, 1500], [10, 10, 20]),
        (["< 5", "5 to 9", "else"], [0, 9, 10], [10, 20, 30]),
        (["Own, Mortgage", "rent or free", "Other"], ["own", "free", "boat"], [10, 20, 30]),
        (["< 1 year", "10+ years", "missing"], ["< 1 year", "10+ years", None], [10, 20, 30]),
        (["36", "60"], [36, 60], [10, 20]),
    ],
)
def test_a_typed_table_gives_the_lenders_points(tmp_path, bins, values, points):
    table = typed(tmp_path, bins, values, points)
    assert totals(table, pd.DataFrame({"x": values})).tolist() == points


def test_a_value_without_a_bin_earns_no_more_than_one_with(tmp_path):
    table = typed(tmp_path, ["18 to 24", "25 to 39", "40 to 70"], [20, 30, 50], [10, 20, 30])
    assert totals(table, pd.DataFrame({"x": [17, 71, None]})).tolist() == [10, 30, 10]
    assert table.imported.reading.moves(0) == {1}
    table = typed(tmp_path, ["a", "b"], ["a", "b"], [10, 20])
    assert totals(table, pd.DataFrame({"x": ["c", None]})).tolist() == [10, 10]


@pytest.mark.parametrize(
    ("bins", "values", "cause"),
    [
        (["<= 25", ">= 25"], [1, 30], r"overlap: '<= 25' \(line 2\) and '>= 25' \(line 3\)"),
        (["< 30", "25 to 40"], [1, 30], "overlap"),
        (["a", "A, b"], ["a", "b"], "overlap"),
        (["< 25", "> 25"], [1, 30], "no bin between"),
        (["< 25", "26 to 40"], [1, 30], "no bin between"),
        (["< 25", "40 to 25"], [1, 30], "an empty range"),
        (["< 25", "older"], [1, 30], "no range: 'older'"),
        (["< 25", ">= 25"], [1, None], "no bin for the gap that 100 loan"),
        (["< 25", "25 to 29"], [1, 30], "no bin for the number"),
        (["a", "b"], ["a", "c"], "no bin for the category"),
        (["['a' ... 'z']", "b"], ["a", "b"], "cut short"),
    ],
)
def test_faulty_bins_are_refused_with_the_cause(tmp_path, bins, values, cause):
    with pytest.raises(DataError, match=cause):
        typed(tmp_path, bins, values, [10, 20])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("feature,bin,points\n", "has no bins"),
        ("feature,bin,points\nbase points,,\nx,a,1\n", "line 2 needs points"),
        ("a,b\n1,2\n", "needs the columns feature"),
        ("feature,bin,points\nx,< 1,many\nx,1+,2\nx,missing,2\n", "line 2"),
        ("feature,bin,points\nx,< 1,1\nx,1+,1e99\n", "line 3 needs points"),
        ("feature,bin,points\nx,< 1,1\nx,,2\n", "line 3 has points but no"),
        ('feature,bin,points\nx,< 1,1\nx,"[1,', "Line 3 has a quote"),
        pytest.param("feature,bin,points\n" + "x,a,1\n" * 60_000, "over 50,000 rows", id="long"),
        pytest.param("x" * (9 << 20), "limit of 8 MiB", id="huge"),
    ],
)
def test_a_damaged_or_huge_file_is_refused(tmp_path, content, cause):
    (tmp_path / "card.csv").write_text(content)
    with pytest.raises(DataError, match=cause):
        read_points_table(tmp_path / "card.csv")


def test_scorecardpys_card_gives_its_own_scores(tmp_path):
    loans = pd.read_csv(SCORECARDPY / "loans.csv")
    table = imported(SCORECARDPY / "card.csv", loans, tmp_path)
    assert totals(table, loans).tolist() == loans.total.tolist()


def optbinning_card(codes=None, text="str", fitting=None, **settings):
    from optbinning import BinningProcess, Scorecard

    loans = simulate_loans(1500, 0).drop(columns="loan_id").rename(columns={TARGET: "bad"})
    loans.loc[loans.index[loans.bad == 1][:60], "years_employed"] = -9
    loans.loc[1400:, "years_employed"] = -8
    loans["branch"] = loans.age // 10
    loans.loc[::9, "housing"] = None
    loans = loans.astype({"purpose": text, "housing": text})
    names = ["credit_score", "card_utilisation", "years_employed", "purpose", "housing", "branch"]
    binning = BinningProcess(names, categorical_variables=names[3:], special_codes=codes)
    scale = {"pdo": 20, "odds": 50, "scorecard_points": 600}
    card = Scorecard(binning, LogisticRegression(), "pdo_odds", scale, **settings)
    card.fit(loans, loans.bad, **{"show_digits": 8} | (fitting or {}))
    return card, loans.assign(total=card.score(loans))


EMPIRICAL = {"metric_special": "empirical", "metric_missing": "empirical"}


@pytest.mark.parametrize(
    ("settings", "style", "name"),
    [
        ({}, "summary", "card.csv"),
        ({"codes": [-9, -8], "text": "object", "rounding": True}, "detailed", "card.csv"),
        ({"codes": [-9], "text": "category", "fitting": EMPIRICAL}, "detailed", "card.xlsx"),
        ({"codes": {"no job": -8, "unchecked": [-9]}, "fitting": EMPIRICAL}, "summary", "card.csv"),
        ({"reverse_scorecard": True}, "summary", "card.xlsx"),
    ],
)
def test_optbinnings_table_gives_its_own_scores(tmp_path, settings, style, name):
    card, loans = optbinning_card(**settings)
    frame = card.table(style)
    (frame.to_csv if name.endswith("csv") else frame.to_excel)(tmp_path / name)
    table = imported(tmp_path / name, loans, tmp_path)
    later = loans.astype({"housing": object}).assign(credit_score=loans.credit_score + 0.5)
    later.loc[::5, ["housing", "card_utilisation"]] = ["houseboat", None]
    assert totals(table, later) == pytest.approx(card.score(later), abs=1e-6)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"fitting": {"show_digits": 2}}, "show_digits=8"), ({"intercept_based": True}, "intercept_")],
)
def test_what_optbinnings_table_leaves_out_is_named(tmp_path, settings, cause):
    card, loans = optbinning_card(**settings)
    card.table().to_csv(path := tmp_path / "card.csv")
    with pytest.raises(DataError, match=cause):
        imported(path, loans, tmp_path)
    if card.intercept_:
        path.write_text(f"{path.read_text()},base points,,{card.intercept_}\n")
        assert totals(imported(path, loans, tmp_path), loans) == pytest.approx(loans.total)


def test_only_a_comparison_keeps_its_or(tmp_path):
    table = typed(
        tmp_path, ["agent or dealer", "web", "post"], ["agent", "web", "post"], [10, 20, 30]
    )
    assert totals(table, pd.DataFrame({"x": ["dealer"]})).tolist() == [10]
    assert "dealer" in table.schema.features[0].levels


def test_a_category_none_may_be_any_other_and_not_a_gap(tmp_path):
    table = typed(tmp_path, ["own", "missing", "any other"], ["own", "", "none"], [10, 20, 30])
    assert totals(table, pd.DataFrame({"x": ["none", None]})).tolist() == [30, 20]


def test_the_lender_may_give_probabilities_in_place_of_totals(tmp_path):
    bins, values = ["< 1", "[1, 2)", "[2, 3)", ">= 3"], [0, 1, 2, 3]
    chances = [round(1 / (1 + 2 ** (points / 10)), 5) for points in (10, 20, 30, 40)]
    assert typed(tmp_path, bins, values, chances).imported
    with pytest.raises(DataError, match="does not give the scores"):
        typed(tmp_path, bins, values, [*chances[:3], 0.01])
