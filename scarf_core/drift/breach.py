"""Tests of the live bad rate and loss rate that stay valid however often they are looked at."""

import numpy as np
from scipy.special import betainc, betaln

from scarf_core.arrays import Bools, Floats

ODDS_RATIOS = np.array([1.15, 1.4, 2.0, 3.5])  # how much worse than the limit loans might be
LATE_START = 1000  # outcomes by which half of the weight on a later start is spent
RISK = 0.05
LOSS_BETS = 6
BOUND_BETS = np.array([0.02, 0.06, 0.15, 0.35, 0.6, 0.8, 0.93])  # shares of wealth at stake


class EProcess:
    """An e-process: a bet against the limit, whose stake cannot grow on average while it holds.

    By Ville's inequality its wealth ever reaches 1 / `risk` with probability at most `risk`.
    Half the stake is placed at once, and the rest over time, so that a long good run does not
    hide a later turn.
    """

    def __init__(self, bets: int, risk: float) -> None:
        self._log_threshold = -np.log(risk)
        self._log_wealth = np.full(bets, np.log(0.5))
        self.outcomes = 0
        self.breached_at: int | None = None  # how many outcomes it took

    def _play(self, gains: Floats) -> None:
        """`gains` has a row for each loan, with the log of what each bet is multiplied by."""
        if not len(gains):
            return
        counts = self.outcomes + np.arange(len(gains))
        unplaced = 0.5 * LATE_START / (LATE_START + counts + 1)
        stakes = np.log(unplaced / (LATE_START + counts))
        totals = gains.cumsum(axis=0)
        placed = np.vstack([self._log_wealth, stakes[:, None] - (totals - gains)])
        wealth = totals + np.logaddexp.accumulate(placed, axis=0)[1:]
        overall = np.exp(np.minimum(wealth, 50)).mean(axis=1) + unplaced
        crossed = np.flatnonzero(np.log(overall) >= self._log_threshold)
        if self.breached_at is None and len(crossed):
            self.breached_at = self.outcomes + int(crossed[0]) + 1
        self._log_wealth = wealth[-1]
        self.outcomes += len(gains)


class BreachTest(EProcess):
    """Tests a limit on the bad rate."""

    def __init__(self, limit: float, risk: float = RISK) -> None:
        super().__init__(len(ODDS_RATIOS), risk)
        worse = ODDS_RATIOS * limit / (1 - limit + ODDS_RATIOS * limit)
        self._if_bad, self._if_good = np.log(worse / limit), np.log((1 - worse) / (1 - limit))
        self.defaults = 0

    def observe(self, defaulted: Bools, booked: Bools | None = None) -> None:
        """Take the next outcomes, in decision order.

        A loan that was not `booked` keeps its place with no bet on it. Wealth then never exceeds
        what it will be once all is known, provided that unknown outcomes enter as repaid.
        """
        gains = np.where(defaulted[:, None], self._if_bad, self._if_good)
        if booked is not None:
            gains *= booked[:, None]
        self._play(gains)
        self.defaults += int(defaulted.sum())


class PredictionTest(EProcess):
    """Tests that loans default no more often than each was predicted to."""

    def __init__(self, risk: float = RISK) -> None:
        super().__init__(len(ODDS_RATIOS), risk)

    def observe(self, defaulted: Bools, predicted: Floats) -> None:
        """As `BreachTest.observe`. A loan that was not booked has a prediction of 0."""
        gains = np.outer(defaulted, np.log(ODDS_RATIOS))
        self._play(gains - np.log1p(np.outer(predicted, ODDS_RATIOS - 1)))


class LossBreachTest(EProcess):
    """Tests a limit on money lost over money lent. Both are shares of a cap on amounts."""

    def __init__(self, limit: float, risk: float = RISK) -> None:
        super().__init__(LOSS_BETS, risk)
        # The best bet depends on the size of a usual loss. The largest nearly stakes everything.
        self._limit, self._bets = limit, np.geomspace(0.25, 0.9 / limit, LOSS_BETS)

    def observe(self, lost: Floats, lent: Floats) -> None:
        """Take the next loans, in decision order. Too low a loss can only delay a breach."""
        self._play(np.log1p(np.outer(lost - self._limit * lent, self._bets)))


def always_valid_bound(defaults: int, outcomes: int, risk: float = RISK) -> float:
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
        at_rate = defaults * np.log(rate) + (outcomes - defaults) * np.log1p(-rate)
        low, high = (low, rate) if mixed - at_rate >= -np.log(risk) else (rate, high)
    return high


def always_valid_loss_bound(lost: Floats, lent: Floats, risk: float = RISK) -> float:
    """The same for money lost over money lent, both given as shares of a cap on amounts.

    A rate p is ruled out once bets on z = p * lent - lost have grown 1 / `risk` times.
    For z >= -1, log(1 + b z) >= b z + (b + log(1 - b)) z^2, so a few sums bound that wealth.
    """
    sums, squares = (lent.sum(), lost.sum()), _products(lost, lent)
    low, high = 0.0, 1.0
    for _ in range(30):
        rate = (low + high) / 2
        gain, spread = rate * sums[0] - sums[1], np.polyval(squares, rate)
        wealth = BOUND_BETS * gain + (BOUND_BETS + np.log1p(-BOUND_BETS)) * spread
        is_out = np.logaddexp.reduce(wealth) >= np.log(len(BOUND_BETS) / risk)
        low, high = (low, rate) if is_out else (rate, high)
    return high


def excess_loss_z(lost: Floats, lent: Floats, limit: float) -> float:
    """How far losses are over the limit, as a z-score. It is for one look only."""
    spread = max(float(np.polyval(_products(lost, lent), limit)), 1e-18)
    return float((lost.sum() - limit * lent.sum()) / np.sqrt(spread))


def _products(lost: Floats, lent: Floats) -> Floats:
    """The sum of (p * lent - lost)^2, as a polynomial in p."""
    return np.array([lent @ lent, -2 * (lent @ lost), lost @ lost])
