"""How far outcomes have moved from what their scores predict."""

import math

import numpy as np

from scarf_core.arrays import Bools, Floats
from scarf_core.certification.binomial import scale_odds

WIDEST_LOG_RATIO = 5.0


def odds_ratio(risks: Floats, bad: Bools) -> tuple[float, float]:
    """The factor on every loan's odds that explains the defaults, and their excess as a z-score."""
    low, high, defaults = -WIDEST_LOG_RATIO, WIDEST_LOG_RATIO, int(bad.sum())
    while high - low > 1e-4:
        middle = (low + high) / 2
        is_low = scale_odds(risks, math.exp(middle)).sum() < defaults
        low, high = (middle, high) if is_low else (low, middle)
    spread = math.sqrt(max(float(np.sum(risks * (1 - risks))), 1e-12))
    return math.exp(low), (defaults - float(risks.sum())) / spread
