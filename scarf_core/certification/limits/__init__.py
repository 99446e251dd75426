"""The limits that a lender may set. Flags, keys, plans, tests and reports follow `LIMITS`."""

from dataclasses import dataclass

from scarf_core.certification.limits.base import Limit
from scarf_core.certification.limits.loss import LossRate
from scarf_core.certification.limits.rates import BadRate, ErrorRate, GoodDeclineRate, ReferralRate
from scarf_core.errors import SettingsError

LIMITS: dict[str, Limit] = {
    kind.name: kind() for kind in (ErrorRate, BadRate, GoodDeclineRate, ReferralRate, LossRate)
}
LARGEST_STRESS = 100


@dataclass(frozen=True, kw_only=True)
class Limits:
    """A value for each of `LIMITS` that is asked for. They hold together at one `confidence`.

    Those on defaults and losses must hold even if default odds are `stress` times as high.
    """

    max_error: float | None = None
    max_bad_rate: float | None = None
    max_good_decline_rate: float | None = None
    max_referral_rate: float | None = None
    max_loss_rate: float | None = None
    confidence: float = 0.95
    stress: float = 1.0

    def __post_init__(self) -> None:
        for name, value in self.given.items():
            if not 0 < value < 1:
                raise SettingsError(f"{name} must be above 0 and below 1: write 5% as 0.05.")
        if not 0.5 <= self.confidence < 1:
            raise SettingsError("confidence must be at least 0.5 and below 1, such as 0.95.")
        if not 1 <= self.stress <= LARGEST_STRESS:
            raise SettingsError(
                f"stress multiplies the default odds, so it must be from 1 to {LARGEST_STRESS}. "
                "For odds that are half as high again, write 1.5."
            )

    @property
    def given(self) -> dict[str, float]:
        return {name: value for name in LIMITS if (value := getattr(self, name)) is not None}

    def check_classes(self, classes: int) -> None:
        if classes > 2 and (names := [n for n in self.given if LIMITS[n].covers_one_action]):
            raise SettingsError(
                f"{names[0]} needs two classes, and the target has {classes}. Use max_error."
            )
