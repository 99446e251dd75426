"""The rates that a lender may limit, and how each is counted."""

from dataclasses import dataclass

import numpy as np

from scarf_core.arrays import AnyArray, Ints
from scarf_core.errors import SettingsError
from scarf_core.schema import BAD, GOOD

MAX_ERROR = "max_error"
MAX_BAD_RATE = "max_bad_rate"
MAX_GOOD_DECLINE_RATE = "max_good_decline_rate"
MAX_REFERRAL_RATE = "max_referral_rate"

# How "at most 5% ..." continues for each limit.
MEANINGS = {
    MAX_ERROR: "of automatic decisions are wrong",
    MAX_BAD_RATE: "of automatic approvals default",
    MAX_GOOD_DECLINE_RATE: "of automatic declines would have repaid",
    MAX_REFERRAL_RATE: "of applications are referred",
}
ACTION_OF = {MAX_BAD_RATE: GOOD, MAX_GOOD_DECLINE_RATE: BAD}


@dataclass(frozen=True)
class Limits:
    """Upper limits on rates, which hold together at one `confidence`."""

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
        return {name: value for name in MEANINGS if (value := getattr(self, name)) is not None}

    def check_classes(self, classes: int) -> None:
        if classes > 2 and (names := [name for name in self.given if name in ACTION_OF]):
            raise SettingsError(
                f"{names[0]} needs two classes, and the target has {classes}. Use max_error."
            )


def count_actions(actions: Ints, labels: Ints, classes: int) -> tuple[Ints, Ints]:
    """Rows by action (`refer` last), and mistakes by automatic action."""
    taken = np.bincount(actions, minlength=classes + 1)
    return taken, np.bincount(actions[actions != labels], minlength=classes + 1)[:classes]


def events_and_rows(limit: str, taken: AnyArray, wrong: AnyArray) -> tuple[AnyArray, AnyArray]:
    """The numerator and denominator of a limit's rate, from counts by action on the last axis."""
    if limit == MAX_ERROR:
        return wrong.sum(axis=-1), taken[..., :-1].sum(axis=-1)
    if limit == MAX_REFERRAL_RATE:
        return taken[..., -1], taken.sum(axis=-1)
    return wrong[..., ACTION_OF[limit]], taken[..., ACTION_OF[limit]]
