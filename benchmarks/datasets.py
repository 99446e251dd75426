"""The public tables that the benchmarks read, from the folder named by `SCARF_TEST_DATA`."""

import os
from dataclasses import replace
from pathlib import Path

from training.data import ColumnRules, LoanTable, load_table

FOLDER = Path(os.environ.get("SCARF_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))

DATASETS = {
    "taiwan": ("taiwan.csv", ColumnRules("default_payment_next_month")),
    "heloc": ("heloc.csv", ColumnRules("RiskPerformance")),
    "gmsc": ("give_me_some_credit.csv", ColumnRules("SeriousDlqin2yrs")),
    "german": ("german.data", ColumnRules("CLASSIFICATION", bad="2")),
    "lending_club": ("lending_club_2018.csv.gz", ColumnRules("loan_status")),
    "wine": ("wine_quality.csv", ColumnRules("quality")),
}
CREDIT_SETS = ("taiwan", "heloc", "gmsc")


def path_of(name: str) -> Path:
    return FOLDER / DATASETS[name][0]


def load(name: str, amount: str | None = None, protect_traits: bool = True) -> LoanTable:
    """Every peer is given this table too, so both sides have the same columns."""
    rules = replace(DATASETS[name][1], amount=amount, protect_traits=protect_traits)
    return load_table(path_of(name), rules)
