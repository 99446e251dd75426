"""Splits the gap between a row's mean leaf value and the reference's among the columns.

Each node is worth the leaf that the reference would reach from it. A row's path starts at the
reference's own leaf value and ends at the row's, and its worth changes only at splits where the two
part. Each change is put down to the column that was split on, so one walk serves every feature.
The changes depend only on the leaf at which the path ends, so each leaf's are listed beforehand.
"""

from typing import NamedTuple, Self

import numpy as np

from scarf_core.arrays import Floats, Floats32, Ints
from scarf_core.arrays.compiler import kernel, long_kernel
from scarf_core.families.forest_kernels import LANES, Words, leaves_reached, tree_inputs

# A transformed column follows only its weightiest features, or the cost would be quadratic.
MOST_SOURCES = 32
FLOOR = 1e-3  # added to a forest's share, which may be 0, before its logarithm is taken


class TreeAttribution(NamedTuple):
    """Some of a packed forest's trees, prepared for one reference. Kernels take it whole."""

    words: Words
    bits: int
    roots: Ints
    change_starts: Words  # for each node, where its rows of `changes` begin
    changes: Words  # a column, and the float32 by which a split on it lowered the worth
    reference_value: float
    reference: Floats
    reference_inputs: Floats32
    sources: Ints  # (transformed columns, sources)
    weights: Floats

    @classmethod
    def prepare(
        cls,
        nodes: Words,
        bits: int,
        roots: Ints,
        values: Floats,
        transform: Floats,
        reference: Floats,
    ) -> Self:
        """`values` has one for each distinct leaf."""
        words, inputs = nodes.reshape(-1), tree_inputs(reference[None].copy(), transform)[0]
        sources = np.argsort(-np.abs(transform.T), axis=1, kind="stable")[:, :MOST_SOURCES].copy()
        weights = np.take_along_axis(transform.T, sources, axis=1).copy()
        worths = values[_leaves_from(inputs, words, bits)]
        changes, start = _list_changes(words, bits, worths), float(worths[roots].mean())
        return cls(words, bits, roots, *changes, start, reference, inputs, sources, weights)

    def falls(self, encoded: Floats, scale: float, as_log_odds: bool) -> Floats:
        """How far each column lowers the mean leaf value, times `scale`.

        `as_log_odds` takes the mean for a probability, and gives the parts of its log odds.
        """
        return _falls(self, encoded, scale, as_log_odds)


@long_kernel
def _falls(trees: TreeAttribution, encoded: Floats, scale: float, as_log_odds: bool) -> Floats:
    found = np.empty(encoded.shape)
    for first in range(0, len(encoded), LANES):
        inputs, gaps, moves = _inputs(trees, encoded[first : first + LANES])
        leaves = leaves_reached(inputs, trees.words, trees.bits, trees.roots)
        falls = _mean_changes(leaves, trees.change_starts, trees.changes, inputs.shape[1])
        _pass_to_sources(trees, falls, gaps, moves, scale, as_log_odds, found[first:])
    return found


@kernel
def _leaves_from(inputs: Floats32, words: Words, bits: int) -> Words:
    thresholds, leaves = words.view(np.float32), np.empty(len(words) // 2, np.uint32)
    for node in range(len(leaves) - 1, -1, -1):  # children come after their parent
        word = np.int64(words[2 * node + 1])
        distance, column = word >> bits, word & ((1 << bits) - 1)
        if distance:
            leaves[node] = leaves[
                node + (1 if inputs[column] <= thresholds[2 * node] else distance)
            ]
        else:
            leaves[node] = words[2 * node]
    return leaves


@long_kernel
def _list_changes(words: Words, bits: int, worths: Floats) -> tuple[Words, Words]:
    """A leaf that the reference reaches too gets one change of 0, so that no list is empty."""
    nodes = len(worths)
    parents, counts = np.full(nodes, -1, np.int32), np.zeros(nodes, np.int32)
    starts = np.zeros(nodes + 1, np.uint32)
    for node in range(nodes):
        distance = np.int64(words[2 * node + 1]) >> bits
        starts[node + 1] = starts[node] + (0 if distance else max(counts[node], 1))
        if distance:
            for child in (node + 1, node + distance):
                parents[child] = node
                counts[child] = counts[node] + (worths[child] != worths[node])
    changes = np.zeros((starts[nodes], 2), np.uint32)
    falls = changes.view(np.float32)
    for leaf in range(nodes):
        node, place = leaf, np.int64(starts[leaf])
        while place < starts[leaf + 1] and parents[node] >= 0:
            parent = parents[node]
            if worths[node] != worths[parent]:
                changes[place, 0] = words[2 * parent + 1] & ((1 << bits) - 1)
                falls[place, 1] = worths[parent] - worths[node]
                place += 1
            node = parent
    return starts, changes.reshape(-1)


@kernel
def _inputs(trees: TreeAttribution, encoded: Floats) -> tuple[Floats32, Floats, Floats]:
    """The trees' inputs, and how far the encoded and transformed columns are from the reference."""
    (rows, width), gaps = encoded.shape, encoded - trees.reference
    reference_inputs, sources, weights = trees.reference_inputs, trees.sources, trees.weights
    inputs = np.full((rows, len(reference_inputs)), np.nan, np.float32)
    moves = np.zeros((rows, len(sources)))
    for row in range(rows):
        for column in range(width):
            inputs[row, column] = encoded[row, column]
        for mixed in range(len(sources)):
            move = 0.0
            for at in range(sources.shape[1]):
                move += gaps[row, np.uint64(sources[mixed, at])] * weights[mixed, at]
            moves[row, mixed] = move
            inputs[row, width + mixed] = reference_inputs[width + mixed] + move
    return inputs, gaps, moves


@kernel
def _mean_changes(leaves: Words, starts: Words, changes: Words, columns: int) -> Floats:
    trees, rows = leaves.shape
    sums, falls, one = np.zeros((rows, columns)), changes.view(np.float32), np.uint64(1)
    firsts, ends = np.empty(trees, np.uint64), np.empty(trees, np.uint64)
    columns_seen = np.empty(trees, np.uint32)
    for row in range(rows):
        # Loops without a branch come first, so that their cache misses overlap.
        for tree in range(trees):
            leaf = np.uint64(leaves[tree, row])
            firsts[tree], ends[tree] = starts[leaf], starts[leaf + one]
        for tree in range(trees):
            columns_seen[tree] = changes[firsts[tree] + firsts[tree]]
        row_sums = sums[row]
        for tree in range(trees):
            row_sums[columns_seen[tree]] += falls[firsts[tree] + firsts[tree] + one]
            for place in range(firsts[tree] + one, ends[tree]):
                row_sums[changes[place + place]] += falls[place + place + one]
    sums /= trees
    return sums


@kernel
def _log_odds_slope(before: float, after: float) -> float:
    """That of the line between two probabilities' log odds."""
    before, after = (before + FLOOR) / (1 + 2 * FLOOR), (after + FLOOR) / (1 + 2 * FLOOR)
    slope = 1 / (before * (1 - before))
    if abs(before - after) > 1e-9:
        slope = np.log(before * (1 - after) / (after * (1 - before))) / (before - after)
    return float(slope / (1 + 2 * FLOOR))


@kernel
def _pass_to_sources(
    trees: TreeAttribution,
    falls: Floats,
    gaps: Floats,
    moves: Floats,
    scale: float,
    as_log_odds: bool,
    found: Floats,
) -> None:
    """A transformed column's part goes to its features, as each of them moved it."""
    rows, width = gaps.shape
    sources, weights, start = trees.sources, trees.weights, trees.reference_value
    for row in range(rows):
        factor = scale * (_log_odds_slope(start, start - falls[row].sum()) if as_log_odds else 1.0)
        for mixed in range(len(sources)):
            if falls[row, width + mixed]:
                per_unit = falls[row, width + mixed] / moves[row, mixed]
                for at in range(sources.shape[1]):
                    source = np.uint64(sources[mixed, at])
                    falls[row, source] += per_unit * gaps[row, source] * weights[mixed, at]
        for column in range(width):
            found[row, column] = factor * falls[row, column]
