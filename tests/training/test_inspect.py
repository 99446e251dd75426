"""`scarf inspect`, and the commands that read a file as training did."""

import json
import re
import tomllib

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from app.cli.main import build_cli
from benchmarks.datasets import DATASETS
from scarf_core.errors import DataError, SettingsError
from tests.ledger_traffic import record
from tests.real_data import real_file
from tests.servers import open_ledger
from tests.training.data.loan_files import as_text, book, saved
from training.config import load_config
from training.data import ColumnRules, load_table
from training.estimator import ScarfClassifier
from training.inspection.config_file import config_text
from training.inspection.summary import summarise
from training.inspection.survey import survey
from training.settings import Settings

UNTUNED = ("--config", __file__.replace("test_inspect.py", "untuned.toml"))


def scarf(*arguments):
    done = CliRunner().invoke(build_cli(), list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def loans(rows=3000, seed=0):
    rng = np.random.default_rng(seed)
    score, late, tenure = rng.normal(size=(3, rows))
    purpose = rng.choice(["car", "home", "boat"], rows)
    odds = np.exp(-2.5 - score + 0.7 * late + 0.5 * tenure**2 + (purpose == "boat"))
    columns = {"score": score, "late": late, "tenure": tenure, "purpose": purpose}
    return (
        pd.DataFrame(columns)
        .round(4)
        .assign(
            noise=np.where(
                rng.random(rows) < 0.25, None, rng.integers(0, 400, rows).astype(str) + "x"
            ),
            name=[f"Person {n}" for n in range(rows)],
            sex=rng.choice(["F", "M"], rows),
            issued=np.datetime64("2021-01-13") + rng.integers(0, 700, rows),
            bad=(rng.random(rows) < odds / (1 + odds)).astype(int),
        )
    )


def test_it_shows_each_columns_role_strength_and_direction(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loans().to_csv("loans.csv", index=False)
    command = ("inspect", "loans.csv", "--target", "bad", "--protected", "sex")
    found = {own["name"]: own for own in json.loads(scarf(*command, "--json"))["columns"]}
    roles = [own["role"] for own in found.values()]
    assert roles == [*["feature"] * 5, "set_aside", "protected", "date", "target"]
    directions = [found[name]["direction"] for name in ("score", "late", "tenure")]
    assert directions == ["safer_when_higher", "riskier_when_higher", "mixed"]
    assert (found["purpose"]["riskiest"], found["noise"]["riskiest"]) == ("boat", None)
    assert found["noise"]["auc"] < 0.53 < 0.68 < found["score"]["auc"]
    assert found["noise"]["missing"] == pytest.approx(0.25, abs=0.03)
    assert found["score"]["typical"] == pytest.approx([-1.64, 0, 1.64], abs=0.1)
    assert "[kinds]" in found["name"]["doubts"][0]
    shown = scarf(*command)
    assert "falls with it" in shown
    assert "Person" not in shown
    assert [path.name for path in tmp_path.iterdir()] == ["loans.csv"]
    with pytest.raises(SettingsError, match="already exists"):
        scarf(*command, "--out", "loans.csv")


def test_directions_are_suggested_and_take_effect_only_once_confirmed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loans().rename(columns={"late": 'late "30"'}).to_csv("loans.csv", index=False)
    shown = scarf("inspect", "loans.csv", "--target", "bad", "--out", "scarf.toml")
    assert 'safer_when_higher = ["score"]' in shown
    written = (tmp_path / "scarf.toml").read_text()
    assert load_config(tmp_path / "scarf.toml", {}).settings() == Settings()
    confirmed = re.sub(r"(?m)^# (?=\w+_when_higher|    |\])", "", written)
    settings = load_config(saved(tmp_path, confirmed, "own.toml"), {}).settings()
    assert (settings.safer_when_higher, settings.riskier_when_higher) == (
        ("score",),
        ('late "30"',),
    )


def test_the_new_file_keeps_every_setting_of_the_given_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loans().to_csv("loans.csv", index=False)
    given = """
        target = "bad"
        drop = ["late"]
        required = ["score"]
        as_of = 2026-03-31
        horizon_days = 30
        limits.max_bad_rate = 0.1
        special_codes.late = [-1]
        costs.review = 0.4
        rules = [{code = "LATE", when = "late > 3", action = "refer", text = 'Paid "late"'}]
    """
    scarf("inspect", "loans.csv", "--config", saved(tmp_path, given, "a.toml"), "--out", "b.toml")
    old, new = (load_config(tmp_path / name, {}) for name in ("a.toml", "b.toml"))
    assert new.settings() == old.settings() != Settings()
    assert list(new.rules().special_codes["late"]) == [-1]


def assert_config_changes_nothing(path, rules, tmp_path):
    config = saved(tmp_path, config_text(survey(path, rules)), "scarf.toml")
    pinned, plain = load_table(path, load_config(config, {}).rules()), load_table(path, rules)
    assert repr(pinned.schema) == repr(plain.schema)
    for part in (
        "rows",
        "labels",
        "dates",
        "groups",
        "losses",
        "applications",
        "doubts",
        "giveaways",
    ):
        np.testing.assert_array_equal(getattr(pinned, part), getattr(plain, part))


@pytest.mark.parametrize("name", DATASETS)
def test_its_configuration_reads_a_public_table_the_same(name, tmp_path):
    file, rules = DATASETS[name]
    assert_config_changes_nothing(real_file(file), rules, tmp_path)


def test_its_configuration_keeps_awkward_names_and_every_setting(tmp_path):
    frame = book(
        defaulted=["Paid", "Open", "Lost", "Paid", "Late"],
        issued=["03.04.2021", "05.04.2021"],
        who=range(90),
        lost=[0],
        after=[1, 2, 3],
        **{'a "b" \\ #.[c]*': ["1.250", "950"], "область": [-9, *range(9)]},
    )
    frame.drop(columns="after").astype({"amount": int}).to_csv(tmp_path / "new.csv")
    rules = ColumnRules(
        "defaulted",
        bad=("Lost", "Late"),
        good="Paid",
        group="who",
        amount="amount",
        loss="lost",
        protected=("region",),
        decimal=",",
        day_first=False,
        encoding="gb18030",
        applications=tmp_path / "new.csv",
    )
    path = saved(tmp_path, as_text(frame.astype({"amount": int}), ";").encode("gb18030"))
    assert_config_changes_nothing(path, rules, tmp_path)


def test_a_control_character_in_a_cell_is_shown_as_its_escape(tmp_path):
    path = saved(tmp_path, as_text(book(branch=["a\x1b[2J", "b"])))
    shown = "\n".join(summarise(survey(path, ColumnRules("defaulted"))))
    assert r"a\x1b[2j" in shown.lower()
    assert "\x1b" not in shown


def test_it_goes_past_questions_and_pins_no_guess(tmp_path):
    frame = book(defaulted=[1, 1, 1, 0], amount=["950", "1.250"], issued=["3/4/21", "5/4/21"])
    path = saved(tmp_path, as_text(frame, ";"))
    found = survey(path, ColumnRules("defaulted"))
    assert len(found.questions) == 3
    assert not {"bad", "decimal", "day_first"} & tomllib.loads(config_text(found)).keys()
    with pytest.raises(DataError, match="--bad"):
        load_table(path, load_config(saved(tmp_path, config_text(found), "a.toml"), {}).rules())


def with_statuses(frame):
    labels = np.where(frame.bad, ["Lost", "Late"] * (len(frame) // 2), "Paid")
    return frame.assign(bad=np.where(np.arange(len(frame)) % 10, labels, "Open"))


def test_a_version_keeps_the_lenders_labels_and_date_order(tmp_path):
    store, path = ("--store", tmp_path / "models"), tmp_path / "loans.csv"
    with_statuses(loans()).to_csv(path, index=False, date_format="%m/%d/%Y")
    labels = ("--bad", "Lost", "--bad", "Late", "--good", "Paid")
    scarf("train", path, "--target", "bad", *labels, *UNTUNED, "--horizon-days", 30, *store)

    recent = with_statuses(loans(2000, seed=1)).assign(issued=["03/04/2023", "03/12/2023"] * 1000)
    recent.to_csv(path, index=False)
    child = json.loads(scarf("recalibrate", path, "--as-of", "2023-04-05", "--json", *store))
    assert (child["rows"]["other_label"], child["rows"]["immature"]) == (200, 1000)
    for slip, message in (
        ("Laet", "No row .* Its labels are .*'late'"),
        ("Paid", "both name 'paid'"),
    ):
        with pytest.raises(DataError, match=message):
            scarf("recalibrate", path, "--bad", "Lost", "--bad", slip, "--good", "Paid", *store)

    with open_ledger(store[1]) as ledger:
        ids = record(ledger, [{"score": 1.0}] * 3)
    path.write_text("".join(map("{},{}\n".format, ids, ["late", "Paid", "Open"])))
    receipt = json.loads(scarf("outcomes", "import", path, "--no-header", "--json", *store))
    assert (receipt["recorded"], receipt["pending"]) == (2, 1)
    with open_ledger(store[1]) as ledger:
        assert [own.outcome for own in ledger.records()] == ["Lost", "Paid", None]


def test_the_estimator_takes_the_lenders_labels_and_doubts_a_bad_majority():
    frame, settings = loans(1000), {"config": UNTUNED[1], "trees": 10}
    model = ScarfClassifier(bad=["Lost", "Late"], good="Paid", **settings)
    model.fit(frame[["score"]], with_statuses(frame).bad)
    assert model.classes_.tolist() == ["Lost", "Paid"]
    assert model.predict_proba(frame[["score"]]).mean(axis=0) == pytest.approx(
        [0.25, 0.75], abs=0.06
    )
    with pytest.raises(ValueError, match="Most loans"):
        ScarfClassifier(**settings).fit(frame[["score"]], 1 - frame.bad)
