"""A population whose risk is known exactly, so that a certificate can be checked against truth."""

import numpy as np

from scarf_core.assessment import CalibratedScores, RawScores
from scarf_core.certification.limits import LIMITS
from scarf_core.certification.limits.base import Counts
from scarf_core.costs import Costs
from scarf_core.decision import apply_policy


class Population:
    """Equally common kinds of applicant, each with a `believed` and a `true` risk."""

    def __init__(self, believed, true, costs=None, gate=None):
        self.believed, self.true = np.asarray(believed), np.asarray(true)
        self.costs = costs or Costs.default(2)
        self.gate = np.zeros(len(self.true), np.int64) if gate is None else gate
        self.everyone = self.assess(np.arange(len(self.true)))

    def assess(self, kinds):
        odds = np.column_stack([1 - self.believed[kinds], self.believed[kinds]])
        zeros = np.zeros(len(kinds))
        raw_scores = RawScores(odds, zeros, zeros, self.gate[kinds])
        expected = self.costs.expected(odds, zeros)
        return CalibratedScores(raw_scores, expected, np.ones(len(kinds), bool), None)

    def draw(self, rows, rng):
        kinds = rng.integers(len(self.true), size=rows)
        return self.assess(kinds), (rng.random(rows) < self.true[kinds]).astype(np.int64)

    def true_rate(self, policy, limit):
        actions = apply_policy(policy, self.everyone).actions
        wrong = np.array([self.true[actions == 0].sum(), (1 - self.true[actions == 1]).sum()])
        events, rows = LIMITS[limit].events_and_rows(
            Counts(np.bincount(actions, minlength=3), wrong)
        )
        return events / rows if rows else 0.0
