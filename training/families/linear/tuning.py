"""Chooses the band, and the plain or the worst-case margin, by cross-fitted worst-case loss."""

import math
from typing import get_args

from scarf_core.errors import SettingsError
from training.families.base import Progress, silent
from training.families.linear.descent import CheckedLoss, checked_recipe, descend, logistic_start
from training.families.linear.problem import LinearProblem
from training.settings import LinearSettings, Margin

MOST_ROWS = 30_000
FOLDS = 3
BAND_FACTORS = (0.25, 0.5, 1.0, 2.0)  # times the logistic fit's own band
NARROWEST = 0.5  # of gamma; a narrower band needs a loss so steep that it is flat outside
LEAST_BAND, WIDEST_BAND = 1e-3, 1.0


def tune(problem: LinearProblem, given: LinearSettings, progress: Progress = silent) -> CheckedLoss:
    problem = problem.take(slice(MOST_ROWS))
    recipes = _recipes(problem, given)
    if len(recipes) == 1:
        return recipes[0]
    losses = dict.fromkeys(recipes, 0.0)
    for done, held in enumerate(problem.folds(FOLDS)):
        progress("Choosing the loss", done, FOLDS)
        seen, unseen = problem.take(~held), problem.take(held)
        start = logistic_start(seen).line
        for recipe in recipes:
            losses[recipe] += unseen.worst_loss(descend(seen, recipe, start), recipe.loss.rho)
    progress("Choosing the loss", FOLDS, FOLDS)
    return min(recipes, key=losses.__getitem__)


def _recipes(problem: LinearProblem, given: LinearSettings) -> list[CheckedLoss]:
    """The losses that the checker passes. If there is none, its last refusal is raised."""
    margins: tuple[Margin, ...] = get_args(Margin) if problem.gamma else ("plain",)
    recipes, refusals = [], []
    for rho in [given.rho] if given.rho else _bands(problem):
        for margin in [given.margin] if given.margin else margins:
            try:
                recipes.append(checked_recipe(problem, rho, margin, given))
            except SettingsError as refusal:
                refusals.append(refusal)
    if not recipes:
        raise refusals[-1]
    return recipes


def _bands(problem: LinearProblem) -> list[float]:
    logistic = math.log((1 - problem.c) / problem.c) / logistic_start(problem).slope
    least = max(NARROWEST * problem.gamma, LEAST_BAND)
    return sorted(
        {problem.gamma + max(min(k * logistic, WIDEST_BAND), least) for k in BAND_FACTORS}
    )
