"""Packs fitted trees, given as plain arrays, into a `Forest`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scarf_core.arrays import Floats, Floats32, Ints
from scarf_core.errors import DataError
from scarf_core.families.forest import Forest, column_bits
from scarf_core.families.forest_kernels import Words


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
