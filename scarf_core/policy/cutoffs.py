"""Cut-offs that the lender chooses, which are tested and never searched.

Every command loads certificates, so this imports NumPy only where it makes a policy.
"""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from scarf_core.errors import SettingsError

if TYPE_CHECKING:
    from scarf_core.policy.cheapest import CheapestPolicy


@dataclass(frozen=True)
class Cutoffs:
    """Default probabilities. With one alone, the costs choose between the other two actions."""

    approve_up_to: float | None = None
    decline_from: float | None = None

    def __post_init__(self) -> None:
        for name, value in self.given.items():
            if not 0 <= value <= 1:
                raise SettingsError(
                    f"{name} is a default probability, from 0 to 1: write 4% as 0.04."
                )
        if self.decline_from is not None and (self.approve_up_to or 0) > self.decline_from:
            raise SettingsError(
                f"approve_up_to ({self.approve_up_to:g}) is over decline_from "
                f"({self.decline_from:g}). Lower the first, or raise the second."
            )

    def __bool__(self) -> bool:
        return bool(self.given)

    def __str__(self) -> str:
        return " and ".join(f"{name} = {value:.10g}" for name, value in self.given.items())

    @property
    def given(self) -> dict[str, float]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    @property
    def policy(self) -> "CheapestPolicy":
        from scarf_core.policy.cheapest import CheapestPolicy

        return CheapestPolicy(
            1.0 if self.approve_up_to is None else self.approve_up_to,
            self.decline_from or 0.0,
            fixes_approval=self.approve_up_to is not None,
            fixes_decline=self.decline_from is not None,
        )

    def check_model(self, classes: int, is_paper: bool) -> None:
        if self and classes > 2:
            raise SettingsError(f"Cut-offs need two classes, and the target has {classes}.")
        if self and is_paper:
            raise SettingsError("The paper preset has its own threshold, so it takes no cut-offs.")
