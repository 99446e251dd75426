"""Simulated loans that roll through arrears month by month, with cures, prepayment and seasons."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from scarf_core.arrays import Floats, Ints

HORIZON = 12  # months in which a default counts
TERM = 36
# When the arrears that end in a default begin, by month on book. It reaches 90 days two months on.
ONSET = np.array([0, 4, 8, 11, 13, 13, 12, 11, 10, 9, 9]) / 100


@dataclass(frozen=True)
class Economy:
    """From the month `turn`, default odds are `odds` times as high, for open loans too.

    `cures` is how many loans fall into arrears and recover for each that defaults, and `careless`
    the monthly chance of that whatever a loan's risk. Both rise by `cure_odds`, or else by `odds`.
    """

    turn: int = 10**6
    odds: float = 1.0
    cure_odds: float | None = None
    cures: float = 1.5
    careless: float = 0.0005
    prepayment: float = 0.015
    season: float = 0.10
    wobble: float = 0.05


class Book:
    """`lend` adds a month's loans, and `service` ends the month. Months count from January 1970."""

    def __init__(self, economy: Economy, seed: int | Sequence[int], month: int) -> None:
        self.economy, self.month, self._random = economy, month, np.random.default_rng(seed)
        self.risk, self.born = np.empty(0), np.empty(0, int)
        self.days_past_due = np.empty(0, int)
        self.is_open, self.is_doomed, self.defaulted = (np.empty(0, bool) for _ in range(3))

    def lend(self, true_risks: Floats) -> Ints:
        """Gives the new loans' numbers."""
        count = len(true_risks)
        starts: dict[str, Any] = {
            "risk": true_risks,
            "born": self.month,
            "days_past_due": 0,
            "is_open": True,
        }
        starts |= {"is_doomed": False, "defaulted": False}
        for name, value in starts.items():
            setattr(self, name, np.append(getattr(self, name), np.broadcast_to(value, count)))
        return np.arange(len(self.risk) - count, len(self.risk))

    def service(self) -> dict[str, Any]:
        """The month's file, dated by its last day from 1970."""
        economy, random, loans = self.economy, self._random, np.flatnonzero(self.is_open)
        age, risk, late = self.month - self.born[loans], self.risk[loans], self.days_past_due[loans]
        is_after = self.month >= economy.turn
        odds = economy.odds if is_after else 1.0
        cure_odds = (economy.cure_odds or odds) if is_after else 1.0
        weather = 1 + economy.season * np.cos(2 * np.pi * self.month / 12)
        weather *= np.exp(random.normal(0, economy.wobble))
        timing = weather * np.where(age < len(ONSET), ONSET[age.clip(0, len(ONSET) - 1)], 0.05)
        # Scaled so that a loan's chance of default is about its risk, in spite of closures.
        kept = ONSET @ (1 - economy.prepayment) ** np.arange(len(ONSET)).clip(1) / 0.985
        hazard = timing * np.log1p(odds * risk / (1 - risk)) / kept
        careless = economy.careless * (age > 0)
        slips = cure_odds * (timing * economy.cures * -np.log1p(-risk) + careless)
        draws = random.random((4, len(loans)))
        is_doomed = self.is_doomed[loans] | (draws[0] < -np.expm1(-hazard))
        begins = (late == 0) & (is_doomed | (draws[1] < -np.expm1(-slips)))
        rolls = (late > 0) & (is_doomed | ((late == 30) & (draws[2] < 0.25)))
        late = np.where(rolls, late + 30, 30 * begins)
        closed = (late == 0) & ((age >= TERM) | ((age > 0) & (draws[3] < economy.prepayment)))
        self.days_past_due[loans], self.is_doomed[loans] = late, is_doomed
        self.defaulted[loans] |= (late >= 90) & (age <= HORIZON)
        self.is_open[loans] = ~closed & (late < 120)
        self.month += 1
        day = np.datetime64(self.month, "M").astype("datetime64[D]").astype(int) - 1
        return {
            "day": day,
            "loan": loans,
            "days_past_due": late,
            "closed": closed,
            "charged_off": late >= 120,
        }
