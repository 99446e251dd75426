"""Bands of default probability, each with the lender's own terms."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from scarf_core.arrays import Floats, Ints
from scarf_core.errors import SettingsError

MOST_GRADES, LONGEST_NAME, LONGEST_TERMS = 100, 60, 2000


@dataclass(frozen=True)
class Grade:
    """It holds the probabilities above the grade before it, up to and including `up_to`."""

    name: str = ""
    up_to: float = 1.0
    terms: dict[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if not (self.name.strip() and self.name.isprintable()) or len(self.name) > LONGEST_NAME:
            raise SettingsError(f"Each grade needs a name, of at most {LONGEST_NAME} characters.")
        if not 0 < self.up_to <= 1:
            raise SettingsError(
                f"The up_to of grade {self.name!r} is a default probability, above 0 and at most "
                "1. Write 2% as 0.02."
            )
        try:
            written = json.dumps(self.terms, allow_nan=False)
            json.loads(written, parse_int=np.int64)
        except (TypeError, ValueError, OverflowError, RecursionError):
            written = ""
        if not 0 < len(written) <= LONGEST_TERMS:
            raise SettingsError(
                f"The terms of grade {self.name!r} are passed on as JSON, so they may hold text, "
                f"finite numbers, true and false, in at most {LONGEST_TERMS:,} characters. Put a "
                "date in quotes."
            )


def check_grades(grades: Sequence[Grade], classes: int = 2) -> None:
    if not grades:
        return
    if classes != 2:
        raise SettingsError("Grades are bands of default probability, so they need two classes.")
    if len(grades) > MOST_GRADES or len({grade.name for grade in grades}) < len(grades):
        raise SettingsError(f"Give at most {MOST_GRADES} grades, each with a name of its own.")
    for safer, riskier in pairwise(grades):
        if riskier.up_to <= safer.up_to:
            raise SettingsError(
                f"The grades {safer.name!r} and {riskier.name!r} overlap. List the grades from the "
                "safest to the riskiest, each with a higher up_to than the one before."
            )
    if (last := grades[-1]).up_to < 1:
        raise SettingsError(
            f"The grades leave a gap above {last.up_to:g}, where {last.name!r} ends. Give the last "
            "grade up_to = 1, or add a grade for the rest."
        )


def grade_places(grades: Sequence[Grade], probabilities: Floats) -> Ints:
    """Which of the grades holds each default probability."""
    return np.searchsorted([grade.up_to for grade in grades[:-1]], probabilities)
