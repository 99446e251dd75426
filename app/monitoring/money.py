"""What approvals lent and lost, at best and at worst, where the ledger does not say it all.

Amounts and losses are shares of the version's cap on amounts. An amount is NaN once it is erased,
and a loss while it is not reported.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scarf_core.arrays import Bools, Floats
from scarf_core.drift.breach import always_valid_loss_bound, excess_loss_z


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


def sum_money(
    loans: LoanAmounts, cap: float, loss_given_default: float | None, limit: float
) -> Money:
    lost, lent = loans.at_worst(loss_given_default)
    is_erased = np.isnan(loans.amounts)
    known = ~(is_erased | loans.unknown)
    return Money(
        lent=round(cap * float(lent.sum(where=known)), 2),
        lost=round(cap * float(lost.sum(where=known)), 2),
        assumed=int(np.count_nonzero(known & loans.defaulted & np.isnan(loans.losses))),
        capped=int(np.count_nonzero(loans.losses > loans.amounts)),
        erased=int(np.count_nonzero(is_erased)),
        upper_bound=always_valid_loss_bound(lost, lent),
        may_be_over=excess_loss_z(lost, lent, limit) > 1.96,
    )
