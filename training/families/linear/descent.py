"""Chooses a double sigmoid that the checker passes, and minimises it over unit weights."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

from scarf_core.arrays import Floats
from scarf_core.errors import DataError, SettingsError
from training.families.linear.problem import Line, LinearProblem
from training.families.penalty import PENALTY, penalty_of
from training.linear.checker import LossCheck, Premises, check_loss
from training.linear.losses import LINKS, DoubleSigmoid, shifted
from training.settings import LinearSettings, Margin

STEEPNESSES = (3, 4, 5, 6, 7, 8, 10, 13, 18)  # mu times the half-width that is safely in the band
LEAST_SHIFT = 0.02  # beta, as a share of that half-width


@dataclass(frozen=True)
class CheckedLoss:
    """A loss that passed the checker, and the margin to which it is applied."""

    loss: DoubleSigmoid
    margin: Margin
    bias_limit: float


def checked_recipe(
    problem: LinearProblem, rho: float, margin: Margin, given: LinearSettings
) -> CheckedLoss:
    """The first beta that can pass, with the gentlest mu, since that is easiest to minimise.

    The plain margin knows the budget only through beta, which therefore starts at gamma.
    """
    gamma = problem.gamma
    bias_limit = given.bias_limit or 2 + gamma + rho
    premises = Premises(problem.c, rho, gamma, bias_limit, LINKS[problem.link])
    least = LEAST_SHIFT * (rho - gamma)
    betas = [gamma + least, gamma / 2 + least, least] if margin == "plain" else [least]
    mus = [given.mu] if given.mu else [steepness / (rho - gamma) for steepness in STEEPNESSES]
    for beta in [given.beta] if given.beta else dict.fromkeys(betas):
        for mu in mus:
            loss = DoubleSigmoid(problem.c, rho, mu, beta)
            failed = _failed_check(loss, margin, premises)
            if failed is None:
                return CheckedLoss(loss, margin, bias_limit)
            failure = failed.failures[0]
    raise SettingsError(
        f"The double sigmoid is not calibrated with c = {problem.c:.4g}, rho = {rho:.4g}, gamma = "
        f"{gamma:.4g}, mu = {mu:.4g} and beta = {beta:.4g}: the {failure.condition} condition "
        f"fails at eta = {failure.first_eta:.3f}. Leave rho, mu and beta out of [linear], or "
        "look for others with `scarf check-loss`."
    )


def _failed_check(loss: DoubleSigmoid, margin: Margin, premises: Premises) -> LossCheck | None:
    """The worst case takes from 0 to gamma off a margin, by the weights and the link's slope."""
    shares = (1.0, 0.5, 0.0) if margin == "worst-case" else (0.0,)
    checks = (check_loss(shifted(loss, share * premises.gamma), premises) for share in shares)
    return next((check for check in checks if not check.calibrated), None)


SOFTENINGS = (9, 3, 1)  # divide mu in turn: a steep loss alone stalls in the nearest dip
MOST_STEPS = 40
PULL_ROWS = 30.0  # the weight, in rows, of the squared distance from the logistic fit


class Start(NamedTuple):
    """The logistic fit, whose log-odds are `slope` times the line's f."""

    line: Line
    slope: float


def logistic_start(problem: LinearProblem) -> Start:
    if len(np.unique(problem.signs)) < 2:
        raise DataError("The robust-linear family needs more fitting rows of each outcome.")
    spread = float(problem.rows.std()) or 1.0  # the penalty is meant for columns of unit size
    fit = LogisticRegression(solver="newton-cholesky", **{PENALTY: penalty_of(0.3)}).fit(
        problem.rows / spread, problem.signs, problem.importance / problem.importance.mean()
    )
    weights = fit.coef_[0] / spread
    if not weights.any():
        weights = np.ones(len(weights))
    weights = weights.clip(*problem.weight_bounds)
    slope = float(np.linalg.norm(weights))
    return Start(Line(weights / slope, float(fit.intercept_[0]) / slope), slope)


def descend(problem: LinearProblem, recipe: CheckedLoss, start: Line) -> Line:
    limit = recipe.bias_limit
    bounds = [*zip(*problem.weight_bounds, strict=True), (-limit, limit)]
    line = start
    for softening in SOFTENINGS:
        softer = replace(recipe, loss=replace(recipe.loss, mu=recipe.loss.mu / softening))
        point = minimize(
            objective,
            np.append(line.weights, np.clip(line.bias, -limit, limit)),
            (problem, softer, start.weights),
            "L-BFGS-B",
            jac=True,
            bounds=bounds,
            options={"maxiter": MOST_STEPS, "ftol": 1e-6},
        ).x
        line = Line(point[:-1] / np.linalg.norm(point[:-1]), float(point[-1]))
    return line


def objective(
    point: Floats, problem: LinearProblem, recipe: CheckedLoss, anchor: Floats
) -> tuple[float, Floats]:
    """The penalised mean loss and its gradient. `point` is weights of any length, then the bias."""
    length = np.linalg.norm(point[:-1])
    weights, signs = point[:-1] / length, problem.signs
    gamma = problem.gamma if recipe.margin == "worst-case" else 0.0
    exposed = weights * problem.movable
    exposure = max(float(np.linalg.norm(exposed)), 1e-12)
    inner = problem.rows @ weights - gamma * exposure * signs
    losses, slopes = recipe.loss.with_slopes(signs * (LINKS[problem.link](inner) + point[-1]))
    shares = problem.importance / problem.importance.sum()
    by_bias = shares * slopes * signs
    by_inner = by_bias * (inner > 0) if problem.link == "relu" else by_bias
    pull, away = PULL_ROWS / len(signs), weights - anchor
    gradient = by_inner @ problem.rows - gamma * (by_inner @ signs) * exposed / exposure
    gradient += 2 * pull * away
    along_sphere = (gradient - (gradient @ weights) * weights) / length
    return float(shares @ losses + pull * away @ away), np.append(along_sphere, by_bias.sum())
