"""What each action costs."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from scarf_core.arrays import Floats, Ints
from scarf_core.arrays.compiler import kernel
from scarf_core.errors import SettingsError
from scarf_core.schema import BAD, GOOD

LARGEST_SUM = 1e15  # keeps every cost finite


@dataclass(frozen=True)
class Cost:
    """A fixed sum, plus a share of the loan's amount."""

    fixed: float = 0.0
    share: float = 0.0

    def __post_init__(self) -> None:
        if not all(math.isfinite(x) and 0 <= x <= LARGEST_SUM for x in (self.fixed, self.share)):
            raise SettingsError(f"A cost must be a number from 0 to {LARGEST_SUM:g}.")

    def __str__(self) -> str:
        fixed, share = f"{self.fixed:,.10g}", f"{self.share * 100:.6g}% of the amount"
        return fixed if not self.share else f"{fixed} + {share}" if self.fixed else share


class ExpectedCosts(NamedTuple):
    """Class probabilities (n, K), and the expected cost of each action, `refer` last (n, K + 1)."""

    probabilities: Floats
    costs: Floats


@dataclass(frozen=True)
class Costs:
    """`matrix[truth][action]`, and the fee for a referral.

    `typical_amount` stands in when an application's own amount is unusable, so that its referral
    still shows costs.
    """

    matrix: tuple[tuple[Cost, ...], ...]
    review: Cost
    typical_amount: float = 0.0

    def __post_init__(self) -> None:
        size = len(self.matrix)
        if not 0 <= self.typical_amount <= LARGEST_SUM:
            raise SettingsError(f"The typical amount must be from 0 to {LARGEST_SUM:g}.")
        if size < 2 or any(len(row) != size for row in self.matrix):
            raise SettingsError("The cost matrix needs one row and one column for each class.")
        for part in self._tables:
            if (part[:, :size] < part.diagonal()).any():
                raise SettingsError("An action cannot cost more when right than when wrong.")
        if not any(part[:, :size].any() for part in self._tables):
            raise SettingsError("At least one mistake must cost more than 0.")

    @classmethod
    def binary(cls, bad_approval: Cost, good_decline: Cost, review: Cost) -> Self:
        return cls(((Cost(), good_decline), (bad_approval, Cost())), review)

    @classmethod
    def default(cls, classes: int) -> Self:
        if classes == 2:
            return cls.binary(Cost(5.0), Cost(1.0), Cost(0.75))
        span = range(classes)
        return cls(tuple(tuple(Cost(float(i != j)) for j in span) for i in span), Cost(0.3))

    def changed(
        self,
        bad_approval: Cost | None = None,
        good_decline: Cost | None = None,
        review: Cost | None = None,
    ) -> Self:
        """A copy with the given costs replaced."""
        matrix = self.matrix
        if bad_approval or good_decline:
            if len(matrix) != 2:
                raise SettingsError(
                    "bad_approval and good_decline need two classes. Give a cost matrix instead."
                )
            matrix = (
                (matrix[GOOD][GOOD], good_decline or matrix[GOOD][BAD]),
                (bad_approval or matrix[BAD][GOOD], matrix[BAD][BAD]),
            )
        return replace(self, matrix=matrix, review=review or self.review)

    @cached_property
    def per_loan(self) -> bool:
        return bool(self._tables[1].any())

    def expected(self, probabilities: Floats, amounts: Floats) -> ExpectedCosts:
        return ExpectedCosts(probabilities, _expected(probabilities, amounts, *self._tables))

    prospects = expected  # its name in release 1.0

    def incurred(self, labels: Ints, actions: Ints, amounts: Floats) -> Floats:
        """What each action really cost, given the truth."""
        fixed, shares = self._tables
        return np.asarray(fixed[labels, actions] + amounts * shares[labels, actions])

    def describe(self) -> dict[str, object]:
        """For JSON: a flat cost is a number, and a per-loan one has `fixed` and `share`."""

        def plain(cost: Cost) -> object:
            return {"fixed": cost.fixed, "share": cost.share} if cost.share else cost.fixed

        named = {"bad_approval": self.matrix[BAD][GOOD], "good_decline": self.matrix[GOOD][BAD]}
        return {
            **{name: plain(cost) for name, cost in named.items() if len(self.matrix) == 2},
            "review": plain(self.review),
            "matrix": [[plain(cost) for cost in row] for row in self.matrix],
        }

    @cached_property
    def _tables(self) -> tuple[Floats, Floats]:
        """Fixed sums and shares, (truth, action) with `refer` as the last action."""
        rows = [(*row, self.review) for row in self.matrix]
        fixed = np.array([[cost.fixed for cost in row] for row in rows], float)
        return fixed, np.array([[cost.share for cost in row] for row in rows], float)


@kernel
def _expected(probabilities: Floats, amounts: Floats, fixed: Floats, shares: Floats) -> Floats:
    rows, classes = probabilities.shape
    costs = np.zeros((rows, classes + 1))
    for row in range(rows):
        for action in range(classes):
            for truth in range(classes):
                cost = fixed[truth, action] + amounts[row] * shares[truth, action]
                costs[row, action] += probabilities[row, truth] * cost
        costs[row, classes] = fixed[0, classes] + amounts[row] * shares[0, classes]
    return costs
