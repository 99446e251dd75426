"""Mahalanobis distance that allows for cells without a value."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scarf_core.arrays import Floats
from scarf_core.arrays.checks import require, require_array, require_within
from scarf_core.arrays.compiler import kernel
from scarf_core.arrays.products import row_times
from scarf_core.features.encoding import OUT_OF_RANGE, States

LEAST_SHRINKAGE = 0.02


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """The centre and inverse covariance of the features' main columns."""

    centre: Floats
    precision: Floats

    def __post_init__(self) -> None:
        require_array("centre", self.centre, np.float64, None)
        require_array("precision", self.precision, np.float64, len(self.centre), len(self.centre))
        require_within("the ellipsoid", self.centre, self.precision)
        require(np.allclose(self.precision, self.precision.T), "the precision is not symmetric")
        require(np.linalg.eigvalsh(self.precision).min() > 1e-6, "the precision is not positive")

    @classmethod
    def fit(cls, encoded: Floats, states: States, features: int) -> Self:
        """Correlations are shrunk toward none, more so with few rows for each feature."""
        observed = states[:, :features] <= OUT_OF_RANGE
        values = np.where(observed, encoded[:, :features], 0.0)
        centre = values.sum(axis=0) / np.maximum(observed.sum(axis=0), 1)
        values = np.where(observed, values - centre, 0.0)
        products = values.T @ values
        lengths = np.sqrt(np.maximum(products.diagonal(), 1e-12))
        shrinkage = max(LEAST_SHRINKAGE, features / (features + len(values)))
        # The encoder gave each column unit variance, so the correlation is the covariance.
        covariance = (1 - shrinkage) * products / np.outer(lengths, lengths)
        np.fill_diagonal(covariance, 1.0)
        return cls(centre, np.ascontiguousarray(np.linalg.inv(covariance)))

    def distances(self, encoded: Floats, states: States) -> Floats:
        """The root of the squared distance expected from the cells that have a value.

        Filling a gap with the median would break its correlations and make the row look odd.
        """
        return _distances(encoded, states, self.centre, self.precision)


@kernel
def _distances(encoded: Floats, states: States, centre: Floats, precision: Floats) -> Floats:
    features = len(centre)
    distances = np.empty(len(encoded))
    offsets, pull, gaps = np.empty(features), np.empty(features), np.empty(features, np.int64)
    factor = np.empty((features, features))
    for row in range(len(encoded)):
        gap_count = 0
        for feature in range(features):
            offsets[feature] = encoded[row, feature] - centre[feature]
            if states[row, feature] > OUT_OF_RANGE:
                gaps[gap_count], offsets[feature] = feature, 0.0
                gap_count += 1
        row_times(offsets, precision, pull)
        squared = 0.0
        for feature in range(features):
            squared += offsets[feature] * pull[feature]
        # Marginalise the gaps: a Cholesky solve against their block of the precision.
        for i in range(gap_count):
            for j in range(i + 1):
                entry = precision[gaps[i], gaps[j]]
                for k in range(j):
                    entry -= factor[i, k] * factor[j, k]
                factor[i, j] = np.sqrt(entry) if i == j else entry / factor[j, j]
            for k in range(i):
                pull[gaps[i]] -= factor[i, k] * pull[gaps[k]]
            pull[gaps[i]] /= factor[i, i]
            squared -= pull[gaps[i]] ** 2
        distances[row] = np.sqrt(max(squared, 0.0) + gap_count)
    return distances
