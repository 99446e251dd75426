"""Chooses the forest's recipe, one setting at a time, by the out-of-bag loss of small forests."""

import math
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from scarf_core.arrays import Ints
from training.forest.growing import Recipe, Votes, bag_size, grow
from training.forest.pool import RowPool
from training.progress import Progress
from training.settings import ForestSettings

STEP = "Tuning the forest"
MOST_ROWS = 150_000
TRIAL_ROWS = 400_000  # trees times bag size, for each trial
MASKED_WEIGHT = 0.15  # how much the loss on rows with gaps counts
LEAF_FACTOR = 2.5
CHOICES: dict[str, Sequence[Any]] = {
    "columns": ("both", "transformed"),
    "split_share": (0.15, 0.35),
    "masked_share": (0.2, 0.05),
    "nudge": (0.1, 0.05, 0.2),
}


def tune(
    pool: RowPool, settings: ForestSettings, trees: int, seed: int, progress: Progress
) -> Recipe:
    pool = pool.first(MOST_ROWS)
    bag = bag_size(len(pool.labels))
    trial_trees = int(np.clip(TRIAL_ROWS // bag, 24, max(24, trees // 4)))
    free = [field.name for field in fields(Recipe) if getattr(settings, field.name) is None]
    start = {name: values[0] for name, values in CHOICES.items()}
    start["leaf_size"] = max(1, round(math.sqrt(bag) / 5))
    best = Recipe(**{n: v if n in free else getattr(settings, n) for n, v in start.items()})
    losses: dict[Recipe, float] = {}

    def loss(recipe: Recipe) -> float:
        if recipe not in losses:
            # Every trial draws the same bags, so that chance cancels between them.
            grown = grow(pool, recipe, trial_trees, seed + 1, score_masked=True)
            clean, masked = (_loss(v, pool.labels) for v in (grown.votes, grown.masked_votes))
            losses[recipe] = (1 - MASKED_WEIGHT) * clean + MASKED_WEIGHT * masked
        return losses[recipe]

    for done, name in enumerate(free):
        progress(STEP, done, len(free))
        if name != "leaf_size":
            best = min((replace(best, **{name: value}) for value in CHOICES[name]), key=loss)
            continue
        for factor in (LEAF_FACTOR, 1 / LEAF_FACTOR):
            while 1 <= (size := round(best.leaf_size * factor)) <= bag // 20:
                if loss(trial := replace(best, leaf_size=size)) >= loss(best):
                    break
                best = trial
    progress(STEP, 1, 1)
    return best


def _loss(votes: Votes, labels: Ints) -> float:
    """The Brier score that a large forest would have after a linear calibration.

    A small forest's votes are noisy, which would favour big leaves, so that noise is taken out.
    """
    rows = np.flatnonzero(votes.counts >= 2)
    if len(rows) < 2:
        return 0.0
    means, disagreement = votes.prediction(rows)
    truths = np.eye(means.shape[1])[labels[rows]]
    noise = np.mean(2 * disagreement / (votes.counts[rows] - 1))
    spread = means.var(axis=0).sum()
    shared = ((means - means.mean(axis=0)) * truths).sum(axis=1).mean()
    signal = max(spread - noise, spread / 4, 1e-12)
    return float(truths.var(axis=0).sum() - max(shared, 0.0) ** 2 / signal)
