"""The limit on money lost, as a share of the amount approved."""

from __future__ import annotations

from typing import TYPE_CHECKING

from scarf_core.certification.limits.base import Counts, Terms
from scarf_core.certification.limits.rates import BadRate

if TYPE_CHECKING:
    from scarf_core.arrays import AnyArray
    from scarf_core.certification.trial import Trial

BISECTIONS = 16


class LossRate(BadRate):
    name = "max_loss_rate"
    title = "Loss rate"
    meaning = "money lost, as a share of the amount approved automatically"
    claim = "of the amount approved automatically is lost"

    def obstacle(self, terms: Terms) -> str | None:
        if terms.worst_loss is None:
            return "These rows do not say what each default lost. Give loss_given_default."
        return None

    def shift(self, stress: float, sampling: float) -> float:
        return stress  # sums of money are weighted for sampling already

    def events_and_rows(self, counts: Counts) -> tuple[AnyArray, AnyArray]:
        assert counts.money is not None
        return counts.money[..., 0], counts.money[..., 1]

    def tally(self, trial: Trial) -> tuple[int, int]:
        lost, _ = trial.money
        return int((lost > 0).sum()), len(lost)

    def passes(self, trial: Trial, level: float, risk: float) -> bool:
        from scarf_core.certification.betting import proves_loss_rate

        return proves_loss_rate(trial, level, risk)

    def bound(self, trial: Trial, level: float, risk: float) -> float:
        """The lowest level that passes, sought below `level` if that passed, and else above it."""
        low, high = (0.0, level) if self.passes(trial, level, risk) else (level, 1.0)
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            low, high = (low, middle) if self.passes(trial, middle, risk) else (middle, high)
        return high
