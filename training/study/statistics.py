"""Intervals and paired tests over seeds whose splits overlap."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from scarf_core.arrays import Floats
from training.data.split import TEST_SHARE

# Seeds reuse one table, so more of them cannot shrink the variance to 0 (Nadeau and Bengio, 2003).
OVERLAP = TEST_SHARE / (1 - TEST_SHARE)


class Estimate(NamedTuple):
    """For each row of samples: the mean, its 95% interval, and the p-value against a mean of 0."""

    mean: Floats
    low: Floats
    high: Floats
    p: Floats


def estimate(samples: Floats) -> Estimate:
    """The corrected resampled t, on rows of (quantities, seeds). NaN marks what is undefined."""
    present = ~np.isnan(samples)
    counts = present.sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = np.nansum(samples, axis=1) / counts
        freedom = np.where(counts > 1, counts - 1, np.nan)
        variance = np.nansum((samples - mean[:, None]) ** 2, axis=1) / freedom
        error = np.sqrt(variance * (1 / counts + OVERLAP))
        distance = np.where(mean == 0, 0, np.abs(mean) / error)
    reach = stats.t.ppf(0.975, freedom) * error
    return Estimate(mean, mean - reach, mean + reach, 2 * stats.t.sf(distance, freedom))


def wilcoxon(differences: Floats) -> float:
    """The paper's test. It takes seeds as independent, and cannot go below 2 / 2**seeds."""
    moved = differences[np.abs(differences) > 1e-12]
    # Counting the signings is exact under ties too, where SciPy falls back on a slow search.
    ranks = (2 * stats.rankdata(np.abs(moved).round(12))).astype(int)
    chances = np.zeros(ranks.sum() + 1)
    chances[0] = 1
    for rank in ranks:
        chances = (chances + np.roll(chances, rank)) / 2
    lesser = min(ranks[moved > 0].sum(), ranks[moved < 0].sum())
    return min(1.0, 2 * float(chances[: lesser + 1].sum()))


def holm(p_values: Floats) -> Floats:
    """Adjusted so that the chance of any false finding among them stays at the stated level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)
