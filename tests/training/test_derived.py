"""Derived fields in training: what they equal, what they may read, and what is refused."""

from pathlib import Path

import numpy as np
import pytest

from training.estimator import ScarfClassifier
from training.report.page import render
from training.simulation import TARGET, simulate_loans

FRAME = simulate_loans(3000, 0).drop(columns="loan_id")
FORMULAS = {
    "strain": "burden * (1 + card_utilisation) if housing == 'rent' else burden",
    "burden": "amount / annual_income",
    "distance": "min(abs(credit_score - 700), 100)",
    "slipping": "late_payments > 1 and card_utilisation >= 0.5",
}


def fit(frame=FRAME, **settings):
    estimator = ScarfClassifier(config=Path(__file__).with_name("untuned.toml"), **settings)
    return estimator.fit(frame.drop(columns=TARGET), frame[TARGET])


def by_hand(frame):
    burden = frame.amount / frame.annual_income
    return frame.assign(
        strain=burden.where(frame.housing != "rent", burden * (1 + frame.card_utilisation)),
        burden=burden,
        distance=(frame.credit_score - 700).abs().clip(upper=100),
        slipping=((frame.late_payments > 1) & (frame.card_utilisation >= 0.5))
        .astype(float)
        .mask(frame.card_utilisation.isna() & (frame.late_payments > 1)),
    )


def test_a_model_equals_one_trained_on_fields_that_were_worked_out_beforehand():
    derived, beforehand = (
        fit(derived=FORMULAS, max_bad_rate=0.1),
        fit(by_hand(FRAME), max_bad_rate=0.1),
    )
    fresh = simulate_loans(1000, 1).drop(columns=["loan_id", TARGET])
    assert np.array_equal(derived.predict_proba(fresh), beforehand.predict_proba(by_hand(fresh)))
    ours, theirs = derived.decide(fresh), beforehand.decide(by_hand(fresh))
    underived = "could not be worked out from the values given"
    assert ours.assign(reasons=ours.reasons.str.replace(underived, "is missing")).equals(theirs)
    assert set(ours.decision) == {"approve", "decline", "refer"}
    assert ours.reason_features.str.contains("burden|strain").any()
    assert "amount / annual_income" in render(derived.version_)


def test_a_field_can_be_the_amount_a_rules_input_and_a_labelled_reason():
    rule = {"code": "BIG", "when": "owed > 30000", "action": "refer", "text": "Large"}
    estimator = fit(
        derived={"owed": "1.1 * amount", "burden": "owed / annual_income"},
        drop=("owed", "amount", "annual_income"),
        amount="owed",
        cost_bad_approval={"share": 0.5},
        cost_good_decline={"share": 0.1},
        cost_review=5000,
        rules=[rule],
        labels={"burden": "The loan beside your income"},
        riskier_when_higher=("burden",),
    )
    fresh = simulate_loans(500, 1)
    answers = estimator.decide(fresh[FRAME.columns.drop(TARGET)])
    assert np.allclose(answers.cost_approve, answers.probability_of_default * 0.55 * fresh.amount)
    assert ((answers.rules == "BIG") == (fresh.amount * 11 > 300_000)).all()
    assert answers.reasons.str.contains("The loan beside your income").any()


@pytest.mark.parametrize("drop", [(), ("age",)])
def test_a_field_that_reads_a_protected_column_is_protected(drop):
    derived = {"start": "age - years_employed", "twice": "2 * start", "half": "amount / 2 + 1"}
    schema = fit(derived=derived, drop=drop).version_.model.schema
    assert {"start", "twice"} <= set(schema.protected)
    assert {"start", "twice"}.isdisjoint(feature.name for feature in schema.features)
    assert "half" not in schema.protected


def test_a_gap_behind_a_field_wins_no_approval():
    whole = FRAME.dropna()
    estimator = fit(whole, derived={"burden": "amount / annual_income"}, drop=("annual_income",))
    fresh = simulate_loans(1500, 1).dropna()[whole.columns.drop(TARGET)]
    fresh = fresh.assign(annual_income=fresh.annual_income / 1.5)
    told, blank = (estimator.decide(own) for own in (fresh, fresh.assign(annual_income=np.nan)))
    too_risky = (told.decision != "approve") & ~told.referral_causes.str.contains("unusual|range")
    assert too_risky.sum() > 100
    assert "approve" not in set(blank.decision[too_risky])


def test_a_division_by_zero_refers_unless_training_had_many():
    settings = {"derived": {"burden": "amount / annual_income"}, "drop": ("annual_income",)}
    fresh = FRAME.drop(columns=TARGET)[:200].assign(annual_income=0.0)
    answers = fit(**settings).decide(fresh)
    assert answers.referral_causes.str.contains("out_of_range").all()
    assert answers.reasons.str.startswith("burden: Burden could not be worked out").all()
    some = FRAME.assign(annual_income=FRAME.annual_income.mask(FRAME.index % 20 == 0, 0.0))
    assert "approve" in set(fit(some, **settings).decide(fresh).decision)


@pytest.mark.parametrize(
    ("formula", "directed", "is_sound"),
    [
        ("amount / annual_income", "riskier_when_higher", True),
        ("annual_income - 2 * amount", "safer_when_higher", True),
        ("amount / annual_income", None, False),
        ("amount / annual_income", "safer_when_higher", False),
        ("abs(annual_income - 50000)", "safer_when_higher", False),
        ("amount if annual_income > 50000 else 0", "riskier_when_higher", False),
    ],
)
def test_a_direction_holds_through_a_field_or_is_refused(formula, directed, is_sound):
    settings = {"safer_when_higher": ("annual_income",), "derived": {"made": formula}}
    if directed:
        settings[directed] = (*settings.get(directed, ()), "made")
    if not is_sound:
        with pytest.raises(ValueError, match=r"'annual_income'.*'made' could break that"):
            fit(**settings)
        return
    estimator, fresh = fit(**settings), FRAME.drop(columns=TARGET)[:300]
    incomes = (20_000, 40_000, 60_000, 120_000)
    risks = [estimator.predict_proba(fresh.assign(annual_income=own))[:, 1] for own in incomes]
    assert (np.diff(risks, axis=0) <= 0).all()
    assert (risks[0] > risks[-1]).any()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"derived": {"a": "1 + b", "b": "2 * a"}}, "at character 5 .*circular: . reads . reads"),
        ({"derived": {"a": "a + 1"}}, "at character 1 .*circular"),
        ({"derived": {"a": "2 * amuont"}}, "at character 5 .*Did you mean 'amount'"),
        ({"derived": {"a": f"amount * {TARGET}"}}, "at character 10 .*an outcome"),
        ({"derived": {"Amount": "credit_score + 1"}}, "'Amount', which is already a column"),
        ({"derived": {TARGET: "credit_score + 1"}}, TARGET),
        ({"derived": {"a": "purpose * 2"}}, "at character 1 .*holds categories"),
        ({"derived": {"a": "log(amount)"}}, "at character 1 "),
        ({"derived": {"a": "min(amount)"}}, "at character 1 "),
        ({"sources": {"amount": "loan.sum", "age": "loan.sum"}}, "clashes"),
        ({"sources": {"amount": "loan", "age": "loan.age"}}, "clashes"),
        ({"sources": {"amount": "loan.sum", "Amount": "loan.total"}}, "amount"),
        ({"sources": {"amuont": "loan.sum"}}, "Did you mean 'amount'"),
        ({"sources": {"amount": "loan..sum"}}, "cannot be read"),
        ({"sources": {"amount": ".".join("a" * 33)}}, "over 32 steps"),
        ({"sources": {"a": "loan.a"}, "derived": {"a": "2 * amount"}}, "derived"),
    ],
)
def test_a_faulty_field_or_source_is_refused_with_its_place(settings, message):
    with pytest.raises(ValueError, match=message):
        fit(**settings)
