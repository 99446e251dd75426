"""Sends many binned rows down packed trees at once, with one bit for each row.

A split divides a set of rows in a few word operations, whatever it asks of them. Each leaf then
writes the bits of its number into planes, from which every row reads the leaf that it reached.
`imported` compiles these kernels in, so delete that module's cache after changing them.
"""

import numpy as np
from numpy.typing import NDArray

from scarf_core.arrays import Floats, Floats32, Ints
from scarf_core.arrays.compiler import kernel, long_kernel
from scarf_core.families.forest_kernels import Words

BLOCK_ROWS = 2048
MOST_LEAVES = 2**16  # of one tree, since a row's leaf is read from 16 bits
Sets = NDArray[np.uint64]


@long_kernel
def cuts_of(
    words: Words, bits: int, firsts: Ints, order_starts: Ints, orders: Floats32
) -> tuple[Ints, Words]:
    """For each node, the ends of each run of bins that goes left, and where its list starts.

    Bins are numbered through all the features, and `firsts` has each column's first.
    """
    thresholds, starts = words.view(np.float32), np.zeros(len(words) // 2 + 1, np.int64)
    cuts = [np.uint32(0) for _ in range(0)]
    for node in range(len(words) // 2):
        if words[2 * node + 1] >> bits:
            column, is_left = words[2 * node + 1] & ((1 << bits) - 1), False
            order = orders[order_starts[column] : order_starts[column + 1]]
            for at in range(len(order) + 1):
                if is_left != (at < len(order) and order[at] <= thresholds[2 * node]):
                    cuts.append(np.uint32(firsts[column] + at))
                    is_left = not is_left
        starts[node + 1] = len(cuts)
    return starts, np.array(cuts)


@kernel
def rows_below(binned: Floats, counts: Ints, size: int) -> Sets:
    """`size` words for each cut. Those of two cuts differ in the rows whose bin lies between."""
    below, first = np.zeros((counts.sum() + 1) * size, np.uint64), 1
    words, masks = np.empty(len(binned), np.uint64), np.empty(len(binned), np.uint64)
    for row in range(len(binned)):  # in the order in which `add_leaves` reads them
        words[row] = (row >> 2) % size
        masks[row] = np.uint64(1) << np.uint64((row >> 2) // size + 16 * (row & 3))
    for feature, count in enumerate(counts):
        column = binned[:, binned.shape[1] - len(counts) + feature]
        for row in range(len(binned)):
            place = np.uint64(first) + min(np.uint64(np.int64(column[row])), np.uint64(count - 1))
            below[place * np.uint64(size) + words[row]] |= masks[row]
        first += count
    for cut in range(1, first):
        _toggle(below, cut * size, below, (cut - 1) * size, size)
    return below


@kernel
def add_leaves(
    below: Sets,
    size: int,
    cuts: tuple[Ints, Words],
    walk: tuple[Words, int, Ints],
    values: Floats,
    sums: Floats | Floats32,
) -> None:
    """Adds to each row's sum the `values` of the nodes at which it ends, tree by tree."""
    (starts, ends), (words, bits, roots) = cuts, walk
    bounds = np.append(roots, len(values))
    most = (np.diff(bounds).max() + 1) // 2
    # The rows at the current node are on top, above those that wait at each right child.
    stack, leaves = np.empty((most + 1) * size, np.uint64), np.empty(most, sums.dtype)
    planes, numbers = np.empty(16 * size, np.uint64), np.empty(16 * size, np.uint64)
    reached, count = numbers.view(np.uint16), np.uint64(size)
    for tree in range(len(roots)):
        top, leaf = np.uint64(0), 0
        stack[:size], planes[:] = ~np.uint64(0), 0
        for node in range(bounds[tree], bounds[tree + 1]):
            if words[2 * node + 1] >> bits:
                stack[top + count : top + count + count] = 0
                for at in range(starts[node], starts[node + 1], 2):
                    low, high = ends[at] * count, ends[at + 1] * count
                    for word in range(count):
                        left = (below[low + word] ^ below[high + word]) & stack[top + word]
                        stack[top + word] ^= left
                        stack[top + count + word] |= left
                top += count
                continue
            leaves[leaf], plane = values[node], 0
            while leaf >> plane:
                if leaf >> plane & 1:
                    _toggle(planes, plane * size, stack, int(top), size)
                plane += 1
            top, leaf = top - count, leaf + 1
        numbers[:], plane = 0, 0
        while (leaf - 1) >> plane:
            for shift in range(np.uint64(16)):
                for word in range(count):
                    spread = planes[np.uint64(plane) * count + word] >> shift
                    numbers[shift * count + word] |= (spread & _EACH) << np.uint64(plane)
            plane += 1
        for row in range(len(sums)):
            sums[row] += leaves[reached[row]]


_EACH = np.uint64(0x0001_0001_0001_0001)


@kernel
def _toggle(target: Sets, at: int, source: Sets, start: int, size: int) -> None:
    for word in range(np.uint64(size)):
        target[np.uint64(at) + word] ^= source[np.uint64(start) + word]
