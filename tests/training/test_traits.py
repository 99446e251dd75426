"""Protected traits stay out of the model unless they are allowed by name."""

from dataclasses import replace

import numpy as np
import pytest

from scarf_core.errors import SettingsError
from scarf_core.metrics.fairness import group
from scarf_core.model import ReasonGroup
from scarf_core.traits import traits_in_use
from tests.training.data.loan_files import book, learn, note, saved, warned
from training.config import load_config
from training.data import ColumnRules, load_table, table_from_frame
from training.estimator import ScarfClassifier
from training.inspection.config_file import config_text
from training.inspection.survey import survey
from training.pipeline import train
from training.settings import Settings
from training.simulation import TARGET, simulate_loans

YEARS, MONTHS, FLAG, CODES = range(19, 76), range(0, 400, 3), [0, 1], [1, 2, 3]
LOANS = simulate_loans(600).assign(sex=np.resize(["F", "M", "M"], 600))
X, Y = LOANS.drop(columns=TARGET), LOANS[TARGET]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        *((name, CODES) for name in ("SEXO", "estado_civil", "MaritalStatus", "CODE_GENDER")),
        *((name, CODES) for name in ("Staatsangehörigkeit", "etat civil", "性别", "Пол", "AGE")),
        *((name, YEARS) for name in ("edad", "Età", "CUSTAGE", "age_at_loan", "card_holder_age")),
        *((name, FLAG) for name in ("white", "is_black", "female", "Single", "status_married")),
        *((name, YEARS) for name in ("age_of_account_holder", "AGEINYEARS", "age_on_loan_date")),
        *((name, CODES) for name in ("SEXCD", "mar_status", "verified_gender")),
        *(("age", [*[code] * 20, *YEARS]) for code in (0, 1, 120, 999, 9999, -9999)),
        ("x", ["F", "M", "N"]),
        ("age", [12 * years + 5 for years in YEARS]),
        ("age", np.linspace(-2, 2, 50)),
        ("age_band", ["<25", "25-34", "35-59", "60+"]),
        ("DAYS_BIRTH", range(-25_000, -7_000, 365)),
        ("dob", ["1980-03-04", "1991-12-25"]),
        ("x", ["F", "M", "XNA"]),
        ("x", ["Hombre", "Mujer"]),
        ("x", ["Mr", "Mrs", "Ms", "Dr"]),
        ("x", ["White", "Black", "Other"]),
        ("x", ["White", "Black or African American", "Asian", "Two or more", "Not given"]),
        ("x", ["single", "married"]),
        ("x", ["male div/sep", "female mar", "male single"]),
        ("x", ["Catholic", "Muslim", "None", "Hindu"]),
        ("home_zip", CODES),
        ("x", [f"LS{n} 4AP" for n in range(20)]),
    ],
)
def test_a_trait_is_protected_as_if_it_had_been_named(name, cells):
    frame = book(**{name: cells})
    table, named = learn(frame), learn(frame, protected=(name,))
    assert (table.schema, table.columns[-1].role) == (named.schema, "protected")
    np.testing.assert_array_equal(table.protected[name], named.protected[name])
    assert warned(table, repr(name), "--allow-trait")
    assert not warned(named, "--allow-trait")


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        *((name, FLAG) for name in ("white_collar", "blacklist", "black_list", "single_payment")),
        *((name, FLAG) for name in ("foreign_currency", "autopay_disabled", "purpose_marriage")),
        *((name, YEARS) for name in ("age_oldest_tr", "customer_account_age", "vehicle_age")),
        *((name, YEARS) for name in ("mortgage", "AverageMInFile", "usage", "Essex", "miss_count")),
        *((name, FLAG) for name in ("zip_match", "dob_verified", "postal_address_verified")),
        *((name, MONTHS) for name in ("months_at_postcode", "mortgage_age_months")),
        ("age_of_last_delinq", range(7)),
        ("account_age_at_application", YEARS),
        ("age", MONTHS),
        ("age", range(12)),
        ("age", ["0-3 months", "4-12 months", "over 12 months"]),
        ("foreign", MONTHS),
        ("x", ["single", "joint"]),
        ("x", ["white", "black", "red", "silver"]),
        ("x", ["white collar", "blue collar"]),
        ("x", list("ABCDEFM")),
        ("car_colour", ["white", "black"]),
        ("pay_frequency", ["M", "F"]),
    ],
)
def test_an_ordinary_column_stays_a_feature(name, cells):
    assert name in learn(book(**{name: cells})).schema.positions


def test_an_ambiguous_one_hot_column_is_judged_by_its_siblings():
    flags = ("g_white", "g_hispanic", "car_white", "car_red")
    table = learn(book(**{name: [1, *[0] * at] for at, name in enumerate(flags, 1)}))
    assert table.schema.protected == ("g_white", "g_hispanic")


def test_a_copy_of_a_trait_under_another_name_is_set_aside():
    table = learn(book(v7=[1, 2, 2], sex=[1, 2, 2]))
    assert note(table, "v7").detail == "a copy of 'sex'"
    assert "v7" not in table.schema.positions


def test_only_allowing_a_trait_by_name_makes_it_a_feature():
    frame = book(sex=["F", "M"], age=YEARS)
    assert learn(frame, features=("sex", "a*")).schema.protected == ("sex", "age")
    allowed = learn(frame, allow_traits=("AGE",)).schema
    assert (allowed.protected, allowed.allowed_traits) == (("sex",), ("age",))
    assert "age" in allowed.positions
    with pytest.raises(SettingsError, match="both protected and allowed"):
        learn(frame, allow_traits=("age",), protected=("age",))


@pytest.mark.parametrize(
    "setting",
    [
        {"safer_when_higher": ("AGE",)},
        {"reasons": (ReasonGroup("R1", ("sex",)),)},
        {"robust_budget": 0.1, "robust_features": ("age",)},
    ],
)
def test_a_setting_for_features_says_how_to_allow_a_trait(setting):
    with pytest.raises(SettingsError, match=r"is protected.*--allow-trait"):
        train(table_from_frame(LOANS, ColumnRules(TARGET)), Settings(**setting))


def test_a_trait_changes_no_decision_but_is_audited_and_read_by_rules():
    rule = {"code": "YOUNG", "when": "age < 21", "action": "decline", "text": "Too young"}
    model = ScarfClassifier(family="robust-linear", rules=[rule], labels={"sex": "Sex"}).fit(X, Y)
    assert model.decide(X.assign(sex="F", age=30)).equals(model.decide(X.assign(sex="M", age=60)))
    assert set(model.decide(X.assign(age=17))["decision"]) == {"decline"}
    assert [audit["column"] for audit in model.version_.validation["protected"]] == ["age", "sex"]
    assert traits_in_use(model.version_.model.schema, model.version_.model.encoder) == ()


def test_a_model_tells_which_traits_it_uses_that_were_not_allowed():
    accounts = X.assign(alter=np.resize(MONTHS, len(X)))
    fitted = ScarfClassifier(family="robust-linear", allow_traits=["age", "sex"]).fit(accounts, Y)
    model = fitted.version_.model
    assert fitted.version_.describe()["allowed_traits"] == ["age", "sex"]
    assert traits_in_use(model.schema, model.encoder) == ()
    older = replace(model.schema, allowed_traits=())
    assert traits_in_use(older, model.encoder) == ("age", "sex")


def test_the_papers_preset_keeps_its_columns():
    table = table_from_frame(
        LOANS, load_config(None, {"target": TARGET, "preset": "paper"}).rules()
    )
    assert {"age", "sex"} <= table.schema.positions.keys()
    assert warned(table, "'sex'", "do not lend")


def test_inspect_suggests_no_direction_for_a_trait_and_keeps_what_was_allowed(tmp_path):
    path, rules = tmp_path / "loans.csv", ColumnRules(TARGET, allow_traits=("age",))
    LOANS.assign(female=(X["credit_score"] < 690).astype(int)).to_csv(path, index=False)
    found = survey(path, rules)
    directed = [name for names in found.directions.values() for name in names]
    assert "credit_score" in directed
    assert "female" not in directed
    pinned = load_config(saved(tmp_path, config_text(found), "scarf.toml"), {}).rules()
    assert load_table(path, pinned).schema == found.table.schema


def test_an_age_in_another_language_is_audited_in_age_bands():
    assert group("edad", np.array(YEARS, float)).kind == "ages"
