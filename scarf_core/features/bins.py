"""Exact bins of the features, for the families whose cut points are in the lender's own units."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from scarf_core.arrays import Floats, Ints
from scarf_core.arrays.checks import require, require_array
from scarf_core.arrays.compiler import kernel

MOST_BINS = 2**24  # so that a float32 holds a bin's number exactly
BLOCK_ROWS = 64


@dataclass(frozen=True, eq=False)
class Bins:
    """Feature f has the rising `edges` from `starts[f]`, and two more bins than edges.

    Bin i holds the coded values above edge i - 1, up to and including edge i. The last bin holds a
    missing value. A category's edges are those of `level_edges`.
    """

    edges: Floats
    starts: Ints

    def __post_init__(self) -> None:
        require_array("edges", self.edges, np.float64, None)
        require_array("starts", self.starts, np.int64, None)
        ends = self.starts[[0, -1]].tolist() if len(self.starts) > 1 else None
        require(ends == [0, len(self.edges)], "slices are out of order")
        require(self.counts.min() >= 2 and self.counts.max() < MOST_BINS, "slices are out of order")
        falls = np.flatnonzero(self.edges[1:] <= self.edges[:-1]) + 1
        require(np.isin(falls, self.starts).all(), "edges are out of order")

    @classmethod
    def join(cls, edges: Sequence[Floats]) -> Self:
        return cls(np.concatenate(edges), np.cumsum([0, *map(len, edges)], dtype=np.int64))

    @cached_property
    def counts(self) -> Ints:
        """Of each feature's bins."""
        return self.starts[1:] - self.starts[:-1] + 2

    def edges_of(self, feature: int) -> Floats:
        return self.edges[self.starts[feature] : self.starts[feature + 1]]

    def of(self, rows: Floats) -> Floats:
        """The bins (n, features) of coded rows."""
        found = np.empty((len(rows), len(self.counts)))
        self.fill(rows, found)
        return found

    def fill(self, rows: Floats, encoded: Floats) -> None:
        """Writes the bins into the last columns of `encoded`."""
        _fill(rows, self.edges, self.starts, encoded)


def level_edges(levels: int) -> Floats:
    """With these, bin 0 holds an unseen category, and bin i + 1 the level i."""
    return np.arange(levels, dtype=np.float64) - 0.25


@kernel
def _fill(rows: Floats, edges: Floats, starts: Ints, encoded: Floats) -> None:
    features = len(starts) - 1
    first = encoded.shape[1] - features
    if first < 0 or rows.shape[1] < features or len(rows) != len(encoded):
        raise ValueError("rows of the wrong width")
    places, values = np.empty(BLOCK_ROWS, np.uint64), np.empty(BLOCK_ROWS)
    for top in range(0, len(rows), BLOCK_ROWS):
        block, found = rows[top : top + BLOCK_ROWS], encoded[top:]
        for feature in range(features):
            start, left = starts[feature], starts[feature + 1] - starts[feature] + 1
            missing = left
            for row in range(len(block)):
                places[row], values[row] = start, block[row, feature]
            # The rows halve their ranges together and without a branch, so their reads overlap.
            while left > 1:
                half, before = np.uint64(left >> 1), np.uint64((left >> 1) - 1)
                for row in range(len(block)):
                    places[row] += half * np.uint64(edges[places[row] + before] < values[row])
                left -= left >> 1
            for row in range(len(block)):
                number = np.int64(places[row]) - start
                found[row, first + feature] = missing if np.isnan(values[row]) else number
