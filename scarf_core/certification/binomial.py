"""Exact (Clopper-Pearson) bounds on a rate, and its shift on the scale of odds."""

from typing import TypeVar

from scipy.special import betaincinv

from scarf_core.arrays import Floats


def upper_bound(events: float, rows: float, risk: float) -> float:
    """The rate that is exceeded with probability at most `risk`. No rows prove nothing."""
    if events >= rows:
        return 1.0
    return float(betaincinv(events + 1, rows - events, 1 - risk))


def interval(events: float, rows: float, confidence: float = 0.95) -> tuple[float, float]:
    tail = (1 - confidence) / 2
    return 1 - upper_bound(rows - events, rows, tail), upper_bound(events, rows, tail)


Share = TypeVar("Share", float, Floats)


def scale_odds(share: Share, factor: float) -> Share:
    return share if factor == 1 else factor * share / (1 - share + factor * share)
