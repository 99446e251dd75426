"""Chernoff bounds on how often chance alone would give a change. They never understate it."""

import numpy as np
from numpy.typing import ArrayLike

from scarf_core.arrays import Floats


def effective_rows(window: ArrayLike, reference: ArrayLike) -> Floats:
    """The window's worth in rows, given that the reference is a sample too."""
    return np.asarray(1 / (1 / np.maximum(window, 1e-9) + 1 / np.maximum(reference, 1e-9)))


def rate_chance(observed: ArrayLike, expected: ArrayLike, rows: int, reference_rows: int) -> Floats:
    """Of a rate this far from the expected one."""
    floor = 1 / (reference_rows + 2)
    seen, usual = np.clip(observed, 1e-12, 1 - 1e-12), np.clip(expected, floor, 1 - floor)
    divergence = seen * np.log(seen / usual) + (1 - seen) * np.log((1 - seen) / (1 - usual))
    return np.asarray(np.exp(-effective_rows(rows, reference_rows) * divergence))


def chi_square_chance(statistic: ArrayLike, freedom: ArrayLike) -> Floats:
    """Of a chi-square variable this large."""
    degrees = np.maximum(freedom, 1.0)
    ratio = np.maximum(np.divide(statistic, degrees), 1.0)
    return np.asarray(np.exp(-degrees / 2 * (ratio - 1 - np.log(ratio))))
