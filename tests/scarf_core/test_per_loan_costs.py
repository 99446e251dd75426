import numpy as np
import pytest

from scarf_core.certification.limits import Limits
from scarf_core.costs import Cost
from scarf_core.errors import FeatureError, SettingsError
from scarf_core.recalibration.refit import recalibrate
from scarf_core.scorer import Scorer
from tests.models import loan_table, small_version
from training.settings import CostSettings

COSTS = CostSettings(Cost(200, 0.6), Cost(0, 0.12), Cost(600))


def per_loan(**settings):
    return small_version(amount="amount", costs=COSTS, **settings)


def answer(model, features):
    return Scorer(model).answer(np.array([model.schema.code_row(features)]))[0]


@pytest.mark.parametrize("drop", [(), ("amount",)])
def test_costs_scale_with_the_amount_whether_or_not_it_is_a_feature(drop, applications):
    got = answer(per_loan(drop=drop).model, applications[0] | {"amount": 10_000})
    risk = got["probability_of_default"]
    expected = {"approve": risk * 6200, "decline": (1 - risk) * 1200, "refer": 600}
    assert got["expected_costs"] == pytest.approx(expected)


def test_large_loans_get_the_scrutiny(applications):
    model = per_loan(drop=("amount",)).model
    small, large = (
        np.mean([answer(model, own | {"amount": amount})["abstained"] for own in applications])
        for amount in (2000, 50_000)
    )
    assert small < 0.05 < 0.5 < large


@pytest.mark.parametrize("drop", [(), ("amount",)])
@pytest.mark.parametrize("amount", [None, -1, 1e300])
def test_a_missing_or_negative_amount_is_referred(drop, amount, applications):
    got = answer(per_loan(drop=drop).model, applications[0] | {"amount": amount})
    assert (got["referral_causes"][0], got["reasons"][0].feature) == ("invalid_amount", "amount")
    assert np.isfinite(list(got["expected_costs"].values())).all()


def test_recalibration_keeps_the_same_rule(applications):
    limits = Limits(max_bad_rate=0.08)
    parent, fresh = per_loan(limits=limits), loan_table(6000, seed=8)
    model = parent.model
    child = recalibrate(
        model,
        parent.fitted_rows,
        fresh.rows,
        fresh.labels,
        "all_applicants",
        model.layer.costs,
        limits,
    )
    got = answer(child.model, applications[0] | {"amount": 10_000})
    assert child.certificate.status == "certified"
    assert got["expected_costs"]["approve"] == pytest.approx(got["probability_of_default"] * 6200)


def test_a_share_needs_an_amount_and_callers_cannot_send_costs():
    with pytest.raises(SettingsError, match="needs `amount`"):
        small_version(costs=COSTS)
    with pytest.raises(FeatureError):
        per_loan().model.schema.code_row({"bad_approval": 0})


def test_a_loan_referred_for_its_size_is_told_so(applications):
    model = per_loan(drop=("amount",)).model
    typical = {"amount": model.layer.costs.typical_amount}
    approvable = [
        own for own in applications if answer(model, own | typical)["decision"] == "approve"
    ]
    large = [answer(model, own | {"amount": 60_000}) for own in approvable]
    assert {got["reasons"][0].feature for got in large if got["abstained"]} == {"amount"}


def test_shares_are_not_mixed_with_default_costs():
    with pytest.raises(SettingsError, match="in currency"):
        small_version(amount="amount", costs=CostSettings(bad_approval=Cost(0, 0.5)))
