"""Ways to make rows unreliable, for the report and the benchmark."""

import numpy as np
from scipy.stats import rankdata

from scarf_core.arrays import Floats, Ints
from scarf_core.assessment import assess
from scarf_core.model import Model
from scarf_core.schema import BAD, Schema

SHIFTED_FEATURES = 8
SHIFT_SIZE = 0.75  # raw standard deviations
IMPORTANCE_ROWS = 2000
BAD_TO_GOOD, GOOD_TO_BAD = 0.15, 0.05


def blanked(rows: Floats, share: float, rng: np.random.Generator) -> Floats:
    """Cells go missing completely at random."""
    return np.where(rng.random(rows.shape) < share, np.nan, rows)


def blanked_by_others(rows: Floats, share: float, rng: np.random.Generator) -> Floats:
    """Missing at random: a quarter of the columns stay, and their ranks decide the other gaps."""
    columns = rng.permutation(rows.shape[1])
    drivers, driven = np.split(columns, [max(1, len(columns) // 4)])
    chances = np.zeros(rows.shape)
    chances[:, driven] = _ranks(rows[:, rng.choice(drivers, len(driven))])
    return _blanked_in_proportion(rows, chances, share, rng)


def blanked_by_value(rows: Floats, share: float, rng: np.random.Generator) -> Floats:
    """Missing not at random: the higher a value ranks in its column, the likelier it is lost."""
    return _blanked_in_proportion(rows, _ranks(rows), share, rng)


def _ranks(rows: Floats) -> Floats:
    """From 0 to 1 in each column. A gap ranks in the middle."""
    ranks = rankdata(rows, axis=0, nan_policy="omit") - 0.5
    return np.asarray(np.nan_to_num(ranks / np.maximum((~np.isnan(rows)).sum(axis=0), 1), nan=0.5))


def _blanked_in_proportion(
    rows: Floats, chances: Floats, share: float, rng: np.random.Generator
) -> Floats:
    scale = share / max(float(chances.mean()), 1e-12)
    return np.where(rng.random(rows.shape) < scale * chances, np.nan, rows)


def flipped(labels: Ints, rng: np.random.Generator) -> Ints:
    """The paper's label noise, for two classes: a default is likelier to be misrecorded."""
    flips = rng.random(len(labels)) < np.where(labels == BAD, BAD_TO_GOOD, GOOD_TO_BAD)
    return np.where(flips, 1 - labels, labels)


def shift_offsets(model: Model, rows: Floats, labels: Ints, rng: np.random.Generator) -> Floats:
    """The paper's shift: the eight numbers that matter most move up and down by turns."""
    importance = cost_importance(model, rows[:IMPORTANCE_ROWS], labels[:IMPORTANCE_ROWS], rng)
    features = model.schema.features
    ranked = [f for f in np.argsort(-importance, kind="stable") if features[f].kind == "number"]
    offsets = np.zeros(rows.shape[1])
    for place, feature in enumerate(ranked[:SHIFTED_FEATURES]):
        present = rows[~np.isnan(rows[:, feature]), feature]
        offsets[feature] = (-1) ** place * SHIFT_SIZE * (present.std() if len(present) else 0.0)
    return offsets


def shifted(schema: Schema, rows: Floats, offsets: Floats) -> Floats:
    """Special codes are not amounts, so they are not shifted."""
    moved = rows + offsets
    for position, feature in enumerate(schema.inputs):
        is_code = np.isin(rows[:, position], feature.special_codes)
        moved[is_code, position] = rows[is_code, position]
    return moved


def cost_importance(model: Model, rows: Floats, labels: Ints, rng: np.random.Generator) -> Floats:
    """How much the cost of the cheapest automatic action rises when each feature is shuffled."""

    def cost(trial: Floats) -> float:
        assessment = assess(model, trial)
        actions = assessment.expected.costs[:, :-1].argmin(axis=1)
        return float(model.layer.costs.incurred(labels, actions, assessment.amounts).mean())

    rises = np.full(len(model.schema.features), -cost(rows))
    for feature in range(len(rises)):
        shuffled = rows.copy()
        shuffled[:, feature] = rng.permutation(rows[:, feature])
        rises[feature] += cost(shuffled)
    return rises
