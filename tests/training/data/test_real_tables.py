import numpy as np
import pytest

from tests.real_data import real_file
from tests.training.data.loan_files import scored_rows
from training.data import ColumnRules, load_table
from training.evaluation.slices import leaking_slices


@pytest.mark.parametrize(
    ("name", "rules", "shape", "ignored", "codes"),
    [
        ("heloc.csv", ColumnRules("RiskPerformance"), (10_459, 23), (), {-7, -8, -9}),
        (
            "give_me_some_credit.csv",
            ColumnRules("SeriousDlqin2yrs"),
            (150_000, 9),
            ("unnamed_1",),
            {96, 98},
        ),
        ("german.data", ColumnRules("classification", bad="2"), (1_000, 17), (), set()),
        (
            "lending_club_2018.csv.gz",
            ColumnRules("loan_status"),
            (31_766, 40),
            ("id", "issue_d", "grade.1"),
            set(),
        ),
        ("wine_quality.csv", ColumnRules("quality"), (4_898, 11), (), set()),
    ],
)
def test_a_public_table_loads_as_it_is_and_scores_as_it_trained(name, rules, shape, ignored, codes):
    table = load_table(real_file(name), rules)
    assert (table.rows.shape, table.schema.ignored) == (shape, ignored)
    assert {code for feature in table.schema.features for code in feature.special_codes} == codes
    assert not any("gives away" in warning for warning in table.warnings)
    assert not leaking_slices(table)
    np.testing.assert_array_equal(scored_rows(real_file(name), table.schema), table.rows)


def test_a_workbook_with_two_header_rows_equals_its_csv():
    rules = ColumnRules("default_payment_next_month")
    text, workbook = (load_table(real_file(name), rules) for name in ("taiwan.csv", "taiwan.xls"))
    assert workbook.schema.protected == text.schema.protected == ("SEX", "MARRIAGE", "AGE")
    assert workbook.schema.features == text.schema.features
    np.testing.assert_array_equal(workbook.rows, text.rows)
    np.testing.assert_array_equal(workbook.labels, text.labels)
