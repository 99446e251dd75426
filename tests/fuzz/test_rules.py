"""A rule or formula is refused with its place, or treats each row as it would that row alone."""

from dataclasses import replace

import numpy as np
from hypothesis import given, note

from scarf_core.errors import SettingsError
from scarf_core.rules.formulas import Formulas, in_working_order
from scarf_core.rules.inputs import widened
from scarf_core.rules.rulebook import CreditPolicy, Rule, Rulebook
from scarf_core.schema import Feature, Schema
from tests.fuzz.damage import damaged_bytes
from tests.fuzz.effort import fuzzing, randoms

SCHEMA = Schema(
    (
        Feature("age", "number", special_codes=(-9.0,)),
        Feature("net income", "number"),
        Feature("housing", "category", ("own", "rent")),
        Feature("zip", "category", ("02134", "10001"), digits=5),
        Feature("bankrupt", "category", ("no", "yes"), is_flag=True),
    ),
    "defaulted",
    ("0", "1"),
    ignored=("state", "visits"),
)
APPLICATIONS = [
    {},
    {"age": 30, "net income": 0, "housing": "rent", "zip": "02134", "bankrupt": True, "visits": 2},
    {"age": -9, "net income": 1e299, "housing": "boat", "zip": 7, "state": None, "bankrupt": "no"},
]
NUMBERS = ("age", "`net income`", "visits", "0", "18", "-.5", "1e308", "5e-324")
TESTS = (
    *("bankrupt", "bankrupt == false", "housing != 'Rent'", "zip in [2134, '00501']"),
    *("state not in ('WY', \"NY\")", "age is missing", "visits is not missing", "age in [1, -2]"),
)


def number(rng, depth):
    if depth == 0 or rng.random() < 0.5:
        return rng.choice(NUMBERS)
    first, second = number(rng, depth - 1), number(rng, depth - 1)
    forms = [f"({first} {sign} -{second})" for sign in "+-*/"]
    forms += [f"min({first}, {second})", f"MAX({first}, 0, {second})", f"abs({first})"]
    return rng.choice([*forms, f"({first} if {rng.choice(TESTS)} else {second})"])


def condition(rng, depth=3):
    match rng.randrange(4 if depth else 2):
        case 0:
            return rng.choice(TESTS)
        case 1:
            sign = rng.choice(("<", "<=", "==", "!=", ">=", ">"))
            return f" {sign} ".join(number(rng, 2) for _ in range(rng.choice((2, 2, 3))))
        case 2:
            return f"not {condition(rng, depth - 1)}"
    return f"({condition(rng, depth - 1)}) {rng.choice(('and', 'OR'))} {condition(rng, depth - 1)}"


@fuzzing(6)
@given(randoms)
def test_damaged_rules(rng):
    when = condition(rng)
    if rng.random() < 0.7:
        when = damaged_bytes(rng, when.encode()).decode(errors="surrogateescape")
    note(f"{when!r:.300}")
    try:
        policy = CreditPolicy((Rule("R", when, "decline", "No"),))
        schema = widened(SCHEMA, policy)
        rulebook = Rulebook(policy, schema)
    except SettingsError as error:
        assert "Rule R, at character" in str(error)  # noqa: PT017
        return
    rows = np.array([schema.code_row(own) for own in APPLICATIONS])
    together = np.hstack(rulebook.check(rows))
    assert (together == np.vstack([np.hstack(rulebook.check(row[None])) for row in rows])).all()


@fuzzing(6)
@given(randoms)
def test_damaged_formulas(rng):
    formula = rng.choice((number, condition))(rng, 3).replace("visits", "half")
    if rng.random() < 0.7:
        formula = damaged_bytes(rng, formula.encode()).decode(errors="surrogateescape")
    note(f"{formula!r:.300}")
    features = (*SCHEMA.features, Feature("made", "number"), Feature("half", "number"))
    try:
        derived = in_working_order({"made": formula, "half": "age / 2"})
        schema = replace(SCHEMA, features=features, derived=derived)
        formulas = Formulas(schema)
    except SettingsError as error:
        assert "'made', at character" in str(error)  # noqa: PT017
        return
    rows = np.array([schema.code_row(own) for own in APPLICATIONS])
    together = formulas.fill(rows)
    assert not np.isinf(together).any()
    alone = np.vstack([formulas.fill(row[None]) for row in rows])
    assert np.array_equal(together, alone, equal_nan=True)
