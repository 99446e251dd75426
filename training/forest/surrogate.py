"""The small model whose slopes stand in for those of the true class probabilities."""

from collections.abc import Callable

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from scarf_core.arrays import Floats
from training.fitted import FittingRows
from training.forest.growing import Recipe, grow
from training.forest.pool import RowPool
from training.settings import Surrogate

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

    def probabilities(probes: Floats) -> Floats:
        found = np.zeros((len(probes), data.class_count))
        found[:, estimator.classes_] = estimator.predict_proba(probes)
        return found

    return probabilities
