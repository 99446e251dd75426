"""The baselines that are not bagged, each tuned on a small grid by its cross-fitted loss."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ParameterGrid

from scarf_core.arrays import Floats, Ints
from training.families.base import FittedFamily, FittingRows
from training.families.cross_fitting import cross_fit
from training.families.penalty import PENALTY, penalty_of
from training.settings import Settings

FOLDS = 3
ROUNDS = 80
BINS = 63
LOGISTIC_GRID = {PENALTY: tuple(map(penalty_of, (0.003, 0.03, 0.3, 3.0)))}
BOOSTING_GRID = {"max_depth": (2, 4), "learning_rate": (0.05, 0.12)}


def fit_logistic(data: FittingRows, settings: Settings) -> FittedFamily:
    return _tuned(data, LogisticRegression(max_iter=2000), LOGISTIC_GRID)


def fit_boosting(data: FittingRows, settings: Settings) -> FittedFamily:
    estimator = HistGradientBoostingClassifier(
        max_iter=ROUNDS, max_bins=BINS, early_stopping=False, random_state=settings.seed
    )
    return _tuned(data, estimator, BOOSTING_GRID)


def fit_xgboost(data: FittingRows, settings: Settings) -> FittedFamily:
    return _tuned(data, _XGBoost(settings.seed), BOOSTING_GRID)


def _tuned(data: FittingRows, estimator: Any, grid: dict[str, Any]) -> FittedFamily:
    truths = np.eye(data.class_count)[data.labels]
    trials = (
        replace(cross_fit(data, clone(estimator).set_params(**choices), FOLDS), choices=choices)
        for choices in ParameterGrid(grid)
    )
    return min(trials, key=lambda trial: float(((trial.prediction.raw - truths) ** 2).sum()))


class _XGBoost(BaseEstimator):  # type: ignore[misc]
    """XGBoost refuses labels with a class missing, as a rare one may be from a fold."""

    def __init__(self, seed: int, max_depth: int = 6, learning_rate: float = 0.3) -> None:
        self.seed, self.max_depth, self.learning_rate = seed, max_depth, learning_rate

    def fit(self, encoded: Floats, labels: Ints) -> Self:
        from xgboost import XGBClassifier

        self.classes_, dense = np.unique(labels, return_inverse=True)
        self.booster_ = XGBClassifier(
            n_estimators=ROUNDS,
            max_depth=self.max_depth,
            learning_rate=self.learning_rate,
            max_bin=BINS,
            subsample=0.8,
            random_state=self.seed,
            n_jobs=1,
        ).fit(encoded, dense)
        return self

    def predict_proba(self, encoded: Floats) -> Floats:
        return np.asarray(self.booster_.predict_proba(encoded), float)
