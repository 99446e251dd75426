"""Finite-difference slopes of a surrogate, and from them the transform H and DIR-G's directions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from scarf_core.arrays import Floats
from scarf_core.features.encoding import OUT_OF_RANGE
from training.families.base import FittingRows
from training.settings import ForestSettings

MOST_PROBED_ROWS = 30_000
MOST_PROBES = 1_500_000  # rows times features
ROWS_PER_FEATURE = 20
RIDGE = 1e-3


class Sensitivities(NamedTuple):
    """`directions` has a unit vector, or zeros, for each of the first rows."""

    transform: Floats
    directions: Floats
    shares: Floats


def measure_sensitivities(
    data: FittingRows, surrogate: Callable[[Floats], Floats], settings: ForestSettings
) -> Sensitivities:
    features = data.encoder.feature_count
    probed = min(len(data.labels), MOST_PROBED_ROWS, MOST_PROBES // features)
    slopes = _slopes(data, probed, surrogate, settings.probe_step)
    wanted = max(round(settings.probe_share * len(data.labels)), ROWS_PER_FEATURE * features)
    sample = slopes[:wanted]
    outer = np.einsum("nfk,ngk->fg", sample, sample) / len(sample)
    # H leaves a column with a direction unmixed, so that the trees can keep to it.
    free = data.directions[:features] == 0
    transform = np.where(np.outer(free, free), outer, np.diag(outer.diagonal()))
    transform += RIDGE * np.eye(features)
    return Sensitivities(
        transform=np.ascontiguousarray(transform * features / transform.trace()),
        directions=_cost_directions(data, slopes, surrogate(data.encoded[:probed])),
        shares=outer.diagonal() / max(outer.trace(), 1e-300),
    )


def _slopes(
    data: FittingRows, rows: int, surrogate: Callable[[Floats], Floats], step: float
) -> Floats:
    """Centred differences, (rows, features, classes). A cell without a value has no slope."""
    probes = data.encoded[:rows].copy()
    observed = data.encoder.encode(data.rows[:rows])[1] <= OUT_OF_RANGE
    slopes = np.zeros((rows, data.encoder.feature_count, data.class_count))
    for feature in range(data.encoder.feature_count):
        if not observed[:, feature].any():
            continue
        values = data.encoded[:rows, feature]
        low, high = _probe_points(values, values[observed[:, feature]], step)
        probes[:, feature] = high
        rise = surrogate(probes)
        probes[:, feature] = low
        rise -= surrogate(probes)
        probes[:, feature] = values
        moved = observed[:, feature] & (high > low)
        slopes[moved, feature] = rise[moved] / (high - low)[moved, None]
    return slopes


def _probe_points(values: Floats, seen: Floats, step: float) -> tuple[Floats, Floats]:
    """A step to each side, within the 1% and 99% quantiles.

    A probe reaches at least the next value seen. Trees split between values, so a shorter step
    would find no slope at all in a count such as months in arrears.
    """
    spread = np.median(np.abs(seen - np.median(seen))) / 0.6745 or seen.std()
    distinct = np.unique(seen)
    below = distinct[(np.searchsorted(distinct, values) - 1).clip(0)]
    above = distinct[np.searchsorted(distinct, values, "right").clip(max=len(distinct) - 1)]
    lowest, highest = np.quantile(seen, [0.01, 0.99])
    low = np.minimum(values - step * spread, below).clip(lowest, highest)
    return low, np.maximum(values + step * spread, above).clip(lowest, highest)


def _cost_directions(data: FittingRows, slopes: Floats, probabilities: Floats) -> Floats:
    """Where the cheapest action's expected cost rises fastest. Categories stay fixed."""
    matrix = data.costs.at(data.costs.typical_amount)[:, :-1].copy()
    cheapest = (probabilities @ matrix).argmin(axis=1)
    gradients = np.einsum("nfk,kn->nf", slopes, matrix[:, cheapest])
    gradients[:, data.encoder.is_category] = 0.0
    lengths = np.linalg.norm(gradients, axis=1, keepdims=True)
    return np.asarray(gradients / np.where(lengths > 0, lengths, 1.0))
