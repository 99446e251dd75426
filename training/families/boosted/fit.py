"""Boosted trees from the fitting rows: one model for each fold, stopped early on that fold."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from scarf_core.arrays import Floats, Ints
from scarf_core.errors import DataError
from scarf_core.families.base import Prediction
from scarf_core.families.boosted import Boosted, softmax
from scarf_core.metrics.performance import auc
from training.data.split import folds_of
from training.families.base import FittedFamily, FittingRows, Progress, silent
from training.families.boosted.boosting import Member, Task, boost, pack
from training.settings import Settings

STEP = "Boosting trees"
FOLDS, TRIAL_FOLDS = 5, 2
LEAVES = (12, 4, 40)  # the first is used, unless another is clearly better
LEAST_GAIN = 0.002  # of the loss
MOST_COMPARED_ROWS = 30_000


class CrossFit(NamedTuple):
    """`log_odds` has each row's, from the member that never saw it."""

    boosted: Boosted
    log_odds: Floats
    choices: dict[str, int]
    gains: Floats  # each feature's share of the fall in the loss


def fit(data: FittingRows, settings: Settings, progress: Progress = silent) -> FittedFamily:
    found, rows = cross_fit(data, settings, progress), np.arange(len(data.labels))
    prediction = Prediction(softmax(found.log_odds), np.zeros(len(rows)))
    return FittedFamily(found.boosted, rows, prediction, found.choices, found.gains)


def cross_fit(data: FittingRows, settings: Settings, progress: Progress = silent) -> CrossFit:
    columns = data.encoded.astype(np.float32)
    task = Task(columns, data.labels, data.class_count, data.directions, settings.seed)
    fold_of = folds_of(data.labels, FOLDS, data.groups)
    folds = [fold_of == fold for fold in np.unique(fold_of)]
    if len(folds) < 2:
        raise DataError("Boosted trees need more fitting rows. Use --family forest.")
    sizes = (settings.boosted.leaves,) if settings.boosted.leaves else LEAVES
    with Parallel(n_jobs=-1, prefer="threads") as parallel:
        progress(STEP, 0, 2)
        trial_folds, others = folds[:TRIAL_FOLDS], folds[TRIAL_FOLDS:]
        tried = parallel(delayed(boost)(task, held, n) for n in sizes for held in trial_folds)
        trials = {n: tried[at * TRIAL_FOLDS :][:TRIAL_FOLDS] for at, n in enumerate(sizes)}
        leaves = min(
            sizes, key=lambda n: _losses(trials[n]).min() * (1 + LEAST_GAIN * (n != sizes[0]))
        )
        progress(STEP, 1, 2)
        members = trials[leaves] + parallel(delayed(boost)(task, held, leaves) for held in others)
    rounds = 1 + int(_losses(members).argmin())
    boosted = pack(task, members, rounds, data.encoder.feature_count)
    log_odds = np.empty((len(columns), data.class_count))
    for member, held in enumerate(folds):
        log_odds[held] = boosted.log_odds_of(member, data.encoded[held])
    gains = sum(member.booster.feature_importance("gain", rounds) for member in members)
    shares = np.bincount(data.encoder.column_features, gains) / (np.sum(gains) or 1.0)
    progress(STEP, 2, 2)
    return CrossFit(boosted, log_odds, {"leaves": leaves, "rounds": rounds}, shares)


def cost_of_directions(data: FittingRows, settings: Settings) -> tuple[float | None, float | None]:
    """The cross-validated AUC of boosted trees with the declared directions, and without."""
    data = data.first(MOST_COMPARED_ROWS)
    free = tuple(replace(feature, direction=0) for feature in data.schema.features)
    quick = replace(settings, boosted=replace(settings.boosted, leaves=LEAVES[0]))
    held, unheld = (
        auc(softmax(cross_fit(rows, quick).log_odds), data.labels)
        for rows in (data, replace(data, schema=replace(data.schema, features=free)))
    )
    return held, unheld


def _losses(members: Sequence[Member]) -> Floats:
    """The summed held-out loss after each round. A member that stopped keeps its last loss."""
    rounds: Ints = np.arange(max(len(member.losses) for member in members))
    return np.asarray(
        sum(member.losses[rounds.clip(max=len(member.losses) - 1)] for member in members)
    )
