"""What planning, testing and reporting need to know of a limit.

`scarf --help` lists the limits, so this package imports NumPy only where it computes.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

if TYPE_CHECKING:
    from scarf_core.arrays import AnyArray, Floats, Ints
    from scarf_core.certification.trial import Trial


class Counts(NamedTuple):
    """Rows by action (`refer` last), and mistakes by automatic action, on the last axis.

    `money` is what approvals lost and lent, in a unit that makes it as noisy as a count.
    """

    taken: AnyArray
    wrong: AnyArray
    money: AnyArray | None = None


def count_actions(actions: Ints, labels: Ints, classes: int) -> Counts:
    import numpy as np

    taken = np.bincount(actions, minlength=classes + 1)
    return Counts(taken, np.bincount(actions[actions != labels], minlength=classes + 1)[:classes])


@dataclass(frozen=True)
class Terms:
    """What is known of the rows before any is tested.

    `sampling` is the book's default odds over the table's. `worst_loss` bounds a weighted loss as a
    share of its amount, and is None if losses are not known.
    """

    sampling: float = 1.0
    approved_only: bool = False
    worst_loss: float | None = None
    amount_cap: float | None = None
    independent_share: float = 1.0  # of the tuning rows: their borrowers over their loans
    retest: int = 0  # for a revision, how many tests these rows have had


class Limit(ABC):
    """One rate that a lender may limit."""

    name: ClassVar[str]  # of its key and its flag
    title: ClassVar[str]
    meaning: ClassVar[str]
    claim: ClassVar[str]  # how "at most 5% ..." goes on
    ban: ClassVar[dict[str, Any]]  # the policy's fields if the limit cannot be proved
    covers_one_action: ClassVar[bool] = False  # approving or declining, so it needs two classes
    is_risk: ClassVar[bool] = True  # limits on risk take priority over the others
    is_observable: ClassVar[bool] = False  # whether approved loans alone can test it

    @property
    def rate_name(self) -> str:
        return self.name.removeprefix("max_")

    def obstacle(self, terms: Terms) -> str | None:
        """Why such rows cannot test it, if they cannot."""
        if terms.approved_only and not self.is_observable:
            return "Loans that were approved say nothing of declines or referrals."
        if terms.sampling != 1 and not self.covers_one_action:
            return "It cannot be corrected for a sampled table. Train on an unsampled one."
        return None

    def shift(self, stress: float, sampling: float) -> float:
        """The odds of the rate that is claimed, over those of the rate that the rows show."""
        return 1.0

    def passes(self, trial: Trial, level: float, risk: float) -> bool:
        return self.bound(trial, level, risk) <= level

    def bound(self, trial: Trial, level: float, risk: float) -> float:
        from scarf_core.certification.binomial import upper_bound

        return upper_bound(*self.tally(trial), risk)

    def tally(self, trial: Trial) -> tuple[int, int]:
        """The events and the rows, as a certificate shows them."""
        events, rows = self.events_and_rows(trial.counts)
        return int(events), int(rows)

    @abstractmethod
    def events_and_rows(self, counts: Counts) -> tuple[AnyArray, AnyArray]:
        """The rate's numerator and denominator."""

    @abstractmethod
    def restraints(self, limit: float, probabilities: Floats, costs: Floats) -> dict[str, Floats]:
        """Values of `CheapestPolicy`'s fields that may hold the limit on these tuning rows."""
