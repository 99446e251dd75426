"""A few numbers about each loan, which tie its later history to its vintage."""

from array import array
from typing import NamedTuple

import numpy as np

from app.ledger import timestamps
from app.loans.reading import Loan
from app.loans.status import Status
from app.portfolio.months import months_of
from scarf_core.arrays import Floats, Ints


class LoanColumns(NamedTuple):
    """In the order of their decisions. `vintage` is a month, as `months` counts them."""

    sequence: Ints
    day: Ints
    vintage: Ints
    risk: Floats


class Roster:
    """`defaults` has the outcome's label, by the decision's sequence."""

    def __init__(self) -> None:
        self.defaults: dict[int, str | None] = {}
        self._sequences, self._days, self._risks = array("q"), array("q"), array("d")

    def add(self, loan: Loan, status: Status, risk: float) -> None:
        self._sequences.append(loan.sequence)
        self._days.append(loan.decided_at // timestamps.DAY)
        self._risks.append(risk)
        if status == "defaulted":
            self.defaults[loan.sequence] = loan.outcome

    def columns(self) -> LoanColumns:
        order = np.argsort(self._sequences)  # erased loans are added last
        sequence, day, risk = (
            np.asarray(column)[order] for column in (self._sequences, self._days, self._risks)
        )
        return LoanColumns(sequence, day, months_of(day), risk)
