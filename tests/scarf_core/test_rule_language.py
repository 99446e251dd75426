import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scarf_core.errors import SettingsError
from scarf_core.rules.inputs import widened
from scarf_core.rules.rulebook import CreditPolicy, Rule, Rulebook
from scarf_core.schema import Feature, Schema

SCHEMA = Schema(
    (
        Feature("age", "number", special_codes=(-9.0,)),
        Feature("debt", "number"),
        Feature("Net income (€)", "number"),
        Feature("class", "category", ("own", "rent")),
        Feature("zip", "category", ("02134", "10001"), digits=5),
        Feature("bankrupt", "category", ("no", "yes"), is_flag=True),
        Feature("has_id", "number", is_flag=True),
    ),
    "defaulted",
    ("0", "1"),
    ignored=("opened", "state", "watched", "visits"),
    date="opened",
    open_columns=("class", "zip"),
)


def settle(when, **values):
    """True, False, or None for unsettled."""
    policy = CreditPolicy((Rule("R", when, "decline", "No"),))
    schema = widened(SCHEMA, policy)
    values["Net income (€)"] = values.pop("income", None)
    checks = Rulebook(policy, schema).check(np.array([schema.code_row(values)]))
    return None if checks.unsettled.item() else checks.fired.item()


@pytest.mark.parametrize(
    ("when", "values", "expected"),
    [
        ("age < 18", {"age": 17.9}, True),
        ("age < 18", {"age": 18}, False),
        ("AGE <= 18", {"age": "18"}, True),
        ("age < 18", {}, None),
        ("age < 18", {"age": -9}, None),
        ("age != 18", {}, None),
        ("age != debt", {"age": 1}, None),
        ("age != debt", {"age": 1, "debt": 2}, True),
        ("not 18 <= age < 70", {"age": 70}, True),
        ("not 18 <= age < 70", {"age": 69}, False),
        ("age < 18 or debt > 1_000", {"debt": 1001}, True),
        ("age < 18 OR debt > 1e3", {"debt": 1000}, None),
        ("age < 18 and debt > 5", {"debt": 5}, False),
        ("age < 18 and\n  debt > 5", {"debt": 6}, None),
        ("age is missing", {"age": -9}, True),
        ("age is not missing and age < 18", {}, False),
        ("debt / `Net income (€)` > .5", {"debt": 51, "income": 100}, True),
        ("debt / `net income (€)` > .5", {"debt": 51, "income": -0.0}, None),
        ("-debt + 2 * (age - 1) == 10", {"debt": 8, "age": 10}, True),
        ("debt * debt > 1", {"debt": 1e299}, True),
        ("debt in [3, -1, 2]", {"debt": -1}, True),
        ("debt not in (3, 2)", {"debt": 4}, True),
        ("debt not in (3, 2)", {}, None),
        ("class == 'RENT'", {"class": " Rent "}, True),
        ("'rent' != class", {"class": "boat"}, True),
        ("class in ('rent')", {"class": ""}, None),
        ('class in ["House  boat", "#1 or `x`"]', {"class": "house boat"}, True),
        ('class in ["house boat", "tent"]', {"class": "castle"}, False),
        ("zip == 2134", {"zip": "02134"}, True),
        ("zip in [501, '00501']", {"zip": 501}, True),
        ("zip == 501", {"zip": "00502"}, False),
        ("bankrupt", {"bankrupt": True}, True),
        ("not bankrupt", {"bankrupt": "unknown"}, None),
        ("bankrupt == false", {"bankrupt": "N"}, True),
        ("not has_id", {"has_id": False}, True),
        ("has_id == 'yes'", {"has_id": 1}, True),
        ("state == 'WY' and watched and visits > 2", {"state": "wy", "watched": 1}, None),
        ("state == 'WY' and watched", {"state": "wy", "watched": "yes"}, True),
    ],
)
def test_a_condition_holds_fails_or_is_unsettled(when, values, expected):
    assert settle(when, **values) is expected


@pytest.mark.parametrize(
    ("when", "place", "message"),
    [
        ("", 1, "unfinished"),
        ("age <", 6, "unfinished"),
        ("age = 18", 5, "Write =="),
        ("(age < 18", 1, "no partner"),
        ("class == 'rent", 10, "not closed"),
        ("net income > 5", 5, "backticks"),
        ("class in ['a' 'b']", 11, "cannot be read"),
        ("age < 18 # or debt > 5", 10, "only columns"),
        ("`Net income (€)` > 0 and agee < 18", 26, "no column 'agee'. Did you mean 'age'"),
        ("class == rent", 10, "put it in quotes"),
        ("defaulted == 1", 1, "an outcome"),
        ("opened > 5", 1, "dates"),
        ("age < '18'", 7, "not a number"),
        ("age in [1, 'two']", 12, "not a number"),
        ("class > 3", 1, "holds categories"),
        ("class == 3", 10, "holds words"),
        ("class == zip", 1, "holds categories"),
        ("(age < 18) + 1 > 0", 2, "not a number"),
        ("age", 1, "not true or false"),
        ("'age' == 18", 1, "no column"),
        ("age in debt", 8, "a list"),
        ("age is 18", 8, "Only `missing`"),
        ("age == -9", 8, "special code"),
        ("class == ' '", 10, "a gap"),
        ("age < 1e999", 7, "too large"),
        ("__import__('os')", 1, "not allowed"),
        ("age.__class__ == 1", 4, "only columns"),
        ("age[0] > 1", 1, "not allowed"),
        ("9 ** 9 ** 9 > age", 1, "not allowed"),
        ("[x for x in age]", 4, "cannot be read"),
        ("f'{age}' == class", 1, "cannot be read"),
        ("lambda: 1", 7, "only columns"),
        pytest.param("(" * 5000 + "age", 51, "too deeply", id="brackets"),
        pytest.param("not " * 100 + "age < 1", 201, "too deeply", id="nots"),
        pytest.param("-" * 9000 + "age < 1", 151, "too deeply", id="signs"),
        pytest.param("age < 1 or " * 1000 + "age < 1", 10_001, "at most", id="long"),
    ],
)
def test_a_bad_condition_is_refused_with_its_place(when, place, message):
    with pytest.raises(SettingsError, match=f"Rule R, at character {place}\\b") as caught:
        settle(when)
    assert re.search(re.escape(message), str(caught.value))


WORDS = "age debt class bankrupt state visits missing 1 -9 'own' true and or not in is ( ) [ ] , < == != + - / *"  # noqa: E501


@given(st.lists(st.sampled_from(WORDS.split()), max_size=9).map(" ".join) | st.text(max_size=9))
def test_any_text_is_a_rule_or_a_clear_refusal(when):
    try:
        assert settle(when, age=30, debt=0) in (True, False, None)
    except SettingsError as error:
        assert "at character" in str(error)  # noqa: PT017
