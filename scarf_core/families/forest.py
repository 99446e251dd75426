"""A random forest packed into one array, over the encoded columns and their transform."""

import mmap
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal, NamedTuple

import numpy as np

from scarf_core.arrays import AnyArray, Bools, Floats, Floats32, Ints
from scarf_core.arrays.checks import require, require_array, require_within
from scarf_core.errors import DataError
from scarf_core.families import forest_kernels, forest_reach
from scarf_core.families.base import Attribution, Prediction, Reach
from scarf_core.families.forest_kernels import Words
from scarf_core.families.tree_attribution import TreeAttribution
from scarf_core.schema import BAD

EXPLAINING_TREES = 256  # more hardly change the reasons
THINNINGS = 64  # sets of trees, which the rows take in turn


def column_bits(columns: int) -> int:
    """Bits that a node needs to name any of `columns`, or the leaf column after them."""
    return columns.bit_length()


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees in depth-first order, 8 bytes a node.

    The trees read the encoded columns, then the main columns times `transform`, then a column of
    NaN. A node's first word is its float32 threshold. Its second holds the column in the low
    `column_bits` and, above them, the distance to its right child; the left child comes next.
    A leaf reads the NaN column and has distance 0, so it never moves and the walk needs no
    branch. Its first word is its row of `leaf_values`.
    """

    width: int
    transform: Floats  # (features, features), or (features, 0) for none
    nodes: Words  # (nodes, 2)
    roots: Ints
    leaf_values: Floats  # (distinct leaves, classes)
    kind: Literal["forest"] = "forest"

    def __post_init__(self) -> None:
        require_array("transform", self.transform, np.float64, None, None)
        require_array("nodes", self.nodes, np.uint32, None, 2)
        require_array("roots", self.roots, np.int64, None)
        require_array("leaf_values", self.leaf_values, np.float64, None, None)
        require(len(self.transform) <= self.width < 2**24, "the transform is too wide")
        require(len(self.nodes) < 2**31, "too many nodes")
        require(((self.leaf_values >= 0) & (self.leaf_values <= 1)).all(), "a leaf is no share")
        sound = forest_kernels.nodes_are_sound(
            self.nodes, self.roots, self.columns, column_bits(self.columns), len(self.leaf_values)
        )
        require(sound, "a node points outside its tree")
        object.__setattr__(self, "nodes", on_huge_pages(self.nodes))

    @property
    def columns(self) -> int:
        return self.width + int(self.transform.shape[1])

    @property
    def class_count(self) -> int:
        return int(self.leaf_values.shape[1])

    def check_features(self, count: int) -> None:
        require(len(self.transform) == count, "the transform has other features")
        require_within("the transform", self.transform)

    def inputs(self, encoded: Floats) -> Floats32:
        """What the trees split on, (n, columns + 1)."""
        return forest_kernels.tree_inputs(encoded, self.transform)

    def predict(self, encoded: Floats) -> Prediction:
        """Mean and variance across the trees, in one pass."""
        return Prediction(*self.run(encoded, self.roots))

    def attribution(self, reference: Floats, label: int) -> Attribution:
        trees = self.against(reference, EXPLAINING_TREES, self.leaf_values[:, label].copy())
        return partial(trees.falls, scale=1.0, as_log_odds=True)

    def against(self, reference: Floats, trees: int, values: Floats) -> TreeAttribution:
        """The first `trees`, ready to be walked beside `reference`, with a value for each leaf."""
        nodes = self.nodes[: self.roots[trees]] if trees < len(self.roots) else self.nodes
        return TreeAttribution.prepare(
            nodes, self._bits, self.roots[:trees], values, self.transform, reference
        )

    def thinned(self, encoded: Floats, share: float) -> Floats:
        rng, raw = np.random.default_rng(0), np.empty((len(encoded), self.class_count))
        for first in range(min(THINNINGS, len(encoded))):
            draws, rows = rng.random(len(self.roots)), slice(first, None, THINNINGS)
            roots = self.roots[draws <= max(share, draws.min())]
            raw[rows] = self.run(encoded[rows].copy(), roots)[0]
        return raw

    def reach(self, encoded: Floats, movable: Bools, budget: float) -> Reach:
        reaches = np.zeros(self.columns + 1)
        reaches[: len(movable)] = movable
        reaches[self.width : -1] = np.sqrt((self.transform[movable] ** 2).sum(axis=0))
        found = forest_reach.bounds(
            self.inputs(encoded), budget * reaches, self._words, self._bits, self.roots, self._risks
        )
        return Reach(budget * (np.arange(1, forest_reach.STEPS + 1) / forest_reach.STEPS), *found)

    @cached_property
    def _risks(self) -> Floats:
        return self.leaf_values[:, BAD].copy()

    def run(self, encoded: Floats, roots: Ints) -> tuple[Floats, Floats]:
        """Mean and variance across the trees that start at `roots`, which are among its own."""
        require(encoded.shape[1] == self.width, "rows of the wrong width")
        return forest_kernels.mean_and_variance(
            encoded, self.transform, self._words, self._bits, roots, self.leaf_values
        )

    @cached_property
    def _words(self) -> Words:
        return self.nodes.reshape(-1)

    @cached_property
    def _bits(self) -> int:
        return column_bits(self.columns)


HUGE_PAGE = 2**21


def on_huge_pages(array: AnyArray) -> AnyArray:
    """A copy that Linux may keep on 2 MiB pages, which makes reading it at random cheaper."""
    if array.nbytes < HUGE_PAGE // 2 or not hasattr(mmap, "MADV_HUGEPAGE"):
        return array
    region = mmap.mmap(-1, array.nbytes + 2 * HUGE_PAGE, flags=mmap.MAP_PRIVATE)
    with suppress(OSError):
        region.madvise(mmap.MADV_HUGEPAGE)
    start = -np.frombuffer(region, np.uint8).ctypes.data % HUGE_PAGE
    copy = np.frombuffer(region, array.dtype, array.size, start).reshape(array.shape)
    copy[...] = array
    return copy


class PackedTree(NamedTuple):
    nodes: Words
    leaf_values: Floats


def round_down(thresholds: Floats) -> Floats32:
    """The largest float32 at or below each threshold, which splits float32 inputs identically."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def pack_tree(
    right: Ints, split_columns: Ints, thresholds: Floats, values: Floats, columns: int
) -> PackedTree:
    """Pack one tree whose nodes are in depth-first order. `right` is -1 at a leaf."""
    bits, is_leaf = column_bits(columns), right < 0
    distances = np.where(is_leaf, 0, right - np.arange(len(right)))
    if distances.max() >> (32 - bits):
        raise DataError("A tree is too large to pack. Set a larger leaf_size or use fewer columns.")
    nodes = np.empty((len(right), 2), np.uint32)
    nodes[:, 0] = round_down(thresholds).view(np.uint32)
    nodes[is_leaf, 0] = np.arange(is_leaf.sum())
    nodes[:, 1] = (distances << bits) | np.where(is_leaf, columns, split_columns)
    return PackedTree(nodes, np.ascontiguousarray(values[is_leaf]))


def join_trees(trees: Sequence[PackedTree], width: int, transform: Floats) -> Forest:
    """One forest, in which equal leaves share a row so that the table of values stays in cache."""
    nodes = np.concatenate([tree.nodes for tree in trees])
    values = np.concatenate([tree.leaf_values for tree in trees])
    order = np.lexsort(values.T)
    values = values[order]
    is_new = np.append(True, (values[1:] != values[:-1]).any(axis=1))
    leaf_rows = np.empty(len(order), np.uint32)
    leaf_rows[order] = np.cumsum(is_new) - 1
    nodes[nodes[:, 1] == width + transform.shape[1], 0] = leaf_rows
    roots = np.cumsum([0, *(len(tree.nodes) for tree in trees[:-1])], dtype=np.int64)
    return Forest(width, transform, nodes, roots, values[is_new])
