"""How the risk, and the decision, respond when one feature changes and the rest stay."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.assessment import CalibratedScores, assess, calibrated_scores
from scarf_core.decision import apply_policy
from scarf_core.metrics.diagnostics import FEWEST_ROWS
from scarf_core.metrics.performance import rate
from scarf_core.model import Model
from scarf_core.schema import BAD, Feature

MOST_SHAPES, MOST_LEVELS, SHAPE_ROWS = 12, 8, 200
PERCENTILES = np.linspace(0.02, 0.98, 9)
MOST_MOVED_FEATURES, MOST_PAIRS, MOST_MOVED_ROWS = 40, 12_000, 2000
STEP = 0.1  # the share of applicants that a moved value passes
MOST_RANKED_ROWS = 20_000
USUAL_WIDTH = 200  # of encoded columns; a wider model is slower, and is tried on fewer rows
_HARSHNESS = np.array([0, 2, 1])  # approve, decline, refer


def risk_shapes(
    model: Model, fitting_rows: Floats, test_rows: Floats, ranked: Ints
) -> list[dict[str, Any]]:
    """Partial dependence: the mean risk of some test rows, when all are given the same value."""
    rows = _sample(model, test_rows, SHAPE_ROWS)
    shapes = []
    for at in ranked[:MOST_SHAPES].tolist():
        feature = model.schema.features[at]
        values = _usual_values(feature, fitting_rows[:MOST_RANKED_ROWS, at])
        if len(values) < 2:
            continue
        trials = np.tile(rows, (len(values), 1))
        trials[:, at] = values.repeat(len(rows))
        risks = model.layer.calibrator.apply(_raw(model, trials))[:, BAD]
        is_number = feature.kind == "number"
        shapes.append(
            {
                "feature": feature.name,
                "kind": feature.kind,
                "values": [
                    value if is_number else feature.levels[int(value)] for value in values.tolist()
                ],
                "risks": risks.reshape(len(values), -1).mean(axis=1).round(5).tolist(),
            }
        )
    return shapes


def reversals(
    model: Model, fitting_rows: Floats, test_rows: Floats, ranked: Ints
) -> list[dict[str, Any]]:
    """For each number with no declared direction: how often the better of two values fares worse.

    Each test row is paired with a copy whose value is a step away. The better side is the one on
    which the mean risk is lower. Only the score differs within a pair, so the gate, the rules and
    the amount play no part.
    """
    features, policy = model.schema.features, model.layer.policy
    free = [at for at in ranked if features[at].kind == "number" and not features[at].direction]
    free = free[:MOST_MOVED_FEATURES]
    rows = _sample(model, test_rows, min(MOST_MOVED_ROWS, MOST_PAIRS // max(len(free), 1)))
    unmoved = assess(replace(model, robustness=None), rows)

    def judged(scores: CalibratedScores) -> tuple[Floats, Ints]:
        actions = apply_policy(policy, scores).proposed
        return scores.expected.probabilities[:, BAD], _HARSHNESS[actions]

    risks, harshness = judged(unmoved)
    found = []
    for at in free:
        known = fitting_rows[:MOST_RANKED_ROWS, at]
        known = np.sort(known[_plain(features[at], known)])
        paired = _plain(features[at], rows[:, at])
        if paired.sum() < FEWEST_ROWS or not len(known) or known[0] == known[-1]:
            continue
        moved = rows.copy()
        moved[paired, at] = _stepped(rows[paired, at], known)
        new_risks, new_harshness = judged(
            calibrated_scores(model, replace(unmoved.raw_scores, raw=_raw(model, moved)))
        )
        upward = np.where(moved[:, at] > rows[:, at], 1, -1)
        rise = (upward * (new_risks - risks))[paired]
        harsher = (upward * (new_harshness - harshness))[paired]
        trend = 1 if rise.sum() > 0 else -1
        found.append(
            {
                "feature": features[at].name,
                "better": "lower" if trend > 0 else "higher",
                "riskier": float(np.mean(trend * rise < 0)),
                "worse": asdict(rate(int(np.sum(trend * harsher < 0)), len(harsher))),
            }
        )
    return found


def _raw(model: Model, rows: Floats) -> Floats:
    return model.family.predict(model.encoder.encode(rows)[0]).raw


def _sample(model: Model, rows: Floats, wanted: int) -> Floats:
    count = max(2 * FEWEST_ROWS, min(wanted, wanted * USUAL_WIDTH // model.encoder.width))
    return rows[np.random.default_rng(0).permutation(len(rows))[:count]]


def _plain(feature: Feature, values: Floats) -> Bools:
    """Leaves out gaps and special codes, which have no place in the order of values."""
    return np.asarray(~np.isnan(values) & ~np.isin(values, feature.special_codes))


def _usual_values(feature: Feature, values: Floats) -> Floats:
    """A number's percentiles, or a category's commonest levels."""
    values = values[_plain(feature, values)]
    if len(values) < FEWEST_ROWS:
        return values[:0]
    if feature.kind == "number":
        usual = np.unique(np.quantile(values, PERCENTILES, method="lower"))
        others = values[values != usual[0]]
        if len(usual) == 1 and len(others) >= FEWEST_ROWS:  # a rare event, such as a bankruptcy
            return np.union1d(usual, np.quantile(others, [0.5], method="lower"))
        return usual
    levels, sizes = np.unique(values[values >= 0], return_counts=True)
    commonest = np.argsort(-sizes, kind="stable")[:MOST_LEVELS]
    return np.asarray(levels[commonest[sizes[commonest] >= FEWEST_ROWS]])


def _stepped(values: Floats, known: Floats) -> Floats:
    """A step up the sorted `known` values, and at least to the next one. From the top, down."""
    below, above = np.searchsorted(known, values), np.searchsorted(known, values, "right")
    middle, step = (below + above) // 2, round(STEP * len(known))
    up, down = np.maximum(middle + step, above), np.minimum(middle - step, below - 1)
    return np.asarray(known[np.where(up < len(known), up, down.clip(0))])
