"""Tests of the live bad rate that stay valid however often they are looked at."""

import numpy as np
from scipy.special import betainc, betaln

from scarf_core.arrays import Bools

ODDS_RATIOS = np.array([1.15, 1.4, 2.0, 3.5])  # how much worse than the limit loans might be
LATE_START = 1000  # outcomes by which half of the weight on a later start is spent


class BreachTest:
    """An e-process: a bet against the limit, whose stake cannot grow on average while it holds.

    By Ville's inequality its wealth ever reaches 1 / `risk` with probability at most `risk`.
    Half the stake is placed at once, and the rest over time, so that a long good run does not
    hide a later turn.
    """

    def __init__(self, limit: float, risk: float = 0.05) -> None:
        worse = ODDS_RATIOS * limit / (1 - limit + ODDS_RATIOS * limit)
        self._if_bad, self._if_good = np.log(worse / limit), np.log((1 - worse) / (1 - limit))
        self._log_threshold = -np.log(risk)
        self._log_wealth = np.full(len(ODDS_RATIOS), np.log(0.5))
        self.outcomes = self.defaults = 0
        self.breached_at: int | None = None  # how many outcomes it took

    def observe(self, defaulted: Bools, booked: Bools | None = None) -> None:
        """Take the next outcomes, in decision order.

        A loan that was not `booked` keeps its place with no bet on it. Wealth then never exceeds
        what it will be once all is known, provided that unknown outcomes enter as repaid.
        """
        if not len(defaulted):
            return
        counts = self.outcomes + np.arange(len(defaulted))
        unplaced = 0.5 * LATE_START / (LATE_START + counts + 1)
        stakes = np.log(unplaced / (LATE_START + counts))
        gains = np.where(defaulted[:, None], self._if_bad, self._if_good)
        if booked is not None:
            gains *= booked[:, None]
        totals = gains.cumsum(axis=0)
        placed = np.vstack([self._log_wealth, stakes[:, None] - (totals - gains)])
        wealth = totals + np.logaddexp.accumulate(placed, axis=0)[1:]
        overall = np.exp(np.minimum(wealth, 50)).mean(axis=1) + unplaced
        crossed = np.flatnonzero(np.log(overall) >= self._log_threshold)
        if self.breached_at is None and len(crossed):
            self.breached_at = self.outcomes + int(crossed[0]) + 1
        self._log_wealth = wealth[-1]
        self.outcomes += len(defaulted)
        self.defaults += int(defaulted.sum())


def always_valid_bound(defaults: int, outcomes: int, risk: float = 0.05) -> float:
    """An upper bound on the bad rate that is ever too low with probability at most `risk`.

    A rate p is ruled out once the likelihood, averaged over the rates below p, is 1 / `risk` times
    its own. That ratio is a martingale under p, and rises with p.
    """
    if defaults == outcomes:
        return 1.0
    shape = defaults + 1, outcomes - defaults + 1
    low, high = defaults / outcomes, 1.0
    for _ in range(40):
        rate = (low + high) / 2
        mixed = betaln(*shape) + np.log(betainc(*shape, rate) / rate)
        own = defaults * np.log(rate) + (outcomes - defaults) * np.log1p(-rate)
        low, high = (low, rate) if mixed - own >= -np.log(risk) else (rate, high)
    return high
