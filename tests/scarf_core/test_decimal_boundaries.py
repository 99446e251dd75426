"""Rules agree with exact decimal arithmetic, on a boundary and one cent to either side of it."""

import operator
from fractions import Fraction

import numpy as np
import pytest

from scarf_core.rules.rulebook import CreditPolicy, Rule, Rulebook
from scarf_core.schema import Derived, Feature, Schema

SIGNS = {"<": "lt", "<=": "le", "==": "eq", "!=": "ne", ">=": "ge", ">": "gt"}
COLUMNS = ("payment", "other", "income")
PERCENTS, CASES_EACH = range(1, 101), 1000


def cases(rng, percent):
    """In cents: two payments that are that share of an income, or a cent more or less."""
    income = (10 ** rng.uniform(1, 7, CASES_EACH)).astype(int) * 100
    total = income * percent // 100 + rng.integers(-1, 2, CASES_EACH)
    payment = rng.integers(0, total + 1)
    return np.column_stack([payment, total - payment, income])


@pytest.mark.parametrize(
    "form",
    [
        "payment + other {sign} {share} * income",
        "(payment + other) / income {sign} {share}",
        "100 * (payment + other) / income {sign} {percent}",
        "payment / income + other / income {sign} {share}",
        "payment {sign} {share} * income - other",
        "12 * (payment + other) / (12 * income) - {share} {sign} 0",
        "burden {sign} {share}",
    ],
)
def test_a_hundred_thousand_boundary_cases(form):
    burden = Derived("burden", "(payment + max(other, 0)) / income")
    features = tuple(Feature(name, "number") for name in (*COLUMNS, "burden"))
    schema = Schema(features, "bad", ("0", "1"), derived=(burden,))
    rng, ties = np.random.default_rng(0), 0
    for percent in PERCENTS:
        whens = (form.format(sign=s, percent=percent, share=percent / 100) for s in SIGNS)
        rules = tuple(Rule(f"R{at}", when, "refer", "No") for at, when in enumerate(whens))
        cents = cases(rng, percent)
        rows = np.column_stack([cents / 100, np.full(CASES_EACH, np.nan)])
        checks = Rulebook(CreditPolicy(rules), schema).check(rows)
        excess = 100 * (cents[:, 0] + cents[:, 1]) - percent * cents[:, 2]
        exact = [getattr(operator, name)(excess, 0) for name in SIGNS.values()]
        assert (checks.fired == np.column_stack(exact)).all()
        ties += (excess == 0).sum()
    assert ties > 30_000


def test_a_number_that_was_only_read_has_no_slack():
    schema = Schema((Feature("ratio", "number"),), "bad", ("0", "1"))
    book = Rulebook(CreditPolicy((Rule("R", "ratio > 0.35", "refer", "No"),)), schema)
    written = ["0.35", "0.3500000000000001", "0.3499999999999999"]
    fired = book.check(np.array([[float(text)] for text in written])).fired[:, 0]
    assert fired.tolist() == [Fraction(text) > Fraction("0.35") for text in written]
