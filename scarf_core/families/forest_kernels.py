"""The compiled walk through a packed forest. `Forest` describes the layout."""

import numpy as np
from numpy.typing import NDArray

from scarf_core.arrays import Floats, Floats32, Ints, kernel

Words = NDArray[np.uint32]

# A lane is one row in one tree. Advancing many lanes together lets their cache misses overlap.
LANES = 512
BLOCK_ROWS = 2048
LEVELS_PER_PASS = 3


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
def _walk(
    cells: Floats32, words: Words, bits: int, at: Words, row_starts: Words, live: Words, count: int
) -> None:
    """Move the first `count` lanes from their nodes in `at` down to their leaves."""
    # Unsigned indices spare Numba's test for negative ones.
    thresholds = words.view(np.float32)
    one, shift, mask = np.uint64(1), np.uint64(bits), np.uint64((1 << bits) - 1)
    for lane in range(count):
        live[lane] = lane
    while count:
        kept = np.uint64(0)
        for position in range(count):
            current = live[position]
            node, start = np.uint64(at[current]), np.uint64(row_starts[current])
            step = one
            for _ in range(LEVELS_PER_PASS):
                word = np.uint64(words[node + node + one])
                goes_left = np.uint64(cells[start + (word & mask)] <= thresholds[node + node])
                # Arithmetic, because the compiler turns a conditional into a mispredicted jump.
                step = ((word >> shift) & (goes_left - one)) + goes_left
                node += step
            at[current] = node
            live[kept] = current
            kept += np.uint64(step != 0)
        count = int(np.int64(kept))


@kernel
def leaves_of_tree(inputs: Floats32, rows: Ints, words: Words, bits: int) -> Words:
    """The leaf of a lone tree that each of `rows` reaches, for out-of-bag predictions."""
    leaves = np.empty(len(rows), np.uint32)
    at, row_starts = np.empty(LANES, np.uint32), np.empty(LANES, np.uint32)
    live = np.empty(LANES, np.uint32)
    for first in range(0, len(rows), LANES):
        block = rows[first : first + LANES]
        lowest = block.min()
        for lane in range(len(block)):
            at[lane], row_starts[lane] = 0, (block[lane] - lowest) * inputs.shape[1]
        _walk(inputs[lowest:].reshape(-1), words, bits, at, row_starts, live, len(block))
        for lane in range(len(block)):
            leaves[first + lane] = words[2 * np.int64(at[lane])]
    return leaves


@kernel
def mean_and_variance(
    encoded: Floats, transform: Floats, words: Words, bits: int, roots: Ints, leaf_values: Floats
) -> tuple[Floats, Floats]:
    """Mean leaf values (n, classes), and half their variance summed over the classes (n,).

    With two classes that is the variance of either probability.
    """
    total, classes, trees = len(encoded), leaf_values.shape[1], len(roots)
    means, variances = np.zeros((total, classes)), np.zeros(total)
    capacity = max(LANES, min(total, BLOCK_ROWS))
    at, row_starts = np.empty(capacity, np.uint32), np.empty(capacity, np.uint32)
    live = np.empty(capacity, np.uint32)
    for first_row in range(0, total, BLOCK_ROWS):
        inputs = tree_inputs(encoded[first_row : first_row + BLOCK_ROWS], transform)
        rows, stride = inputs.shape
        cells = inputs.reshape(-1)
        together = max(1, LANES // rows)
        for first_tree in range(0, trees, together):
            group = min(together, trees - first_tree)
            for row in range(rows):
                for tree in range(group):
                    lane = np.uint64(row * group + tree)
                    at[lane] = roots[np.uint64(first_tree + tree)]
                    row_starts[lane] = row * stride
            _walk(cells, words, bits, at, row_starts, live, rows * group)
            for row in range(rows):
                out = np.uint64(first_row + row)
                squares = variances[out]
                if classes == 2:
                    second = means[out, 1]
                    for tree in range(group):
                        node = np.uint64(at[np.uint64(row * group + tree)])
                        value = leaf_values[words[node + node], 1]
                        second += value
                        squares += value * value
                    means[out, 1] = second
                else:
                    for tree in range(group):
                        node = np.uint64(at[np.uint64(row * group + tree)])
                        for label in range(classes):
                            value = leaf_values[words[node + node], label]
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


@kernel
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
