from dataclasses import replace

import numpy as np
import pytest

from scarf_core.certification.limits import Limits
from scarf_core.decision import decide
from scarf_core.errors import ScarfError
from scarf_core.features.fingerprints import row_hashes
from scarf_core.scorer import Scorer
from tests.models import UNTUNED, loan_table, small_version

ROWS = loan_table(300, seed=7).rows


def guarded(budget=0.1, **settings):
    return small_version(robust_budget=budget, **settings)


@pytest.mark.parametrize("features", [(), ("annual_income", "card_utilisation")])
def test_no_change_within_a_radius_escapes_a_forests_bounds(features):
    model = guarded(0.3, family="forest", robust_features=features).model
    rng = np.random.default_rng(0)
    encoded = model.encoder.encode(ROWS)[0]
    reach = model.reach(encoded)
    for step, radius in enumerate(reach.radii):
        for _ in range(20):
            push = rng.normal(size=(len(ROWS), len(model.movable))) ** 3 * model.movable
            moved = encoded.copy()
            moved[:, : push.shape[1]] += radius * push / np.linalg.norm(push, axis=1)[:, None]
            risks = model.family.predict(moved).raw[:, 1]
            assert (reach.lowest[:, step] <= risks).all()
            assert (risks <= reach.highest[:, step]).all()


def test_the_bound_is_exact_for_one_plain_tree_and_one_feature():
    plain = replace(UNTUNED, columns="plain")
    one_tree = {"family": "forest", "trees": 1, "forest": plain}
    model = guarded(0.5, robust_features=("credit_score",), **one_tree).model
    encoded = model.encoder.encode(ROWS[:40])[0]
    for row, highest in zip(encoded, model.reach(encoded).highest[:, -1], strict=True):
        line = np.tile(row, (20_001, 1))
        line[:, model.schema.positions["credit_score"]] += np.linspace(-0.5, 0.5, len(line))
        assert highest == pytest.approx(model.family.predict(line).raw[:, 1].max())


def test_an_approval_stands_exactly_when_its_radius_covers_the_budget():
    model = guarded().model
    plain = decide(replace(model, robustness=None), ROWS).result.actions
    answers = Scorer(model).answer(ROWS)
    assert any(answer["referral_causes"] == ("not_robust",) for answer in answers)
    for action, answer in zip(plain, answers, strict=True):
        if action == 0:
            assert (answer["decision"] == "approve") == (answer["robust_radius"] >= 0.1)
        else:
            assert answer["decision"] == model.schema.actions[action]
    assert [Scorer(model).answer(row[None])[0] for row in ROWS[:5]] == answers[:5]


def test_the_certificate_counts_only_approvals_that_the_guard_upholds():
    table, version = loan_table(), guarded(limits=Limits(max_bad_rate=0.1))
    held = table.rows[np.isin(row_hashes(table.rows), version.certification_rows)]
    approvals = np.sum(decide(version.model, held).result.actions == 0)
    assert version.summary.certificate.limits["max_bad_rate"].rows == approvals > 0


def test_a_model_without_a_budget_computes_no_bound(version):
    assert decide(version.model, ROWS).assessment.reach is None
    assert "robust_radius" not in Scorer(version.model).answer(ROWS[:1])[0]


def test_a_budget_that_refers_everything_says_so():
    assert "every approval is referred" in " ".join(guarded(5.0).summary.provenance.warnings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"budget": -0.1}, "cannot be negative"),
        ({"robust_features": ("housing",)}, "a category"),
        ({"robust_features": ("anual_income",)}, "annual_income"),
    ],
)
def test_an_unusable_budget_is_refused(settings, message):
    with pytest.raises(ScarfError, match=message):
        guarded(**settings)
