"""Exact (Clopper-Pearson) bounds on a rate."""

from scipy.special import betaincinv


def upper_bound(events: int, rows: int, risk: float) -> float:
    """The rate that is exceeded with probability at most `risk`. No rows prove nothing."""
    if events >= rows:
        return 1.0
    return float(betaincinv(events + 1, rows - events, 1 - risk))


def interval(events: int, rows: int, confidence: float = 0.95) -> tuple[float, float]:
    tail = (1 - confidence) / 2
    return 1 - upper_bound(rows - events, rows, tail), upper_bound(events, rows, tail)
