import numpy as np
import pytest

from scarf_core.errors import DataError, SettingsError
from tests.training.data.loan_files import (
    ROWS,
    book,
    feature,
    learn,
    note,
    shuffled,
    values,
    warned,
)


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("x", shuffled(range(500, 500 + ROWS)), "a row counter"),
        ("MemberID", range(0, 9000, 41), "an id"),
        ("x", range(700_000_000, 900_000_000, 999_983), "an id"),
        ("x", [f"note {n}" for n in range(ROWS)], "free text"),
        ("first_name", [f"n{n}" for n in range(40)], "a name"),
        ("x", [3], "the same in every row"),
        ("x", ["", "NA"], "empty"),
        ("x", book()["balance"], "a copy of 'balance'"),
    ],
)
def test_a_useless_column_is_set_aside_with_its_reason(name, cells, reason):
    frame = book(**{name: cells})
    table = learn(frame)
    assert name in table.schema.ignored
    assert reason in note(table, name).detail
    assert name in learn(frame, infer=False).schema.positions


def test_an_amount_that_never_repeats_is_still_a_feature():
    table = learn(book(x=range(1000, 90_000, 371), amount_applied=range(20_000, 50_000, 149)))
    assert {"x", "amount_applied"} <= set(table.schema.positions)


@pytest.mark.parametrize(
    ("cells", "codes"),
    [
        ([-9, -8, -7, *range(30)], (-9, -8, -7)),
        ([96, 98, *range(12)], (96, 98)),
        ([9999, *range(0, 600, 13)], (9999,)),
        ([-999, *range(-20, 20)], (-999,)),
        ([-2, -1, 0, 1, 2, 3], ()),
        ([-5, 0, 5, 10], ()),
        ([-250, *range(50)], ()),
        ([9, 19, 49, 99], ()),
        (range(60, 100), ()),
    ],
)
def test_special_codes_are_those_cut_off_from_the_rest(cells, codes):
    assert feature(learn(book(x=cells)), "x").special_codes == codes


def test_the_users_rules_override_inference():
    frame = book(x=[-9, *range(9)], y=[-9, *range(8)], z=[1, 2, 10])
    table = learn(frame, special_codes={"*": (), "Y": (5,)}, kinds={"Z": "category"})
    assert [feature(table, name).special_codes for name in "xy"] == [(), (5,)]
    assert feature(table, "z").levels == ("1", "10", "2")


def test_protected_columns_are_kept_apart_and_a_dropped_amount_stays_an_input():
    frame = book(sex=["F", "f ", None], age=[30, 41])
    table = learn(frame, protected=("SEX", "age"), drop=("amount",), amount="Amount")
    assert [f.name for f in table.schema.features] == ["region", "balance"]
    np.testing.assert_array_equal(values(table, "amount"), frame["amount"])
    assert table.protected["sex"][:3].tolist() == ["f", "f", ""]
    assert table.take([1, 0]).protected["age"].tolist() == [41, 30]


def test_the_amount_must_be_a_number_and_not_the_target():
    with pytest.raises(DataError, match="must hold numbers"):
        learn(book(), amount="region")
    with pytest.raises(SettingsError, match="is the target"):
        learn(book(), amount="defaulted")


def test_a_column_that_gives_away_the_outcome_is_named():
    bad = book()["defaulted"].to_numpy() == 1
    amounts = book()["amount"].to_numpy()
    frame = book(
        status=np.where(bad, "charged off", "paid"),
        fee=np.where(bad, amounts, np.nan),
        recovered=np.where(bad & (amounts > 10_000), amounts, 0),
    )
    table = learn(frame)
    leaks = [name for name in frame if warned(table, repr(name), "gives away")]
    assert leaks == ["status", "fee", "recovered"]
    assert warned(table, "'fee'", "missing")


def test_row_order_changes_no_feature():
    assert learn(book()[::-1]).schema == learn(book()).schema


@pytest.mark.parametrize("name", ["customer_id", "ClientNo", "id_cliente", "borrower"])
@pytest.mark.parametrize("form", [int, "C-{}".format])
@pytest.mark.parametrize("borrowers", [20, 70])
def test_a_borrowers_id_is_set_aside_however_often_it_repeats(name, form, borrowers):
    frame = book(**{name: [form(7000 + 13 * n) for n in range(borrowers)]})
    assert note(table := learn(frame), name).role == "set aside"
    assert warned(table, f"--group {name}")
    assert name in learn(frame, kinds={name: "category"}).schema.positions


@pytest.mark.parametrize(("name", "kinds"), [("customer_type_id", 20), ("customer_code", 5)])
def test_a_kind_of_customer_is_a_feature(name, kinds):
    assert name in learn(book(**{name: range(kinds)})).schema.positions
