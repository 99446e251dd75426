"""The SCARF forest, from the fitting rows."""

from dataclasses import asdict, replace

import numpy as np

from training.fitted import FittedFamily, FittingRows
from training.forest.growing import grow
from training.forest.pool import RowPool
from training.forest.sensitivities import measure_sensitivities
from training.forest.surrogate import fit_surrogate
from training.forest.tuning import tune
from training.progress import Progress, silent
from training.settings import Settings


def fit_forest(data: FittingRows, settings: Settings, progress: Progress = silent) -> FittedFamily:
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
