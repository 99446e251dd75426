"""The fine bins that a scorecard starts from. They are chosen without the outcomes."""

from dataclasses import dataclass
from decimal import ROUND_FLOOR, Decimal

import numpy as np
from scipy.special import ndtri

from scarf_core.arrays import Floats, Ints
from scarf_core.features.bins import level_edges
from scarf_core.schema import Feature
from training.data.models.ranges import below, with_codes

QUANTILES = 32
TAILS = (0.002, 0.005, 0.01, 0.02)
MOST_LEVELS, FEWEST_ROWS = 200, 5  # rarer categories are scored as unseen ones


@dataclass(frozen=True, eq=False)
class FineBins:
    """`cells` gives each bin of `edges` the cell whose points it shares.

    A number's first cells are its ranges, which lie at `places` on the normal scale of ranks.
    Special codes, categories and the gap follow, and have no order. The gap's cell is the last.
    """

    edges: Floats
    cells: Ints
    places: Floats
    direction: int = 0

    @property
    def count(self) -> int:
        return int(self.cells[-1]) + 1


def fine_bins(feature: Feature, column: Floats) -> FineBins:
    if feature.kind == "category":
        sizes = np.bincount(column[column >= 0].astype(int), minlength=len(feature.levels))
        common = np.argsort(-sizes, kind="stable")[:MOST_LEVELS]
        common = common[sizes[common] >= FEWEST_ROWS]
        cells = np.zeros(len(sizes) + 2, np.int64)
        cells[[*(common + 1), -1]] = np.arange(len(common) + 1) + 1
        return FineBins(level_edges(len(sizes)), cells, np.empty(0))
    amounts = column[~np.isnan(column) & ~np.isin(column, feature.special_codes)]
    cuts = _cuts(amounts)
    counts = np.bincount(np.searchsorted(cuts, amounts), minlength=len(cuts) + 1) + 0.5
    places = ndtri((np.cumsum(counts) - counts / 2) / counts.sum())
    return FineBins(*with_codes(cuts, feature.special_codes), places, feature.direction)


def _cuts(amounts: Floats) -> Floats:
    """One round edge between each quantile and the next, and one just past each common value."""
    values, counts = np.unique(amounts, return_counts=True)
    if len(values) > QUANTILES:
        shares = [*TAILS, *np.arange(1, QUANTILES) / QUANTILES, *(1 - np.array(TAILS))]
        common = np.flatnonzero(counts > len(amounts) / QUANTILES)
        even = np.searchsorted(np.cumsum(counts), np.multiply(shares, len(amounts)))
        kept = np.concatenate([even, common, common + 1]).clip(0, len(values) - 1)
        values = values[np.unique(kept)]
    return np.array(list(map(_round_edge, values[:-1].tolist(), values[1:].tolist())))


def _round_edge(low: float, high: float) -> float:
    """Parts the two at the roundest number up to `high`, but prefers "<= 5000" to "< 5020"."""
    start, end = Decimal(repr(low)), Decimal(repr(high))
    step, is_rounder = Decimal(10) ** (max(abs(start), abs(end)).adjusted() + 1), False
    while (cut := (end / step).to_integral_value(ROUND_FLOOR) * step) <= start:
        is_rounder |= cut == start
        step /= 2 if step.normalize().as_tuple().digits == (1,) else 5
    return low if is_rounder and cut - start < max(abs(low), 10) / 100 else below(float(cut))
