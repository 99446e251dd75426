"""The amounts that the lender is willing to offer."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scarf_core.arrays import Floats
from scarf_core.costs import LARGEST_SUM
from scarf_core.errors import SettingsError
from scarf_core.formats import number
from scarf_core.schema import Schema

MOST_STEPS = 200


@dataclass(frozen=True)
class OfferGrid:
    """From `lowest` in even steps up to `highest`, which by default is the most steps above it."""

    lowest: float | None = None
    step: float | None = None
    highest: float | None = None

    def __post_init__(self) -> None:
        if not self and self.step is None and self.highest is None:
            return
        lowest, step = self.lowest or 0, self.step or 0
        if not (0 < lowest <= LARGEST_SUM and 0.01 <= step <= LARGEST_SUM):
            raise SettingsError(
                "[offers] needs `lowest`, the smallest amount to offer, and `step`, which is at "
                "least 0.01."
            )
        if self.highest is not None and not lowest <= self.highest <= LARGEST_SUM:
            raise SettingsError("Under [offers], `highest` must be an amount from `lowest` up.")
        if self._steps > MOST_STEPS:
            raise SettingsError(
                f"[offers] has {self._steps:,} steps, and the limit is {MOST_STEPS}. Use a larger "
                f"step, or a `highest` of at most {number(lowest + MOST_STEPS * step)}."
            )

    def __bool__(self) -> bool:
        return self.lowest is not None

    def check_fits(self, schema: Schema) -> None:
        if self and not (schema.is_binary and schema.amount):
            raise SettingsError(
                "[offers] needs two classes, and the column of the amount that is asked for. Name "
                "it with --amount, or as `amount` under [costs]."
            )
        if self and schema.amount in schema.formulas:
            raise SettingsError(
                f"[offers] needs an amount that callers send, and {schema.amount!r} is derived."
            )

    @cached_property
    def amounts(self) -> Floats:
        """Rising, and each as its decimal would be read."""
        exact = (self.lowest or 0) + (self.step or 0) * np.arange(self._steps + 1)
        return np.array([float(f"{amount:.14g}") for amount in exact.tolist()])

    @property
    def _steps(self) -> int:
        if self.highest is None:
            return MOST_STEPS
        return int((self.highest - (self.lowest or 0)) / (self.step or 1) + 1e-9)
