"""The SCARF forest, from the fitting rows."""

from collections.abc import Callable
from dataclasses import asdict, replace

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from scarf_core.arrays import Floats
from training.families.base import FittedFamily, FittingRows, Progress, silent
from training.families.cross_fitting import EstimatorFamily
from training.families.forest.growing import Recipe, grow
from training.families.forest.pool import RowPool
from training.families.forest.sensitivities import measure_sensitivities
from training.families.forest.tuning import tune
from training.settings import Settings, Surrogate


def fit(data: FittingRows, settings: Settings, progress: Progress = silent) -> FittedFamily:
    seed, trees = settings.seed, settings.trees
    progress("Measuring sensitivities", 0, 2)
    surrogate = fit_surrogate(data, settings.forest.surrogate, seed)
    progress("Measuring sensitivities", 1, 2)
    sensitivities = measure_sensitivities(data, surrogate, settings.forest)
    pool = RowPool.augmented(data, sensitivities, seed)
    progress("Measuring sensitivities", 2, 2)

    choices = settings.forest
    if settings.preset and choices.split_share is None:
        choices = replace(choices, split_share=data.encoder.feature_count**-0.5)
    recipe = tune(pool, choices, trees, seed, progress)
    grown = grow(pool, recipe, trees, seed, on_trees=lambda n: progress("Growing trees", n, trees))
    scored = np.flatnonzero(grown.votes.counts)
    return FittedFamily(
        grown.forest, scored, grown.votes.prediction(scored), asdict(recipe), sensitivities.shares
    )


SURROGATE_TREES = 40
MOST_ROWS = 50_000


def fit_surrogate(data: FittingRows, kind: Surrogate, seed: int) -> Callable[[Floats], Floats]:
    """A function from encoded rows to class probabilities."""
    encoded, labels = data.encoded[:MOST_ROWS], data.labels[:MOST_ROWS]
    if kind == "forest":
        recipe = Recipe(
            leaf_size=max(5, round(len(labels) ** 0.5 / 4)),
            columns="plain",
            nudge=0.0,
            masked_share=0.0,
            splits="random",
            split_share=0.6,
        )
        pool = RowPool.plain(encoded, labels, data.encoder.feature_count, data.class_count)
        forest = grow(pool, recipe, SURROGATE_TREES, seed).forest
        return lambda probes: forest.predict(probes).raw
    estimator = (
        LogisticRegression(max_iter=1000)
        if kind == "logistic"
        else HistGradientBoostingClassifier(
            max_iter=60, max_depth=3, early_stopping=False, random_state=seed
        )
    ).fit(encoded, labels)
    family = EstimatorFamily(estimator, data.encoder.width, data.class_count)
    return lambda probes: family.predict(probes).raw
