"""Boosted trees and the blend, and declared directions in every family."""

from dataclasses import replace

import lightgbm
import numpy as np
import pytest

from model_store import ModelStore
from scarf_core.decision import decide
from scarf_core.errors import ScarfError
from scarf_core.families import FAMILIES, IMPORTED
from scarf_core.recalibration.refit import recalibrate
from tests.models import UNTUNED, loan_table, small_version
from training.families.boosted.boosting import Task, boost, pack
from training.pipeline import train
from training.settings import BoostedSettings, Settings

# The last is declared against the truth, which only a real constraint can keep.
DIRECTIONS = {
    "safer_when_higher": ("credit_score", "Annual income"),
    "riskier_when_higher": ("card_utilisation", "years_employed"),
}
QUICK = {"boosted": BoostedSettings(12)}


@pytest.mark.parametrize("classes", [2, 4])
def test_packed_trees_agree_with_lightgbm_even_beside_a_split(classes):
    rng = np.random.default_rng(classes)
    columns = rng.normal(size=(1500, 5)).astype(np.float32)
    columns[:, 4] = rng.integers(-1, 2, 1500)
    labels = (columns[:, 0] * columns[:, 1] + columns[:, 4] + rng.normal(size=1500)).argsort()
    task = Task(columns, labels.argsort() * classes // 1500, classes, np.zeros(5, int), 0)
    members = [boost(task, np.arange(1500) % 3 == fold, 12) for fold in range(2)]
    boosted = pack(task, members, 20, 5)
    splits = boosted.trees.nodes[boosted.trees.nodes[:, 1] > 7]
    cuts, rows = splits[:, 0].copy().view(np.float32), []
    for values in (cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf)):
        rows.append(columns[rng.integers(0, 1500, len(cuts))])
        rows[-1][np.arange(len(cuts)), splits[:, 1] & 7] = values
    probes = np.vstack(rows).astype(float)
    theirs = np.mean([own.booster.predict(probes, 0, 20, raw_score=True) for own in members], 0)
    ours = boosted.log_odds(probes)
    np.testing.assert_allclose(ours[:, 1] if classes == 2 else ours, theirs, rtol=0, atol=1e-9)


def rises(model, trials=100_000):
    """How many random improvements of one declared feature raise the default probability."""
    rng, rows = np.random.default_rng(0), loan_table(seed=3).rows
    wanted = [
        model.schema.positions[n.lower().replace(" ", "_")] for v in DIRECTIONS.values() for n in v
    ]
    before, which = rng.integers(0, len(rows), trials), rng.integers(0, 4, trials)
    after, at = rows[before], np.array(wanted)[which]
    steps = np.nanstd(rows, axis=0)[at] * 10 ** rng.uniform(-4, 0.5, trials)
    after[np.arange(trials), at] += np.where(which < 2, steps, -steps)
    old, new = (decide(model, own).assessment.expected.probabilities[:, 1] for own in (rows, after))
    assert (new < old[before]).any()
    return np.sum(new > old[before])


@pytest.mark.parametrize("family", [name for name in FAMILIES if name != IMPORTED])
def test_a_direction_holds_exactly_and_after_recalibration(family):
    version, fresh = small_version(family=family, **QUICK, **DIRECTIONS), loan_table(seed=4)
    model = version.model
    limits = version.summary.certificate.asked
    child = recalibrate(
        model,
        version.fitted_rows,
        fresh.rows,
        fresh.labels,
        "all_applicants",
        model.layer.costs,
        limits,
    )
    assert (rises(model), rises(child.model, 10_000)) == (0, 0)
    assert rises(small_version(family=family, **QUICK).model, 10_000) > 100


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"safer_when_higher": ("purpose",)}, "holds categories"),
        ({"safer_when_higher": ("loan_id",)}, "set aside"),
        ({"safer_when_higher": ("amuont",)}, "Did you mean 'amount'"),
        ({"safer_when_higher": ("amount",), "riskier_when_higher": ("Amount",)}, "in both"),
    ],
)
def test_a_direction_that_cannot_hold_is_refused(settings, message):
    with pytest.raises(ScarfError, match=message):
        train(loan_table(), Settings(**settings))


@pytest.mark.parametrize("family", ["blend", "boosted"])
def test_a_stored_version_decides_alike_in_any_batch_and_within_its_bounds(family, tmp_path):
    version, rows = (
        small_version(family=family, robust_budget=0.1, **QUICK),
        loan_table(seed=3).rows[:300],
    )
    ModelStore(tmp_path).publish(version, "test")
    model = ModelStore(tmp_path).load().model
    found = decide(model, rows).assessment
    assert found.raw.tolist() == decide(version.model, rows).assessment.raw.tolist()
    assert found.raw[:9].tolist() == [
        decide(model, row[None]).assessment.raw[0].tolist() for row in rows[:9]
    ]
    last = np.searchsorted(found.reach.radii, 0.1)
    for seed in range(30):
        steps = np.random.default_rng(seed).normal(size=(300, len(model.movable))) * model.movable
        moved = found.encoded.copy()
        moved[:, : steps.shape[1]] += 0.1 * steps / np.linalg.norm(steps, axis=1, keepdims=True)
        risks = model.family.predict(moved).raw[:, 1]
        assert (found.reach.lowest[:, last] <= risks).all()
        assert (risks <= found.reach.highest[:, last]).all()
    assert np.mean(decide(model, rows).result.actions == 0) > 0.3


def test_the_default_is_the_blend_for_any_number_of_classes_and_the_preset_is_the_forest():
    table = loan_table(1500)
    grades = np.digitize(
        np.nan_to_num(table.rows[:, table.schema.positions["credit_score"]]), [640, 700]
    )
    graded = replace(table, labels=grades, schema=replace(table.schema, classes=("c", "b", "a")))
    version = train(graded, Settings(trees=20, forest=UNTUNED))
    assert (version.model.family.kind, version.summary.test.auc > 0.95) == ("blend", True)
    assert version.summary.provenance.libraries["lightgbm"] == lightgbm.__version__
    assert replace(Settings(), preset="paper").with_preset().family == "forest"
