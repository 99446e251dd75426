"""Chooses the double sigmoid's steepness and shift, as far as the checker allows."""

from dataclasses import dataclass

from scarf_core.errors import SettingsError
from training.linear.checker import LossCheck, Premises, check_loss
from training.linear.losses import LINKS, DoubleSigmoid, shifted
from training.linear.problem import Problem
from training.settings import LinearSettings, Margin

STEEPNESSES = (3, 4, 5, 6, 7, 8, 10, 13, 18)  # mu times the half-width that is safely in the band
LEAST_SHIFT = 0.02  # beta, as a share of that half-width


@dataclass(frozen=True)
class Recipe:
    """A loss that passed the checker, and the margin to which it is applied."""

    loss: DoubleSigmoid
    margin: Margin
    bias_limit: float


def checked_recipe(problem: Problem, rho: float, margin: Margin, given: LinearSettings) -> Recipe:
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
                return Recipe(loss, margin, bias_limit)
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
