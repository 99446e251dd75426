"""A lender's own boosted trees, packed as a forest so that they share its kernels."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from scarf_core.arrays import Floats, Floats32, Ints
from scarf_core.arrays.checks import require, require_array, require_within
from scarf_core.arrays.compiler import kernel, long_kernel
from scarf_core.families.base import Attribution, Prediction
from scarf_core.families.forest import Forest, column_bits
from scarf_core.families.forest_kernels import LANES, Words, leaves_reached
from scarf_core.families.row_sets import BLOCK_ROWS, MOST_LEAVES, add_leaves, cuts_of, rows_below
from scarf_core.schema import BAD, GOOD

MOST_WALKED_ROWS = 64  # more are quicker as sets
SUGGESTED, RESETS = 8, 6  # more than there are reasons, since features may share one
Parts = tuple[Ints, Ints, Ints, Floats32, Words, int, Ints, Ints, Words, Floats]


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
        require_within("a count of bins", self.bin_counts, self.bin_counts.sum(), low=1)
        require_within("a column's feature", self.column_features, low=0, high=self.width - 1)
        require_array("orders", self.orders, np.float32, int(self._starts[-1]))
        require_within("a leaf", self.base, self.lowest, self.span)
        require(self.trees.class_count == 1, "a leaf has several values")
        sizes = np.diff(self.trees.roots, append=len(self.trees.nodes))
        require(sizes.max() < 2 * MOST_LEAVES, "a tree is too large")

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
        raw = np.empty((len(encoded), 2))
        _predict(encoded, raw, *self._parts)
        return Prediction(raw, np.zeros(len(encoded)))

    def log_odds(self, encoded: Floats) -> Floats:
        return _log_odds(encoded, *self._parts)

    def attribution(self, reference: Floats, label: int) -> Attribution:
        """The trees' paths suggest features, and the falls are then measured on the model itself.

        A lender's trees are often deep, and then paths alone name the wrong features.
        """
        typical, layout = reference[-self.width :].copy(), self._parts[:4]

        def columns(encoded: Floats) -> Floats:
            return _columns(encoded, *layout)[:, :-1].astype(np.float64)

        count, values = len(self.trees.roots), self.trees.leaf_values[:, 0].copy()
        trees = self.trees.against(columns(typical[None])[0], count, values)
        sign = 1.0 if label == GOOD else -1.0

        def falls(encoded: Floats) -> Floats:
            found = np.zeros(encoded.shape)
            for first in range(0, len(encoded) or 1, LANES):  # no rows still compile the kernels
                block = encoded[first : first + LANES]
                hints = trees.falls(columns(block), -sign * self.span, False)
                _reset_in_turn(block, typical, hints, sign, found[first:], self._parts)
            return found

        return falls

    @cached_property
    def _starts(self) -> Ints:
        return np.append(0, np.cumsum(self.bin_counts[self.column_features]))

    @cached_property
    def _parts(self) -> Parts:
        nodes, trees, counts = self.trees.nodes, self.trees, self.bin_counts
        leaves = np.where(nodes[:, 1] == trees.columns, nodes[:, 0], 0)
        values = self.lowest + self.span * trees.leaf_values[leaves, 0]
        # The first tree carries the base, and the sums are in the type of the values.
        values = values.astype(np.float32 if self.sums_in_float32 else np.float64)
        values[: np.append(trees.roots, len(nodes))[1]] += self.base
        words, bits = nodes.reshape(-1), column_bits(trees.columns)
        firsts = (np.cumsum(counts) - counts)[self.column_features]
        cuts = cuts_of(words, bits, firsts, self._starts, self.orders)
        layout = counts, self.column_features, self._starts, self.orders
        return *layout, words, bits, trees.roots, *cuts, values


@kernel
def _columns(
    encoded: Floats, counts: Ints, owners: Ints, starts: Ints, orders: Floats32
) -> Floats32:
    """What the trees split on, and the column of NaN that a leaf reads."""
    found = np.empty((len(encoded), len(owners) + 1), np.float32)
    for row in range(len(encoded)):
        bins = encoded[row, encoded.shape[1] - len(counts) :]
        for column in range(len(owners)):
            place = np.uint64(starts[column] + np.int64(bins[np.uint64(owners[column])]))
            found[row, column] = orders[min(place, np.uint64(starts[column + 1] - 1))]
        found[row, len(owners)] = np.nan
    return found


@long_kernel
def _log_odds(
    encoded: Floats,
    counts: Ints,
    owners: Ints,
    starts: Ints,
    orders: Floats32,
    words: Words,
    bits: int,
    roots: Ints,
    cut_starts: Ints,
    cuts: Words,
    values: Floats,
) -> Floats:
    """Both ways add the trees in order, so a row gets the same bits alone as in a batch."""
    if encoded.shape[1] < len(counts):
        raise ValueError("rows of the wrong width")
    sums = np.zeros(len(encoded), values.dtype)
    for first in range(0, len(encoded), BLOCK_ROWS):
        block, found = encoded[first : first + BLOCK_ROWS], sums[first : first + BLOCK_ROWS]
        if len(block) > MOST_WALKED_ROWS:
            size = (len(block) + 63) // 64
            below = rows_below(block, counts, size)
            add_leaves(below, size, (cut_starts, cuts), (words, bits, roots), values, found)
            continue
        leaves = leaves_reached(_columns(block, counts, owners, starts, orders), words, bits, roots)
        for row in range(len(block)):
            total = found[row]
            for tree in range(len(roots)):
                total += values[leaves[tree, row]]
            found[row] = total
    return sums.astype(np.float64)


@long_kernel
def _predict(encoded: Floats, raw: Floats, *parts: Any) -> None:
    for row, log_odds in enumerate(_log_odds(encoded, *parts)):
        raw[row, BAD] = 1.0 / (1.0 + math.exp(min(-log_odds, 700.0)))
        raw[row, GOOD] = 1.0 - raw[row, BAD]


@long_kernel
def _reset_in_turn(
    encoded: Floats, typical: Floats, hints: Floats, sign: float, found: Floats, parts: Parts
) -> None:
    """Sets to its typical value the suggested feature that then helps most, again and again.

    No fall counts for more than the one before it, so that the reasons keep this order.
    """
    rows, first, tried = len(encoded), encoded.shape[1] - len(typical), min(len(typical), SUGGESTED)
    binned, waiting = encoded[:, first:].copy(), np.empty((rows, tried), np.int64)
    for row in range(rows):
        sums = np.zeros(len(typical))
        for column, feature in enumerate(parts[1]):
            sums[feature] += hints[row, column]
        for place in range(tried):
            waiting[row, place] = sums.argmax()
            sums[waiting[row, place]] = -np.inf
    risks, most = sign * _log_odds(binned, *parts), np.full(rows, np.inf)
    for left in range(tried, max(tried - RESETS, 0), -1):
        trials = np.empty((rows * left, len(typical)))
        for trial in range(len(trials)):
            feature = waiting[trial // left, trial % left]
            for other in range(len(typical)):
                trials[trial, other] = binned[trial // left, other]
            trials[trial, feature] = typical[feature]
        after = (sign * _log_odds(trials, *parts)).reshape(rows, left)
        for row in range(rows):
            best = after[row].argmin()
            feature, waiting[row, best] = waiting[row, best], waiting[row, left - 1]
            most[row] = max(min(risks[row] - after[row, best], most[row] * 0.999), 0.0)
            found[row, first + feature] = most[row]
            binned[row, feature], risks[row] = typical[feature], after[row, best]
