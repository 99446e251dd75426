"""Chooses the forest's recipe, one setting at a time, by the out-of-bag loss of small forests."""

import math
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import cache
from typing import Any

import numpy as np

from scarf_core.arrays import Ints
from training.families.base import Progress
from training.families.forest.growing import Recipe, Votes, bag_size, grow
from training.families.forest.pool import RowPool
from training.settings import ForestSettings

STEP = "Tuning the forest"
MOST_ROWS = 150_000
TRIAL_ROWS = 400_000  # trees times bag size, for each trial
MASKED_WEIGHT = 0.15  # how much the loss on rows with gaps counts
LEAST_GAIN = 0.001  # of the labels' variance; smaller gains are within a trial's noise
# A recipe that is slower to fit and serve must gain more, in step with the bag, up to this.
LEAST_GAIN_IF_SLOWER = 0.004
CHEAP_BAG = 4000
LEAF_FACTOR = 2.5
START = {
    "columns": "both",
    "nudge": 0.1,
    "masked_share": 0.1,
    "splits": "random",
    "split_share": 0.35,
}
# Each is tried on top of the best so far. Searching for the best threshold needs fewer columns.
CHANGES: Sequence[dict[str, Any]] = (
    {"splits": "best", "split_share": 0.15},
    {"split_share": 0.7},
    {"columns": "transformed"},
    {"masked_share": 0.02},
    {"masked_share": 0.25},
    {"nudge": 0.05},
    {"nudge": 0.2},
)


def tune(
    pool: RowPool, settings: ForestSettings, trees: int, seed: int, progress: Progress
) -> Recipe:
    pool = pool.first(MOST_ROWS)
    bag = bag_size(len(pool.labels))
    trial_trees = int(np.clip(TRIAL_ROWS // bag, 20, max(20, trees // 4)))
    fixed = {
        field.name: value
        for field in fields(Recipe)
        if (value := getattr(settings, field.name)) is not None
    }
    start: dict[str, Any] = START | {"leaf_size": max(1, round(math.sqrt(bag) / 9))}
    best = Recipe(**start | fixed)

    @cache
    def loss(recipe: Recipe) -> float:
        # Every trial draws the same bags, so that much of the chance cancels between them.
        grown = grow(pool, recipe, trial_trees, seed + 1, score_masked=True)
        clean, masked = (_loss(votes, pool.labels) for votes in (grown.votes, grown.masked_votes))
        return (1 - MASKED_WEIGHT) * clean + MASKED_WEIGHT * masked

    def adopt(change: dict[str, Any]) -> bool:
        nonlocal best
        trial = replace(best, **change | fixed)
        slower = trial.leaf_size < best.leaf_size or trial.split_share > best.split_share
        needed = LEAST_GAIN
        if slower or trial.splits != best.splits:
            needed = min(LEAST_GAIN * max(1, bag / CHEAP_BAG), LEAST_GAIN_IF_SLOWER)
        if trial == best or loss(trial) > loss(best) - needed:
            return False
        best = trial
        return True

    progress(STEP, 0, len(CHANGES) + 1)
    for factor in (LEAF_FACTOR, 1 / LEAF_FACTOR):
        while adopt({"leaf_size": int(np.clip(best.leaf_size * factor, 1, 1 + bag // 20))}):
            pass
    for done, change in enumerate(CHANGES, 1):
        progress(STEP, done, len(CHANGES) + 1)
        adopt(change)
    progress(STEP, 1, 1)
    return best


def _loss(votes: Votes, labels: Ints) -> float:
    """The share of the labels' variance that a large, linearly calibrated forest would leave.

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
    return float(1 - max(shared, 0.0) ** 2 / signal / max(truths.var(axis=0).sum(), 1e-12))
