"""The compiled walk through a packed forest. `Forest` describes the layout."""

import numpy as np
from numpy.typing import NDArray

from scarf_core.arrays import Floats, Floats32, Ints
from scarf_core.arrays.compiler import kernel, long_kernel

Words = NDArray[np.uint32]

# A lane is one row in one tree. Advancing many lanes together lets their cache misses overlap.
LANES = 512
BLOCK_ROWS = 1024
LEVELS_PER_PASS = 4
READ_AHEAD_ROWS = 5  # so many rows visit much of each tree
NODE, ROW_START, ORIGIN, MOVING, LEAF = range(5)  # what is kept of each lane


@kernel
def tree_inputs(encoded: Floats, transform: Floats) -> Floats32:
    width, extra = encoded.shape[1], transform.shape[1]
    inputs = np.empty((len(encoded), width + extra + 1), np.float32)
    mixed = np.empty(extra)
    for row in range(len(encoded)):
        mixed[:] = 0.0
        for feature in range(len(transform)):
            value = encoded[row, feature]
            for column in range(extra):
                mixed[column] += value * transform[feature, column]
        for column in range(width):
            inputs[row, column] = encoded[row, column]
        for column in range(extra):
            inputs[row, width + column] = mixed[column]
        inputs[row, width + extra] = np.nan
    return inputs


@kernel
def _walk(cells: Floats32, words: Words, bits: int, lanes: Words, count: int) -> None:
    """Take the first `count` lanes from their `NODE` to their `LEAF`, a row of leaf values.

    All lanes take one step at a time, stored in place, and finished ones are dropped in a loop
    of its own. Several steps for each lane in one loop took three times as long.
    """
    thresholds = words.view(np.float32)
    nodes, row_starts, origins = lanes[NODE], lanes[ROW_START], lanes[ORIGIN]
    moving, leaves = lanes[MOVING], lanes[LEAF]
    # Unsigned indices spare Numba's test for negative ones.
    one, shift, mask = np.uint64(1), np.uint32(bits), np.uint32((1 << bits) - 1)
    for lane in range(count):
        origins[lane] = lane
    while count:
        for _ in range(LEVELS_PER_PASS):
            for lane in range(count):
                node = np.uint64(nodes[lane])
                word = words[node + node + one]
                value = cells[np.uint32(row_starts[lane] + (word & mask))]
                goes_left = value <= thresholds[node + node]
                nodes[lane] = node + (one if goes_left else np.uint64(word >> shift))
        for lane in range(count):
            node = np.uint64(nodes[lane])
            moving[lane] = words[node + node + one] > mask
            leaves[origins[lane]] = words[node + node]
        kept = np.uint64(0)
        for lane in range(count):
            nodes[kept], row_starts[kept] = nodes[lane], row_starts[lane]
            origins[kept] = origins[lane]
            kept += np.uint64(moving[lane])
        count = int(np.int64(kept))


@kernel
def _read_ahead(words: Words, start: int, end: int) -> int:
    """Pull trees into cache in order, which is quicker than missing them at random.

    The caller stores the result, or the compiler would drop the loop.
    """
    seen = 0
    for word in range(start, end, 16):
        seen |= words[np.uint64(word)]
    return seen


@long_kernel
def leaves_of_tree(inputs: Floats32, rows: Ints, words: Words, bits: int) -> Words:
    """The leaf of a lone tree that each of `rows` reaches, for out-of-bag predictions."""
    leaves, lanes = np.empty(len(rows), np.uint32), np.empty((LEAF + 1, LANES), np.uint32)
    for first in range(0, len(rows), LANES):
        block = rows[first : first + LANES]
        lowest = block.min()
        for lane in range(len(block)):
            lanes[NODE, lane], lanes[ROW_START, lane] = 0, (block[lane] - lowest) * inputs.shape[1]
        _walk(inputs[lowest:].reshape(-1), words, bits, lanes, len(block))
        leaves[first : first + LANES] = lanes[LEAF, : len(block)]
    return leaves


@long_kernel
def mean_and_variance(
    encoded: Floats, transform: Floats, words: Words, bits: int, roots: Ints, leaf_values: Floats
) -> tuple[Floats, Floats]:
    """Mean leaf values (n, classes), and half their variance summed over the classes (n,).

    With two classes that is the variance of either probability.
    """
    total, classes, trees = len(encoded), leaf_values.shape[1], len(roots)
    means, variances = np.zeros((total, classes)), np.zeros(total)
    # The odd length keeps the lanes' arrays from sharing cache sets.
    lanes = np.empty((LEAF + 1, max(LANES, min(total, BLOCK_ROWS)) + 48), np.uint32)
    nodes, row_starts, leaves = lanes[NODE], lanes[ROW_START], lanes[LEAF]
    for first_row in range(0, total, BLOCK_ROWS):
        inputs = tree_inputs(encoded[first_row : first_row + BLOCK_ROWS], transform)
        rows, stride = inputs.shape
        cells = inputs.reshape(-1)
        together = max(1, LANES // rows)
        for first_tree in range(0, trees, together):
            group = min(together, trees - first_tree)
            if rows >= READ_AHEAD_ROWS:
                last = first_tree + group
                end = 2 * roots[last] if last < trees else len(words)
                leaves[0] = _read_ahead(words, 2 * roots[first_tree], end)
            for row in range(rows):
                for tree in range(group):
                    lane = np.uint64(row * group + tree)
                    nodes[lane] = roots[np.uint64(first_tree + tree)]
                    row_starts[lane] = row * stride
            _walk(cells, words, bits, lanes, rows * group)
            for row in range(rows):
                out = np.uint64(first_row + row)
                squares = variances[out]
                if classes == 2:
                    second = means[out, 1]
                    for tree in range(group):
                        value = leaf_values[leaves[np.uint64(row * group + tree)], 1]
                        second += value
                        squares += value * value
                    means[out, 1] = second
                else:
                    for tree in range(group):
                        leaf = leaves[np.uint64(row * group + tree)]
                        for label in range(classes):
                            value = leaf_values[leaf, label]
                            means[out, label] += value
                            squares += value * value
                variances[out] = squares
    for row in range(total):
        variance = variances[row] / trees
        for label in range(classes):
            means[row, label] /= trees
            variance -= means[row, label] ** 2
        if classes == 2:
            means[row, 0] = 1.0 - means[row, 1]
        variances[row] = max(variance if classes == 2 else variance / 2, 0.0)
    return means, variances


@long_kernel
def nodes_are_sound(nodes: Words, roots: Ints, columns: int, bits: int, leaves: int) -> bool:
    """Whether every tree is a proper depth-first tree, so that any walk stays inside and ends."""
    if len(roots) == 0 or roots[0] != 0:
        return False
    waiting = [0]  # right children that have yet to come
    for tree in range(len(roots)):
        end = roots[tree + 1] if tree + 1 < len(roots) else len(nodes)
        if not roots[tree] < end <= len(nodes):
            return False
        waiting.clear()
        waiting.append(end)
        for node in range(roots[tree], end):
            word = np.int64(nodes[node, 1])
            column, distance = word & ((1 << bits) - 1), word >> bits
            if column < columns and distance >= 2 and node + distance < waiting[-1]:
                waiting.append(int(node + distance))
            elif word != columns or nodes[node, 0] >= leaves or waiting.pop() != node + 1:
                return False
    return True
