"""The limits that a lender may set. Flags, keys, plans, tests and reports follow `LIMITS`."""

from dataclasses import dataclass

from scarf_core.certification.limits.base import Limit
from scarf_core.certification.limits.rates import BadRate, ErrorRate, GoodDeclineRate, ReferralRate
from scarf_core.errors import SettingsError

LIMITS: dict[str, Limit] = {
    kind.name: kind() for kind in (ErrorRate, BadRate, GoodDeclineRate, ReferralRate)
}


@dataclass(frozen=True)
class Limits:
    """A value for each of `LIMITS` that is asked for. They hold together at one `confidence`."""

    max_error: float | None = None
    max_bad_rate: float | None = None
    max_good_decline_rate: float | None = None
    max_referral_rate: float | None = None
    confidence: float = 0.95

    def __post_init__(self) -> None:
        for name, value in self.given.items():
            if not 0 < value < 1:
                raise SettingsError(f"{name} must be above 0 and below 1: write 5% as 0.05.")
        if not 0.5 <= self.confidence < 1:
            raise SettingsError("confidence must be at least 0.5 and below 1, such as 0.95.")

    @property
    def given(self) -> dict[str, float]:
        return {name: value for name in LIMITS if (value := getattr(self, name)) is not None}

    def check_classes(self, classes: int) -> None:
        if classes > 2 and (names := [n for n in self.given if LIMITS[n].covers_one_action]):
            raise SettingsError(
                f"{names[0]} needs two classes, and the target has {classes}. Use max_error."
            )
