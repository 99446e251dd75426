"""The compiled walk through a packed forest. `Forest` describes the layout."""

import numpy as np
from numpy.typing import NDArray

from scarf_core.arrays import Floats, Floats32, Ints
from scarf_core.arrays.compiler import kernel, long_kernel
from scarf_core.arrays.products import row_times

Words = NDArray[np.uint32]

# A lane is one row in one tree. Advancing many lanes together lets their cache misses overlap.
LANES = 512
LEVELS_PER_PASS = 4
READ_AHEAD_ROWS = 5  # so many rows visit much of each tree
SWEEP_ROWS, SWEPT_SPLITS = 20, 64
# Each lane's tree, row and node, and then the walk's own notes on the lanes that still move.
TREE, ROW, AT, NODE, NODE_ROW, ORIGIN, MOVING, LANE_ARRAYS = range(8)


@kernel
def tree_inputs(encoded: Floats, transform: Floats) -> Floats32:
    width, extra = encoded.shape[1], transform.shape[1]
    inputs = np.empty((len(encoded), width + extra + 1), np.float32)
    mixed = np.empty(extra)
    for row in range(len(encoded)):
        row_times(encoded[row], transform, mixed)
        for column in range(width):
            inputs[row, column] = encoded[row, column]
        for column in range(extra):
            inputs[row, width + column] = mixed[column]
        inputs[row, width + extra] = np.nan
    return inputs


@long_kernel
def leaves_of_tree(inputs: Floats32, rows: Ints, words: Words, bits: int) -> Words:
    """The leaf of a lone tree that each of `rows` reaches, for out-of-bag predictions."""
    leaves, lanes = np.empty(len(rows), np.uint32), np.empty((LANE_ARRAYS, LANES), np.uint32)
    for first in range(0, len(rows), LANES):
        block = rows[first : first + LANES]
        lowest = block.min()
        for lane in range(len(block)):
            lanes[AT, lane], lanes[ROW, lane] = 0, (block[lane] - lowest) * inputs.shape[1]
        _walk(inputs[lowest:].reshape(-1), 1, words, bits, lanes, len(block))
        for lane in range(len(block)):
            leaves[first + lane] = words[2 * lanes[AT, lane]]
    return leaves


@kernel
def leaves_reached(inputs: Floats32, words: Words, bits: int, roots: Ints) -> Words:
    """The node at which each row ends in each tree, (trees, rows).

    `tree_attribution` compiles this in, so delete that module's cache after changing the walk.
    """
    found = np.empty((len(roots), len(inputs)), np.uint32)
    for first_row in range(0, len(inputs), LANES):
        block = inputs[first_row : first_row + LANES]
        rows, (cells, lanes) = len(block), _lay_out(block)
        for first in range(0, len(roots), LANES // rows):
            for lane in range(_descend(cells, rows, words, bits, roots, first, lanes)):
                found[first + lanes[TREE, lane], first_row + lanes[ROW, lane]] = lanes[AT, lane]
    return found


@long_kernel
def mean_and_variance(
    encoded: Floats, transform: Floats, words: Words, bits: int, roots: Ints, leaf_values: Floats
) -> tuple[Floats, Floats]:
    """Mean leaf values (n, classes), and half their variance summed over the classes (n,).

    With two classes that is the variance of either probability.
    """
    total, classes, trees = len(encoded), leaf_values.shape[1], len(roots)
    means, variances = np.zeros((total, classes)), np.zeros(total)
    for first_row in range(0, total, LANES):
        block = tree_inputs(encoded[first_row : first_row + LANES], transform)
        rows, (cells, lanes) = len(block), _lay_out(block)
        sums, squares, at, row_of = means[first_row:], variances[first_row:], lanes[AT], lanes[ROW]
        for first in range(0, trees, LANES // rows):
            count = _descend(cells, rows, words, bits, roots, first, lanes)
            if classes == 2:
                for lane in range(count):
                    value = leaf_values[words[np.uint64(at[lane]) * np.uint64(2)], 1]
                    sums[row_of[lane], 1] += value
                    squares[row_of[lane]] += value * value
            else:
                for lane in range(count):
                    for label in range(classes):
                        value = leaf_values[words[2 * at[lane]], label]
                        sums[row_of[lane], label] += value
                        squares[row_of[lane]] += value * value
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
def _lay_out(block: Floats32) -> tuple[Floats32, Words]:
    """The block's cells by column, and lanes for its rows in as many trees as fit."""
    rows, columns = block.shape
    # Odd lengths keep the columns, and the lanes' arrays, from sharing cache sets.
    cells = np.empty((columns, rows + (16 if rows > 64 else 0)), np.float32)
    lanes = np.empty((LANE_ARRAYS, LANES + 48), np.uint32)
    for row in range(rows):
        for column in range(columns):
            cells[column, row] = block[row, column]
        for tree in range(LANES // rows):
            lanes[TREE, tree * rows + row], lanes[ROW, tree * rows + row] = tree, row
    return cells, lanes


@kernel
def _descend(
    cells: Floats32, rows: int, words: Words, bits: int, roots: Ints, first: int, lanes: Words
) -> int:
    """Put each lane `AT` its leaf, for the trees from `first` on. Gives the number of lanes."""
    trees = min(LANES // rows, len(roots) - first)
    if rows >= READ_AHEAD_ROWS:
        # Reads the trees into the cache in order, which is quicker than missing it at random.
        # Storing the result keeps the compiler from removing the loop.
        end, seen = 2 * roots[first + trees] if first + trees < len(roots) else len(words), 0
        for word in range(2 * roots[first], end, 16):
            seen |= words[np.uint64(word)]
        lanes[MOVING, 0] = seen
    at, group = lanes[AT], roots[first:]
    for lane in range(trees * rows):
        at[lane] = group[lanes[TREE, lane]]
    if rows < SWEEP_ROWS or not _sweep(cells, rows, words, bits, group[:trees], lanes):
        _walk(cells.reshape(-1), cells.shape[1], words, bits, lanes, trees * rows)
    return trees * rows


@kernel
def _sweep(cells: Floats32, rows: int, words: Words, bits: int, roots: Ints, lanes: Words) -> bool:
    """Try each node on all the rows at once, in vector code. Says if all have reached a leaf.

    That pays only at nodes that many rows reach, which are taken to be those with a large subtree.
    """
    thresholds, flat, at, ends = words.view(np.float32), cells.reshape(-1), lanes[AT], lanes[NODE]
    mask, most_splits, is_done = (1 << bits) - 1, min(rows // 2, SWEPT_SPLITS), True
    for tree, root in enumerate(roots):
        last, first_lane = root, np.uint64(tree * rows)
        while words[2 * last + 1] > mask:
            last += words[2 * last + 1] >> bits
        least = 0 if last - root <= 2 * most_splits else 3 * (last - root) // most_splits
        node, depth, ends[0] = root, 0, last + 1
        while depth >= 0:
            distance, column = words[2 * node + 1] >> bits, words[2 * node + 1] & mask
            if distance and ends[depth] - node > least and depth < SWEPT_SPLITS:
                start, threshold = np.uint64(column * cells.shape[1]), thresholds[2 * node]
                here, left, right = np.uint32(node), np.uint32(node + 1), np.uint32(node + distance)
                for row in range(np.uint64(rows)):
                    child = left if flat[start + row] <= threshold else right
                    now = at[first_lane + row]
                    # `child if now == here else now` becomes a masked store, which is slow on AMD.
                    # The `max` is the same, since children follow parents and `root` is first.
                    at[first_lane + row] = max(now, child if now == here else np.uint32(root))
                node, depth = node + 1, depth + 1
                ends[depth] = right
            else:
                is_done &= distance == 0
                node, depth = ends[depth], depth - 1
    return is_done


@kernel
def _walk(cells: Floats32, stride: int, words: Words, bits: int, lanes: Words, count: int) -> None:
    """Take the first `count` lanes the rest of their way. Columns are `stride` cells apart.

    All lanes take one step at a time, stored in place, and finished ones are dropped in a loop
    of its own. Several steps for each lane in one loop took three times as long.
    """
    thresholds = words.view(np.float32)
    at, nodes, rows = lanes[AT], lanes[NODE], lanes[NODE_ROW]
    origins, moving = lanes[ORIGIN], lanes[MOVING]
    # Unsigned indices spare Numba's test for negative ones.
    one, shift, mask = np.uint64(1), np.uint32(bits), np.uint32((1 << bits) - 1)
    for lane in range(count):
        nodes[lane], rows[lane], origins[lane] = at[lane], lanes[ROW, lane], lane
    while count:
        for _ in range(LEVELS_PER_PASS):
            for lane in range(count):
                node = np.uint64(nodes[lane])
                word = words[node + node + one]
                value = cells[np.uint64(word & mask) * np.uint64(stride) + np.uint64(rows[lane])]
                goes_left = value <= thresholds[node + node]
                nodes[lane] = node + (one if goes_left else np.uint64(word >> shift))
        for lane in range(count):
            node = np.uint64(nodes[lane])
            moving[lane], at[origins[lane]] = words[node + node + one] > mask, node
        kept = np.uint64(0)
        for lane in range(count):
            nodes[kept], rows[kept], origins[kept] = nodes[lane], rows[lane], origins[lane]
            kept += np.uint64(moving[lane])
        count = int(np.int64(kept))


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
