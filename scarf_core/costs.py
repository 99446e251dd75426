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
    still shows costs. A review declines the share `review_catches` of bad loans, and
    `review_turns_away` of good ones. Its mistakes cost what automatic ones do.
    """

    matrix: tuple[tuple[Cost, ...], ...]
    review: Cost
    typical_amount: float = 0.0
    review_catches: float = 1.0
    review_turns_away: float = 0.0

    def __post_init__(self) -> None:
        size = len(self.matrix)
        if not 0 <= self.typical_amount <= LARGEST_SUM:
            raise SettingsError(f"The typical amount must be from 0 to {LARGEST_SUM:g}.")
        if size < 2 or any(len(row) != size for row in self.matrix):
            raise SettingsError("The cost matrix needs one row and one column for each class.")
        if self.reviews_err:
            self._check_reviews()
        for part in self._tables:
            if (part[:, :size] < part.diagonal()).any():
                raise SettingsError("An action cannot cost more when right than when wrong.")
        if not any(part[:, :size].any() for part in self._tables):
            raise SettingsError("At least one mistake must cost more than 0.")

    def _check_reviews(self) -> None:
        for name in ("review_catches", "review_turns_away"):
            if not 0 <= getattr(self, name) <= 1:
                raise SettingsError(f"{name} is a share from 0 to 1: write 60% as 0.6.")
        if len(self.matrix) != 2:
            raise SettingsError("review_catches and review_turns_away need two classes.")
        if self.review_catches < self.review_turns_away:
            raise SettingsError(
                f"review_catches ({self.review_catches:g}) is below review_turns_away "
                f"({self.review_turns_away:g}), so a review would decline good loans more often "
                "than bad ones. Check that they are not swapped."
            )
        # As risk rises, the cheapest action must go from approve to refer to decline and never
        # back. The robustness guard and declared directions rest on that. It can fail only where
        # a right decision has a cost.
        for part in self._tables:
            approve, decline, refer = part[BAD] - part[GOOD]
            rounding = 1e-12 * part.max()
            if not decline - rounding <= refer <= approve + rounding:
                raise SettingsError(
                    "With these costs of right decisions and these reviews, a riskier applicant "
                    "could get a better decision. Set the diagonal of costs.matrix to 0."
                )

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
        review_catches: float | None = None,
        review_turns_away: float | None = None,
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
        return replace(
            self,
            matrix=matrix,
            review=review or self.review,
            review_catches=self.review_catches if review_catches is None else review_catches,
            review_turns_away=(
                self.review_turns_away if review_turns_away is None else review_turns_away
            ),
        )

    @property
    def reviews_err(self) -> bool:
        return (self.review_catches, self.review_turns_away) != (1, 0)

    @property
    def review_quality(self) -> str:
        """What is assumed of a review, as the end of a sentence that begins "a review"."""
        if not self.reviews_err:
            return "is taken to be always right"
        return (
            f"declines {self.review_catches * 100:.6g}% of bad loans "
            f"and {self.review_turns_away * 100:.6g}% of good ones"
        )

    def at(self, amount: float) -> Floats:
        """The cost of each action for a loan of this amount, (truth, action), `refer` last."""
        fixed, shares = self._tables
        return fixed + amount * shares

    @cached_property
    def per_loan(self) -> bool:
        return bool(self._tables[1].any())

    def expected(self, probabilities: Floats, amounts: Floats) -> ExpectedCosts:
        return ExpectedCosts(probabilities, _expected(probabilities, amounts, *self._tables))

    def incurred(self, labels: Ints, actions: Ints, amounts: Floats) -> Floats:
        """What each action cost, given the truth. A referral is charged the average review."""
        fixed, shares = self._tables
        return np.asarray(fixed[labels, actions] + amounts * shares[labels, actions])

    def describe(self) -> dict[str, object]:
        """For JSON: a flat cost is a number, and a per-loan one has `fixed` and `share`."""

        def plain(cost: Cost) -> object:
            return {"fixed": cost.fixed, "share": cost.share} if cost.share else cost.fixed

        named = {"bad_approval": self.matrix[BAD][GOOD], "good_decline": self.matrix[GOOD][BAD]}
        rates = {"review_catches": self.review_catches, "review_turns_away": self.review_turns_away}
        return {
            **{name: plain(cost) for name, cost in named.items() if len(self.matrix) == 2},
            "review": plain(self.review),
            **(rates if self.reviews_err else {}),
            "matrix": [[plain(cost) for cost in row] for row in self.matrix],
        }

    @cached_property
    def _tables(self) -> tuple[Floats, Floats]:
        """Fixed sums and shares, (truth, action) with `refer` as the last action."""
        rows = [(*row, self.review) for row in self.matrix]
        fixed = np.array([[cost.fixed for cost in row] for row in rows], float)
        shares = np.array([[cost.share for cost in row] for row in rows], float)
        for part in (fixed, shares):
            part[BAD, -1] += (1 - self.review_catches) * part[BAD, GOOD]
            part[GOOD, -1] += self.review_turns_away * part[GOOD, BAD]
        return fixed, shares


@kernel
def _expected(probabilities: Floats, amounts: Floats, fixed: Floats, shares: Floats) -> Floats:
    rows, classes = probabilities.shape
    costs = np.zeros((rows, classes + 1))
    for row in range(rows):
        for action in range(classes):
            for truth in range(classes):
                cost = fixed[truth, action] + amounts[row] * shares[truth, action]
                costs[row, action] += probabilities[row, truth] * cost
        # Summed as differences, so that a review that is always right costs its fee to the bit.
        first = fixed[0, classes] + amounts[row] * shares[0, classes]
        costs[row, classes] = first
        for truth in range(1, classes):
            cost = fixed[truth, classes] + amounts[row] * shares[truth, classes]
            costs[row, classes] += probabilities[row, truth] * (cost - first)
    return costs
