"""Tests of the live bad rate and loss rate that stay valid however often they are looked at."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import betainc, betaln

from scarf_core.arrays import Bools, Floats, Ints

ODDS_RATIOS = np.array([1.15, 1.4, 2.0, 3.5])  # how much worse than the limit loans might be
LATE_START = 1000  # outcomes by which half of the weight on a later start is spent
RISK = 0.05
LOSS_BETS = 6
BOUND_BETS = np.array([0.02, 0.06, 0.15, 0.35, 0.6, 0.8, 0.93])  # shares of wealth at stake


class Run(NamedTuple):
    """What some loans in a row do to each bet, whatever its wealth: at their end, and at most."""

    loans: int
    gained: Floats
    placed: Floats
    most_gained: Floats
    most_placed: Floats

    @classmethod
    def of(cls, gains: Floats, before: int) -> Self:
        """`before` is the number of earlier loans."""
        gained, placed = _paths(gains, before)
        return cls(len(gains), gained[-1].copy(), placed[-1].copy(), gained.max(0), placed.max(0))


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

    def play(self, gains: Floats) -> None:
        """`gains` has a row for each loan, with the log of what each bet is multiplied by."""
        if not len(gains):
            return
        gained, placed = _paths(gains, self.outcomes)
        wealth = np.logaddexp(self._log_wealth + gained, placed)
        crossed = np.flatnonzero(self._is_rich(wealth, self.outcomes + np.arange(len(gains))))
        if self.breached_at is None and len(crossed):
            self.breached_at = self.outcomes + int(crossed[0]) + 1
        self._log_wealth = wealth[-1]
        self.outcomes += len(gains)

    def skip(self, run: Run) -> bool:
        """Takes a run without its loans. False if it may hold the breach, and must be played."""
        most = np.logaddexp(self._log_wealth + run.most_gained, run.most_placed)
        if self.breached_at is None and self._is_rich(most, self.outcomes):
            return False
        self._log_wealth = np.logaddexp(self._log_wealth + run.gained, run.placed)
        self.outcomes += run.loans
        return True

    def _is_rich(self, log_wealth: Floats, before: Ints | int) -> Bools:
        overall = np.exp(np.minimum(log_wealth, 50)).mean(axis=-1) + _unplaced(before)
        return np.asarray(np.log(overall) >= self._log_threshold)


def _unplaced(before: Ints | int) -> Floats:
    return np.asarray(0.5 * LATE_START / (LATE_START + before + 1))


def _paths(gains: Floats, before: int) -> tuple[Floats, Floats]:
    """After each loan, in logs: what earlier wealth has gained, and what new stakes have become."""
    counts = before + np.arange(len(gains))
    stakes, gained = np.log(_unplaced(counts) / (LATE_START + counts)), gains.cumsum(axis=0)
    return gained, gained + np.logaddexp.accumulate(stakes[:, None] - (gained - gains), axis=0)


class BreachTest(EProcess):
    """Tests a limit on the bad rate."""

    def __init__(self, limit: float, risk: float = RISK) -> None:
        super().__init__(len(ODDS_RATIOS), risk)
        worse = ODDS_RATIOS * limit / (1 - limit + ODDS_RATIOS * limit)
        self._if_bad, self._if_good = np.log(worse / limit), np.log((1 - worse) / (1 - limit))

    def observe(self, defaulted: Bools, booked: Bools | None = None) -> None:
        """Take the next outcomes, in decision order.

        A loan that was not `booked` keeps its place with no bet on it. Wealth then never exceeds
        what it will be once all is known, provided that unknown outcomes enter as repaid.
        """
        self.play(self.gains(defaulted, booked))

    def gains(self, defaulted: Bools, booked: Bools | None = None) -> Floats:
        gains = np.where(defaulted[:, None], self._if_bad, self._if_good)
        return np.asarray(gains if booked is None else gains * booked[:, None])


class PredictionTest(EProcess):
    """Tests that loans default no more often than each was predicted to."""

    def __init__(self, risk: float = RISK) -> None:
        super().__init__(len(ODDS_RATIOS), risk)

    def observe(self, defaulted: Bools, predicted: Floats) -> None:
        """As `BreachTest.observe`. A loan that was not booked has a prediction of 0."""
        gains = np.outer(defaulted, np.log(ODDS_RATIOS))
        self.play(gains - np.log1p(np.outer(predicted, ODDS_RATIOS - 1)))


class LossBreachTest(EProcess):
    """Tests a limit on money lost over money lent. Both are shares of a cap on amounts."""

    def __init__(self, limit: float, risk: float = RISK) -> None:
        super().__init__(LOSS_BETS, risk)
        # The best bet depends on the size of a usual loss. The largest nearly stakes everything.
        self._limit, self._bets = limit, np.geomspace(0.25, 0.9 / limit, LOSS_BETS)

    def observe(self, lost: Floats, lent: Floats) -> None:
        """Take the next loans, in decision order. Too low a loss can only delay a breach."""
        self.play(self.gains(lost, lent))

    def gains(self, lost: Floats, lent: Floats) -> Floats:
        return np.asarray(np.log1p(np.outer(lost - self._limit * lent, self._bets)))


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


def loss_sums(lost: Floats, lent: Floats) -> Floats:
    """Lent, lost, and the sum of (p * lent - lost)^2 as a polynomial in p. They add over loans."""
    return np.array([lent.sum(), lost.sum(), lent @ lent, -2 * (lent @ lost), lost @ lost])


def always_valid_loss_bound(sums: Floats, risk: float = RISK) -> float:
    """The same for money lost over money lent, from the `loss_sums` of shares of a cap on amounts.

    A rate p is ruled out once bets on z = p * lent - lost have grown 1 / `risk` times.
    For z >= -1, log(1 + b z) >= b z + (b + log(1 - b)) z^2, so a few sums bound that wealth.
    """
    low, high = 0.0, 1.0
    for _ in range(30):
        rate = (low + high) / 2
        gain, spread = rate * sums[0] - sums[1], np.polyval(sums[2:], rate)
        wealth = BOUND_BETS * gain + (BOUND_BETS + np.log1p(-BOUND_BETS)) * spread
        is_out = np.logaddexp.reduce(wealth) >= np.log(len(BOUND_BETS) / risk)
        low, high = (low, rate) if is_out else (rate, high)
    return high


def excess_loss_z(sums: Floats, limit: float) -> float:
    """How far losses are over the limit, as a z-score. It is for one look only."""
    spread = max(float(np.polyval(sums[2:], limit)), 1e-18)
    return float((sums[1] - limit * sums[0]) / np.sqrt(spread))
