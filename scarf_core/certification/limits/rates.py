"""The limits on shares of decisions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from scarf_core.certification.limits.base import Counts, Limit
from scarf_core.schema import BAD, GOOD

if TYPE_CHECKING:
    from scarf_core.arrays import AnyArray, Floats


class ErrorRate(Limit):
    name = "max_error"
    title = "Error rate"
    meaning = "mistakes among automatic decisions"
    claim = "of automatic decisions are wrong"
    ban: ClassVar[dict[str, Any]] = {"refer_all": True}

    def events_and_rows(self, counts: Counts) -> tuple[AnyArray, AnyArray]:
        return counts.wrong.sum(axis=-1), counts.taken[..., :-1].sum(axis=-1)

    def restraints(self, limit: float, probabilities: Floats, costs: Floats) -> dict[str, Floats]:
        import numpy as np

        # Targets under the limit give a safety margin. Higher ones show what could be certified.
        targets = np.append(limit * np.linspace(0.1, 1.2, 34), np.linspace(limit, 0.7, 10))
        grid = np.meshgrid(float(costs.mean()) * np.geomspace(0.03, 1000, 60), targets)
        return {"error_price": grid[0].ravel(), "error_target": grid[1].ravel()}


class CutOffLimit(Limit):
    """On the mistakes of one action, which a cut-off on the default probability holds."""

    covers_one_action = True
    action: ClassVar[int]

    def events_and_rows(self, counts: Counts) -> tuple[AnyArray, AnyArray]:
        return counts.wrong[..., self.action], counts.taken[..., self.action]

    def restraints(self, limit: float, probabilities: Floats, costs: Floats) -> dict[str, Floats]:
        import numpy as np

        risks = np.unique(probabilities[:, BAD])
        return dict.fromkeys(self.ban, risks[:: 1 + len(risks) // 1001])


class BadRate(CutOffLimit):
    name = "max_bad_rate"
    title = "Bad rate"
    meaning = "defaults among automatic approvals"
    claim = "of automatic approvals default"
    ban: ClassVar[dict[str, Any]] = {"approve_up_to": 0.0}
    action = GOOD
    is_observable = True

    def shift(self, stress: float, sampling: float) -> float:
        return stress * sampling


class GoodDeclineRate(CutOffLimit):
    name = "max_good_decline_rate"
    title = "Good-decline rate"
    meaning = "automatic declines that would have repaid"
    claim = "of automatic declines would have repaid"
    ban: ClassVar[dict[str, Any]] = {"decline_from": 1.0}
    action = BAD

    def shift(self, stress: float, sampling: float) -> float:
        return 1 / sampling


class ReferralRate(Limit):
    name = "max_referral_rate"
    title = "Referral rate"
    meaning = "applications sent to an underwriter"
    claim = "of applications are referred"
    ban: ClassVar[dict[str, Any]] = {}
    is_risk = False

    def events_and_rows(self, counts: Counts) -> tuple[AnyArray, AnyArray]:
        return counts.taken[..., -1], counts.taken.sum(axis=-1)

    def restraints(self, limit: float, probabilities: Floats, costs: Floats) -> dict[str, Floats]:
        import numpy as np

        # A premium of just these sizes automates each further row, or one displaced by a limit.
        excess = costs[:, :-1] - costs[:, -1:]
        needed = np.append(np.quantile(excess.min(axis=1), np.linspace(0, 1, 400)), excess)
        spaced = np.quantile(np.append(needed[needed > 0], 0), np.linspace(0, 1, 200))
        large = float(costs.mean()) * np.geomspace(1, 1000, 10)
        premiums = np.concatenate([needed[:400], spaced, large])
        return {"referral_premium": np.unique(premiums[premiums > 0])}
