"""What planning, testing and reporting need to know of a limit.

`scarf --help` lists the limits, so this package imports NumPy only where it computes.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

if TYPE_CHECKING:
    from scarf_core.arrays import AnyArray, Floats, Ints


class Counts(NamedTuple):
    """Rows by action (`refer` last), and mistakes by automatic action, on the last axis."""

    taken: AnyArray
    wrong: AnyArray


def count_actions(actions: Ints, labels: Ints, classes: int) -> Counts:
    import numpy as np

    taken = np.bincount(actions, minlength=classes + 1)
    return Counts(taken, np.bincount(actions[actions != labels], minlength=classes + 1)[:classes])


class Limit(ABC):
    """One rate that a lender may limit."""

    name: ClassVar[str]  # of its key and its flag
    title: ClassVar[str]
    meaning: ClassVar[str]
    claim: ClassVar[str]  # how "at most 5% ..." goes on
    ban: ClassVar[dict[str, Any]]  # the policy's fields if the limit cannot be proved
    covers_one_action: ClassVar[bool] = False  # approving or declining, so it needs two classes
    is_risk: ClassVar[bool] = True  # any other limit gives way to those that are
    is_observable: ClassVar[bool] = False  # on approved loans alone

    @property
    def rate_name(self) -> str:
        return self.name.removeprefix("max_")

    @abstractmethod
    def events_and_rows(self, counts: Counts) -> tuple[AnyArray, AnyArray]:
        """The rate's numerator and denominator."""

    @abstractmethod
    def restraints(self, limit: float, probabilities: Floats, costs: Floats) -> dict[str, Floats]:
        """Values of `CheapestPolicy`'s fields that may hold the limit on these tuning rows."""
