"""Labelled rows, and what one policy does with them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.certification.limits.base import Counts, Terms, count_actions
from scarf_core.schema import BAD, GOOD


@dataclass(frozen=True, eq=False)
class Trial:
    """`rehearse` gives the same policy's trial on the tuning rows."""

    actions: Ints
    labels: Ints
    classes: int
    amounts: Floats
    losses: Floats | None = None
    terms: Terms = field(default_factory=Terms)
    rehearse: Callable[[], "Trial"] | None = None

    @cached_property
    def counts(self) -> Counts:
        counts = count_actions(self.actions, self.labels, self.classes)
        if self.losses is None:
            return counts
        lost, lent = self.money
        return counts._replace(money=np.array([lost.sum(), lent.sum()]) / money_unit(lost, lent))

    @cached_property
    def money(self) -> tuple[Floats, Floats]:
        """What each approval lost and lent, weighted to stand for the book."""
        assert self.losses is not None
        approved = self.actions == GOOD
        weights = np.where(self.labels[approved] == BAD, self.terms.sampling, 1.0)
        return weights * self.losses[approved], weights * self.amounts[approved]

    @cached_property
    def rehearsal(self) -> "Trial":
        assert self.rehearse is not None
        return self.rehearse()


def money_unit(lost: Floats, lent: Floats) -> float:
    """Counted in this unit, a sum of losses has the variance that a count of events has."""
    sums = lost if lost.any() else lent
    return float(sums @ sums / sums.sum()) if sums.any() else 1.0


def loan_losses(amounts: Floats, bad: Bools, given: Floats | None, share: float | None) -> Floats:
    """The `given` loss, or else that `share` of a bad loan, or else NaN. A recovery counts as 0."""
    losses = np.where(bad, amounts * (np.nan if share is None else share), 0.0)
    if given is not None:
        losses = np.where(np.isnan(given), losses, given).clip(0)
    return np.where(amounts >= 0, losses, 0.0)  # an unusable amount is never approved
