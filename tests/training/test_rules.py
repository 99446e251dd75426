"""Rules in training: what is refused, what is counted, and what the model and the plan see."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from app.cli.summary import summarise
from model_store.codec import flatten
from scarf_core.assessment import assess
from scarf_core.certification.forecast import Forecaster
from scarf_core.certification.limits.base import Terms
from scarf_core.decision import apply_policy
from scarf_core.errors import SettingsError
from tests.ruled_book import RULES, loans, ruled_classifier
from training import pipeline
from training.config import load_config
from training.data import code_frame, table_from_frame
from training.estimator import ScarfClassifier
from training.report.page import render
from training.simulation import TARGET

UNTUNED = Path(__file__).with_name("untuned.toml")
FRAME = loans(4000, 0)
RULE = '[[rules]]\ncode = "A"\naction = "decline"\ntext = "No"\n'


def test_rules_change_nothing_that_the_model_learns_and_keep_no_values():
    ruled, features = ruled_classifier(), FRAME.drop(columns=TARGET)
    plain = ScarfClassifier(**ruled.get_params() | {"rules": None, "required": None})
    plain.fit(features, FRAME[TARGET])
    fresh = loans(300, 1).assign(purpose="gambling")
    assert np.array_equal(ruled.predict_proba(fresh), plain.predict_proba(fresh))
    assert np.array_equal(ruled.version_.fitted_rows, plain.version_.fitted_rows)
    stored = str(flatten(ruled.version_.model.schema, "", {}))
    assert "'wy'" in stored
    assert "'ny'" not in stored


def test_the_summary_and_report_count_each_rules_rows_and_their_bad_rate():
    version, young = ruled_classifier().version_, FRAME[FRAME.age < 23]
    count, bad, gaps = len(young), f"{young[TARGET].mean():.1%}", FRAME.annual_income.isna().sum()
    summary, page = summarise(version), render(version)
    assert f"MIN_AGE declines {count} row(s) ({count / 4000:.1%}), of which {bad} went" in summary
    assert f"cannot be settled for {gaps} more" in summary
    row = page.split("age &lt; 23")[1].split("</tr>")[0]
    assert f"<td>{count} " in row
    assert f"<td>{bad} " in row
    assert any("'gambling', which no row has" in w for w in version.summary.provenance.warnings)
    assert version.summary.test.gated_share < 0.03


@pytest.mark.parametrize(("codes", "warned"), [("", True), ("[special_codes]\ndays = []", False)])
def test_a_code_that_is_guessed_in_a_column_that_only_rules_read_is_named(tmp_path, codes, warned):
    (tmp_path / "scarf.toml").write_text(f'{RULE}when = "days > 90"\n{codes}')
    config = load_config(tmp_path / "scarf.toml", {"target": TARGET, "protected": ["days"]})
    days = np.where(FRAME.index % 20, FRAME.index % 120, 999)
    table = table_from_frame(FRAME.assign(days=days), config.rules())
    assert table.for_rules["days"][0].special_codes == (999,) * warned
    assert any("Rules count 999 in 'days' as missing" in own for own in table.warnings) == warned
    assert "audit and rules" in next(own.detail for own in table.columns if own.name == "days")


def test_the_plan_foresees_what_the_rules_decline():
    model = ruled_classifier().version_.model
    rows, labels = assess(model, code_frame(FRAME, model.schema)), FRAME[TARGET].to_numpy()
    policy = replace(model.layer.policy, decline_from=1.0)  # leaves only the rules' declines
    forecast = Forecaster(rows, labels, 1000, Terms(), None).outlook(policy.settings[None]).shares
    actions = apply_policy(policy, rows).actions
    assert forecast.taken[0] == pytest.approx(np.bincount(actions) / 4000, abs=0.005)
    assert forecast.wrong[0, 1] == pytest.approx(np.mean((actions == 1) & (labels == 0)), abs=0.005)


def test_a_rules_declines_count_against_a_limit_on_good_declines():
    wide = RULES[1] | {"when": "age < 45"}
    model = ScarfClassifier(config=UNTUNED, rules=[wide], max_good_decline_rate=0.5)
    certificate = model.fit(FRAME.drop(columns=TARGET), FRAME[TARGET]).certificate_
    assert certificate.status == "infeasible"
    assert "The rules' declines count too" in certificate.limits["max_good_decline_rate"].advice
    assert set(model.decide(FRAME[FRAME.age < 45])["decision"]) == {"decline"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RULE, "rules.0 is wrong.*has no when"),
        (RULE + 'whem = "age < 1"', "Did you mean when"),
        (RULE.replace("decline", "approve") + 'when = "age < 1"', "'decline' or 'refer'"),
        (RULE.replace('"No"', '" "') + 'when = "age < 1"', "needs a text"),
        (RULE.replace('"A"', '"A|B"') + 'when = "age < 1"', "cannot be used"),
        ((RULE + 'when = "age < 1"\n') * 2, "2 rules have the code A"),
        (RULE + 'when = "age <"', "Rule A, at character 6"),
        (RULE + 'when = "agee < 18"', "character 1.*Did you mean 'age'"),
        (RULE + 'when = "`home state` < 3"', "holds categories"),
        (RULE + 'when = "`home state` == 3"', "holds words"),
        (RULE + 'when = "born > 3"', "holds dates"),
        ('required = ["incom"]', "required is wrong.*'annual_income'"),
        ('required = "defaulted"', "an outcome"),
        ('target = "housing"\n' + RULE + 'when = "age < 18"', "more than two classes"),
    ],
)
def test_a_bad_policy_is_refused_before_training(tmp_path, text, message):
    def never(*_):
        pytest.fail("training began")

    def start():
        flags = {"drop": ["home state", "born"], "target": None if "target" in text else TARGET}
        config = load_config(tmp_path / "scarf.toml", flags)
        table = table_from_frame(FRAME[:300].assign(born="1990-01-31"), config.rules())
        pipeline.fit(table, config.settings(), never)

    (tmp_path / "scarf.toml").write_text(text)
    with pytest.raises(SettingsError, match=message):
        start()
