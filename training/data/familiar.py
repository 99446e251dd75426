"""What training saw enough of, that an application need not be referred for it."""

import numpy as np

from scarf_core.arrays import Floats

WIDEST = 1e300
TRUSTED_VALUES = 100  # fewer say little of a column's range
FAMILIAR_SHARE, FAMILIAR_ROWS = 0.005, 10


def familiar_count(rows: int) -> float:
    """How many of the rows must have a gap before the model is trusted with it."""
    return max(FAMILIAR_ROWS, FAMILIAR_SHARE * rows)


def familiar_range(amounts: Floats) -> tuple[float, float]:
    """The range seen, widened on each side by that side's reach from the median."""
    amounts = amounts.clip(-WIDEST, WIDEST)
    lowest, first, median, third, highest = np.quantile(amounts, [0, 0.25, 0.5, 0.75, 1]).tolist()
    # A mostly constant count has no spread of its own, so its smallest step stands in.
    least = third - first or float(np.diff(np.unique(amounts)).min(initial=highest - lowest))
    doubt = max(1.0, TRUSTED_VALUES / len(amounts)) ** 2
    floor = lowest - doubt * max(median - lowest, least)
    # Where no amount was negative, a negative one is a code or a mistake.
    return max(floor, 0.0) if lowest >= 0 else floor, highest + doubt * max(highest - median, least)
