"""The robust linear model, from the fitting rows."""

import numpy as np

from scarf_core.arrays import Bools, Floats
from scarf_core.errors import DataError
from scarf_core.families.base import Prediction
from scarf_core.families.linear import RobustLinear
from scarf_core.schema import BAD
from training.families.base import FittedFamily, FittingRows, Progress, robustness_for, silent
from training.families.linear.descent import descend, logistic_start
from training.families.linear.problem import LinearProblem, row_length, symmetric_costs
from training.families.linear.tuning import tune
from training.linear.losses import LINKS
from training.settings import LinearSettings, Settings

FOLDS = 5
LEAST_SPREAD = 1e-6


def fit(data: FittingRows, settings: Settings, progress: Progress = silent) -> FittedFamily:
    """Without a budget gamma is 0, which leaves a linear model with a reject band."""
    costs, given = symmetric_costs(data.costs), settings.linear or LinearSettings()
    # Weight on a column that never varies would use up the unit length of the weights.
    varying = np.ptp(data.encoded, axis=0) > 0
    if not varying.any():
        raise DataError("No feature varies among the fitting rows, so there is nothing to learn.")
    length, bad = row_length(data.encoded), data.labels == BAD
    problem = LinearProblem(
        rows=data.encoded[:, varying] / length,
        signs=np.where(bad, 1.0, -1.0),
        importance=np.where(bad, costs.bad_weight * data.sampling, 1.0),
        movable=_movable_columns(data, settings)[varying],
        c=costs.c,
        gamma=(settings.robust_budget or 0.0) / length,
        link=given.link,
        groups=data.groups,
        directions=data.directions[varying],
    )
    recipe = tune(problem, given, progress)
    line = descend(problem, recipe, logistic_start(problem).line)
    risks = LINKS[given.link](problem.rows @ line.weights) + line.bias
    centre, sharpness = float(risks.mean()), 1 / max(float(risks.std()), LEAST_SPREAD)

    def family(varying_weights: Floats) -> RobustLinear:
        # The folds share one bias, or the calibrator would take its noise for a signal.
        weights = np.zeros(len(varying))
        weights[varying] = varying_weights
        return RobustLinear(weights, line.bias, length, centre, sharpness, given.link)

    raw = np.empty((len(bad), 2))
    for done, held in enumerate(problem.folds(FOLDS), 1):
        seen = problem.take(~held)
        member = family(descend(seen, recipe, logistic_start(seen).line).weights)
        raw[held] = member.predict(data.encoded[held]).raw
        progress("Fitting the linear model", done, FOLDS)
    fitted, loss = family(line.weights), recipe.loss
    choices = {"link": given.link, "margin": recipe.margin, **costs._asdict()}
    choices |= {"gamma": problem.gamma, "rho": loss.rho, "mu": loss.mu, "beta": loss.beta}
    choices |= {"bias_limit": recipe.bias_limit, "row_length": length}
    squares = fitted.weights[: data.encoder.feature_count] ** 2
    prediction = Prediction(raw, np.zeros(len(raw)))
    shares = squares / (squares.sum() or 1.0)
    return FittedFamily(fitted, np.arange(len(raw)), prediction, choices, shares)


def _movable_columns(data: FittingRows, settings: Settings) -> Bools:
    movable = np.zeros(data.encoder.width, np.bool_)
    if robustness := robustness_for(data.schema, settings):
        movable[[data.schema.positions[name] for name in robustness.features]] = True
    return movable
