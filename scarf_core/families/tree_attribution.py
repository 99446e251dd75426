"""Splits the gap between a row's mean leaf value and the reference's among the columns.

Each node is worth the leaf that the reference would reach from it. A row's path starts at the
reference's own leaf value and ends at the row's, and its worth changes only at splits where the two
part. Each change is put down to the column that was split on, so one walk serves every feature.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scarf_core.arrays import Floats, Floats32, Ints
from scarf_core.arrays.compiler import kernel, long_kernel
from scarf_core.families.forest_kernels import Words, tree_inputs

# A transformed column follows only its weightiest features, or the cost would be quadratic.
MOST_SOURCES = 32
FLOOR = 1e-3  # added to a forest's share, which may be 0, before its logarithm is taken


@dataclass(frozen=True, eq=False)
class TreeAttribution:
    """Some of a packed forest's trees, prepared for one reference."""

    words: Words
    bits: int
    roots: Ints
    values: Floats  # of each distinct leaf
    leaves: Words  # the reference's, from each node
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
        words, inputs = nodes.reshape(-1), tree_inputs(reference[None].copy(), transform)[0]
        sources = np.argsort(-np.abs(transform.T), axis=1, kind="stable")[:, :MOST_SOURCES].copy()
        weights = np.take_along_axis(transform.T, sources, axis=1).copy()
        leaves = _leaves_from(inputs, words, bits)
        return cls(words, bits, roots, values, leaves, reference, inputs, sources, weights)

    def falls(self, encoded: Floats, scale: float, as_log_odds: bool) -> Floats:
        """How far each column lowers the mean leaf value, times `scale`.

        `as_log_odds` takes the mean for a probability, and gives the parts of its log odds.
        """
        return _falls(
            encoded,
            scale,
            as_log_odds,
            self.words,
            self.bits,
            self.roots,
            self.values,
            self.leaves,
            self.reference,
            self.reference_inputs,
            self.sources,
            self.weights,
        )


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


@kernel
def _walk(
    inputs: Floats32,
    words: Words,
    bits: int,
    nodes: Words,
    values: Floats,
    leaves: Words,
    falls: Floats,
) -> None:
    """Take all `nodes` down a step at a time, without a branch, adding to `falls` on the way."""
    thresholds, count = words.view(np.float32), len(nodes)
    one, shift, mask = np.uint64(1), np.uint32(bits), np.uint32((1 << bits) - 1)
    while count:
        kept = np.uint64(0)
        for lane in range(count):
            node = np.uint64(nodes[lane])
            word = words[node + node + one]
            column = np.uint64(word & mask)
            goes_left = inputs[column] <= thresholds[node + node]
            child = node + (one if goes_left else np.uint64(word >> shift))
            falls[column] += values[leaves[node]] - values[leaves[child]]
            nodes[kept] = child
            kept += np.uint64(words[child + child + one] > mask)
        count = int(np.int64(kept))


@kernel
def _log_odds_slope(before: float, after: float) -> float:
    """That of the line between two probabilities' log odds."""
    before, after = (before + FLOOR) / (1 + 2 * FLOOR), (after + FLOOR) / (1 + 2 * FLOOR)
    slope = 1 / (before * (1 - before))
    if abs(before - after) > 1e-9:
        slope = np.log(before * (1 - after) / (after * (1 - before))) / (before - after)
    return float(slope / (1 + 2 * FLOOR))


@long_kernel
def _falls(
    encoded: Floats,
    scale: float,
    as_log_odds: bool,
    words: Words,
    bits: int,
    roots: Ints,
    values: Floats,
    leaves: Words,
    reference: Floats,
    reference_inputs: Floats32,
    sources: Ints,
    weights: Floats,
) -> Floats:
    width, trees = len(reference), len(roots)
    found, nodes = np.empty((len(encoded), width)), np.empty(trees, np.uint32)
    inputs, falls = reference_inputs.copy(), np.empty(len(reference_inputs))
    gaps, moves = np.empty(width), np.empty(len(sources))
    for row in range(len(encoded)):
        for column in range(width):
            inputs[column] = encoded[row, column]
            gaps[column] = encoded[row, column] - reference[column]
        for mixed in range(len(sources)):
            move = 0.0
            for at in range(sources.shape[1]):
                move += gaps[np.uint64(sources[mixed, at])] * weights[mixed, at]
            moves[mixed], inputs[width + mixed] = move, reference_inputs[width + mixed] + move
        factor = scale / trees
        falls[:] = 0.0
        for tree in range(trees):
            nodes[tree] = roots[tree]
        _walk(inputs, words, bits, nodes, values, leaves, falls)
        if as_log_odds:
            start = 0.0
            for root in roots:
                start += values[leaves[root]]
            factor *= _log_odds_slope(start / trees, (start - falls.sum()) / trees)
        # A transformed column's part goes to its features, as each of them moved it.
        for mixed in range(len(sources)):
            if falls[width + mixed]:
                per_unit = falls[width + mixed] / moves[mixed]
                for at in range(sources.shape[1]):
                    source = np.uint64(sources[mixed, at])
                    falls[source] += per_unit * gaps[source] * weights[mixed, at]
        for column in range(width):
            found[row, column] = factor * falls[column]
    return found
