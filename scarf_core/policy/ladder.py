"""The stricter cut-offs to which the brake steps when default odds rise."""

from dataclasses import dataclass

from scarf_core.arrays.checks import require
from scarf_core.policy.cheapest import CheapestPolicy

STRESSES = (1.25, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0)


@dataclass(frozen=True)
class Rung:
    """At default odds of `stress` times the table's, approve no risk over `approve_up_to`.

    `kept` is the share of the policy's own approvals that it keeps, on the rows that tested it.
    """

    stress: float
    approve_up_to: float
    kept: float

    def __post_init__(self) -> None:
        require(self.stress > 1 and 0 <= self.approve_up_to <= 1, "a rung is out of range")


def cut_off_alone(approve_up_to: float) -> CheapestPolicy:
    """It approves whoever is within the cut-off and may be approved, whatever that costs."""
    return CheapestPolicy(approve_up_to, decline_from=1.0, referral_premium=1e300)


def rung_at(ladder: tuple[Rung, ...], stress: float) -> Rung:
    """The lowest that covers the stress. Past the last, or with no ladder, nobody is approved."""
    return next((rung for rung in ladder if rung.stress >= stress), Rung(stress, 0.0, 0.0))


def stress_for(odds_ratio: float) -> float:
    """That of the lowest rung that covers it, or else one that is past the last."""
    return next((step for step in STRESSES if step >= odds_ratio), STRESSES[-1] + 1)
