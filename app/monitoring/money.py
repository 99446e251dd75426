"""What approvals lent and lost, at best and at worst, where the ledger does not say it all.

Amounts and losses are shares of the version's cap on amounts. An amount is NaN once it is erased,
and a loss while it is not reported.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scarf_core.arrays import Bools, Floats
from scarf_core.drift.breach import always_valid_loss_bound, excess_loss_z, loss_sums


class LoanAmounts(NamedTuple):
    """One that was not booked has an amount and a loss of 0."""

    amounts: Floats
    losses: Floats
    defaulted: Bools
    unknown: Bools

    def at_best(self, loss_given_default: float | None) -> tuple[Floats, Floats]:
        """Lost and lent. An erased loan lost nothing of the most that could be lent."""
        lost = self._lost(self.defaulted, loss_given_default or 0.0)
        is_erased = np.isnan(self.amounts)
        return np.where(is_erased, 0.0, lost), np.where(is_erased, 1.0, self.amounts)

    def at_worst(self, loss_given_default: float | None) -> tuple[Floats, Floats]:
        """Unknown outcomes are defaults. If erased, those lost the cap and others lent nothing."""
        bad, is_erased = self.defaulted | self.unknown, np.isnan(self.amounts)
        lost = self._lost(bad, loss_given_default or 1.0)
        return np.where(is_erased, bad, lost), np.where(is_erased, bad, self.amounts)

    def sums(self, loss_given_default: float | None) -> Floats:
        """What `money_of` needs. They add over any number of loans."""
        lost, lent = self.at_worst(loss_given_default)
        is_erased = np.isnan(self.amounts)
        known = ~(is_erased | self.unknown)
        assumed, capped = known & self.defaulted & np.isnan(self.losses), self.losses > self.amounts
        seen = (part.sum() for part in (lent[known], lost[known], assumed, capped, is_erased))
        return np.array([*seen, *loss_sums(lost, lent)])

    def _lost(self, bad: Bools, share: float) -> Floats:
        given = np.minimum(self.losses, self.amounts)
        return np.where(np.isnan(given), bad * share * self.amounts, given)


@dataclass(frozen=True)
class Money:
    """Of matured approvals. `lent` and `lost` cover those with an outcome that are not erased.

    `assumed` defaults have no reported loss, and `capped` losses were above the amount.
    `upper_bound` and `may_be_over` take whatever is not known at its worst.
    """

    lent: float
    lost: float
    assumed: int
    capped: int
    erased: int
    upper_bound: float
    may_be_over: bool

    @property
    def loss_rate(self) -> float | None:
        return self.lost / self.lent if self.lent else None


def money_of(sums: Floats, cap: float, limit: float) -> Money:
    (lent, lost, *counts), at_worst = sums[:5].tolist(), sums[5:]
    assumed, capped, erased = map(round, counts)
    bound, may_be_over = always_valid_loss_bound(at_worst), excess_loss_z(at_worst, limit) > 1.96
    money = round(cap * lent, 2), round(cap * lost, 2)
    return Money(*money, assumed, capped, erased, bound, may_be_over)
