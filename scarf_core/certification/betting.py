"""A test of money lost, by betting against the limit. Ville's inequality makes it valid."""

import math
from dataclasses import replace

import numpy as np

from scarf_core.arrays import Floats
from scarf_core.arrays.compiler import kernel
from scarf_core.certification.limits.base import Terms
from scarf_core.certification.trial import Trial

CAP_QUANTILE = 0.99
PRIOR_ROWS = 100  # the weight of the tuning rows' spread in sizing a bet
LARGEST_STAKE = 0.9  # the share of its wealth that the worst loan may cost


def with_money(terms: Terms, amounts: Floats, worst_share: float, good_loans_lose: bool) -> Terms:
    """`amounts` are the tuning rows'. Without a cap on them, nothing could be proved."""
    cap = float(np.quantile(amounts, CAP_QUANTILE, method="higher"))
    weight = max(terms.sampling, float(good_loans_lose))
    return replace(terms, worst_loss=weight * worst_share, amount_cap=cap or 1.0)


def proves_loss_rate(trial: Trial, level: float, risk: float) -> bool:
    """Whether the approvals prove that E[loss] / E[amount] is at most `level`."""
    cap, worst = trial.terms.amount_cap, trial.terms.worst_loss
    if cap is None or worst is None:
        return False

    def gains(played: Trial) -> Floats:
        lost, lent = played.money
        return (level * lent - lost) / cap

    # The rows may come in the order of their dates or their classes.
    shuffled, rehearsed = np.random.default_rng(0).permutation(gains(trial)), gains(trial.rehearsal)
    deepest = max(worst * (1 - level), 1e-12)
    spread = float(np.mean(rehearsed**2)) if len(rehearsed) else deepest**2
    return _wealth_reaches(shuffled, max(spread, 1e-18), LARGEST_STAKE / deepest, -math.log(risk))


@kernel
def _wealth_reaches(gains: Floats, spread: float, largest_bet: float, goal: float) -> bool:
    """Each bet is the one likeliest to reach the goal by the last row."""
    log_wealth, squares = 0.0, PRIOR_ROWS * spread
    for done, gain in enumerate(gains):
        variance = squares / (PRIOR_ROWS + done)
        bet = min(
            largest_bet, math.sqrt(2 * (goal - log_wealth) / ((len(gains) - done) * variance))
        )
        log_wealth += math.log1p(bet * gain)
        if log_wealth >= goal:
            return True
        squares += gain * gain
    return False
