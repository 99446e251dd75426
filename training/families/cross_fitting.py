"""Makes a model family of any scikit-learn classifier, to compare it under SCARF's policy."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from scarf_core.arrays import Floats
from scarf_core.families.base import Prediction
from training.data.split import folds_of
from training.families.base import FittedFamily, FittingRows


@dataclass(frozen=True, eq=False)
class EstimatorFamily:
    """Lives in memory only: the store holds no pickles."""

    estimator: Any
    width: int
    class_count: int
    kind: str = "estimator"

    def predict(self, encoded: Floats) -> Prediction:
        raw = np.zeros((len(encoded), self.class_count))
        if len(encoded):
            raw[:, self.estimator.classes_] = self.estimator.predict_proba(encoded)
        return Prediction(raw, np.zeros(len(encoded)))


def cross_fit(data: FittingRows, estimator: Any, folds: int = 5) -> FittedFamily:
    """Fit on all the rows, and score each by a copy that was fitted on the other folds."""

    def family(rows: Any) -> EstimatorFamily:
        fitted = clone(estimator).fit(data.encoded[rows], data.labels[rows])
        return EstimatorFamily(fitted, data.encoder.width, data.class_count)

    rows = np.arange(len(data.labels))
    fold_of = folds_of(data.labels, folds, data.groups)
    raw = np.empty((len(rows), data.class_count))
    for fold in range(folds):
        held = fold_of == fold
        raw[held] = family(~held).predict(data.encoded[held]).raw
    return FittedFamily(family(rows), rows, Prediction(raw, np.zeros(len(rows))))
