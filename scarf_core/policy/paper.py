"""The rule in the SCARF paper's main text, with severity subtracted."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.arrays.checks import require
from scarf_core.costs import ExpectedCosts
from scarf_core.policy.cheapest import NO_ACTION_SCORE
from scarf_core.schema import GOOD


def _terms(expected: ExpectedCosts, severity: Floats) -> list[Floats]:
    """Cost margin, advantage over review, confidence, and severity with its sign turned."""
    ordered = np.sort(expected.costs[:, :-1], axis=1)
    return [
        ordered[:, 1] - ordered[:, 0],
        expected.costs[:, -1] - ordered[:, 0],
        expected.probabilities.max(axis=1),
        -severity,
    ]


@dataclass(frozen=True)
class PaperPolicy:
    """Takes the cheapest action when the sum of four standardised terms reaches `threshold`."""

    means: tuple[float, float, float, float]
    spreads: tuple[float, float, float, float]
    threshold: float = 0.0
    kind: Literal["paper"] = "paper"

    def __post_init__(self) -> None:
        finite = np.isfinite([*self.means, *self.spreads, self.threshold]).all()
        require(finite and min(self.spreads) > 0, "a policy setting is not finite")

    @property
    def weighs_reviews(self) -> bool:
        return True

    @classmethod
    def standardised_on(cls, expected: ExpectedCosts, severity: Floats) -> Self:
        terms = np.array(_terms(expected, severity))
        spreads = np.where(terms.std(axis=1) > 1e-9, terms.std(axis=1), 1.0)
        return cls(tuple(terms.mean(axis=1).tolist()), tuple(spreads.tolist()))

    def choose(
        self, expected: ExpectedCosts, severity: Floats, may_approve: Bools
    ) -> tuple[Ints, Floats]:
        scores = np.zeros(len(severity))
        terms = _terms(expected, severity)
        for term, mean, spread in zip(terms, self.means, self.spreads, strict=True):
            scores += (term - mean) / spread
        scores -= self.threshold
        costs, refer = expected.costs[:, :-1], expected.probabilities.shape[1]
        cheapest = refer - 1 - costs[:, ::-1].argmin(axis=1)  # a tie never approves
        scores[(cheapest == GOOD) & ~may_approve] = NO_ACTION_SCORE
        kept = (scores >= 0) & (costs.min(axis=1) <= expected.costs[:, -1])
        return np.where(kept, cheapest, refer), scores
