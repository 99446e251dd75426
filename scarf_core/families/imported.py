"""A lender's own boosted trees, packed as a forest so that they share its kernels."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from scarf_core.arrays import Floats, Floats32, Ints
from scarf_core.arrays.checks import require, require_array, require_within
from scarf_core.arrays.compiler import kernel, long_kernel
from scarf_core.families.base import Attribution, Prediction
from scarf_core.families.forest import Forest, column_bits
from scarf_core.families.forest_kernels import LANES, Words, leaves_reached
from scarf_core.schema import BAD, GOOD


@dataclass(frozen=True, eq=False)
class ImportedTrees:
    """The log odds of default are `base` plus each tree's leaf v, as `lowest` + `span` * v.

    A packed split only compares a number with a threshold. So each of the trees' columns puts the
    bins of one of `column_features` in an order, given by its slice of `orders`. An order may put a
    missing value at either end, or a set of categories before the rest.
    """

    trees: Forest
    base: float
    lowest: float
    span: float
    bin_counts: Ints
    column_features: Ints
    orders: Floats32
    sums_in_float32: bool = False  # as XGBoost does
    kind: Literal["imported"] = "imported"

    def __post_init__(self) -> None:
        require_array("bin_counts", self.bin_counts, np.int64, None)
        require_array("column_features", self.column_features, np.int64, self.trees.columns)
        require_within("a count of bins", self.bin_counts, low=1)
        require_within("a column's feature", self.column_features, low=0, high=self.width - 1)
        require_array("orders", self.orders, np.float32, int(self._starts[-1]))
        require_within("a leaf", self.base, self.lowest, self.span)
        require(self.trees.class_count == 1, "a leaf has several values")

    @property
    def width(self) -> int:
        return len(self.bin_counts)

    @property
    def class_count(self) -> int:
        return 2

    def check_features(self, count: int) -> None:
        require(count == self.width and not len(self.trees.transform), "other features")

    def predict(self, encoded: Floats) -> Prediction:
        """The disagreement is 0, since boosted trees are meant to differ from each other."""
        return Prediction(*_predict(encoded, *self._parts)[:2])

    def log_odds(self, encoded: Floats) -> Floats:
        return _predict(encoded, *self._parts)[2]

    def attribution(self, reference: Floats, label: int) -> Attribution:
        def columns(encoded: Floats) -> Floats:
            return _columns(encoded, *self._parts[:4])[:, :-1].astype(np.float64)

        count, values = len(self.trees.roots), self.trees.leaf_values[:, 0].copy()
        trees = self.trees.against(columns(reference[None].copy())[0], count, values)
        scale = self.span * count * (1 if label == BAD else -1)

        def falls(encoded: Floats) -> Floats:
            found = np.zeros(encoded.shape)
            for first in range(0, len(encoded), LANES):
                parts = trees.falls(columns(encoded[first : first + LANES]), scale, False)
                _add_up(parts, self.column_features, self.width, found[first:])
            return found

        return falls

    @cached_property
    def _starts(self) -> Ints:
        return np.append(0, np.cumsum(self.bin_counts[self.column_features]))

    @cached_property
    def _parts(self) -> tuple[int, Ints, Ints, Floats32, Words, int, Ints, Floats, float, bool]:
        nodes, trees = self.trees.nodes, self.trees
        leaves = np.where(nodes[:, 1] == trees.columns, nodes[:, 0], 0)
        values = self.lowest + self.span * trees.leaf_values[leaves, 0]
        orders = self.width, self.column_features, self._starts, self.orders
        walk = nodes.reshape(-1), column_bits(trees.columns), trees.roots
        return *orders, *walk, values, self.base, self.sums_in_float32


@kernel
def _columns(encoded: Floats, width: int, owners: Ints, starts: Ints, orders: Floats32) -> Floats32:
    """What the trees split on, and the column of NaN that a leaf reads."""
    if encoded.shape[1] < width:
        raise ValueError("rows of the wrong width")
    found = np.empty((len(encoded), len(owners) + 1), np.float32)
    for row in range(len(encoded)):
        bins = encoded[row, encoded.shape[1] - width :]
        for column in range(len(owners)):
            place = np.uint64(starts[column] + np.int64(bins[np.uint64(owners[column])]))
            found[row, column] = orders[min(place, np.uint64(starts[column + 1] - 1))]
        found[row, len(owners)] = np.nan
    return found


@long_kernel
def _predict(
    encoded: Floats,
    width: int,
    owners: Ints,
    starts: Ints,
    orders: Floats32,
    words: Words,
    bits: int,
    roots: Ints,
    values: Floats,
    base: float,
    in_float32: bool,
) -> tuple[Floats, Floats, Floats]:
    """Raw scores, no disagreement, and log odds."""
    raw, log_odds = np.empty((len(encoded), 2)), np.full(len(encoded), base)
    for first in range(0, len(encoded), LANES):
        block = _columns(encoded[first : first + LANES], width, owners, starts, orders)
        leaves, sums = leaves_reached(block, words, bits, roots), log_odds[first:]
        for tree in range(len(roots)):
            for row in range(len(block)):
                value = values[leaves[tree, row]]
                narrow = np.float32(sums[row]) + np.float32(value)
                sums[row] = narrow if in_float32 else sums[row] + value
    for row in range(len(encoded)):
        raw[row, BAD] = 1.0 / (1.0 + math.exp(min(-log_odds[row], 700.0)))
        raw[row, GOOD] = 1.0 - raw[row, BAD]
    return raw, np.zeros(len(encoded)), log_odds


@kernel
def _add_up(parts: Floats, owners: Ints, width: int, found: Floats) -> None:
    for row in range(len(parts)):
        for column in range(len(owners)):
            found[row, found.shape[1] - width + owners[column]] += parts[row, column]
