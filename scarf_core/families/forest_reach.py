"""Sound bounds on a packed forest's mean over every input near a given one."""

import numpy as np
from numpy.typing import NDArray

from scarf_core.arrays import Floats, Floats32, Ints
from scarf_core.arrays.compiler import kernel, long_kernel
from scarf_core.families.forest_kernels import Words

STEPS = 10
TREES_TOGETHER = 64
ROUNDING = 1e-6  # covers the cast of a moved input to float32
SUMMING = 1e-12  # covers the order of the sum over trees

# An entry is a node, with its tree from bit 32 and the steps that it needs from bit 48.
_NODE, _NODE_AND_TREE, _STEP = 0xFFFFFFFF, 0xFFFFFFFFFFFF, 0xFF << 48
_NOW, _NEAR, _FAR, _FOUND = range(4)

Entries = NDArray[np.uint64]


@long_kernel
def bounds(
    inputs: Floats32, reaches: Floats, words: Words, bits: int, roots: Ints, risks: Floats
) -> tuple[Floats, Floats]:
    """Lowest and highest mean risk, (n, STEPS), at each tenth of the budget.

    `reaches` says how far the whole budget can move each column. A leaf needs at least the
    share of the budget that its farthest split does, and each tree takes its own worst leaf.
    """
    steps_per_unit = STEPS / np.maximum(reaches, 1e-30)
    largest = (np.append(roots[1:], len(words) // 2) - roots).max()
    # At most every leaf is reached, and a tree's leaves are half of its nodes, rounded up.
    work = np.empty((_FOUND + 1, TREES_TOGETHER * (largest + 1) // 2 + 8), np.uint64)
    low, high = np.empty((STEPS, TREES_TOGETHER)), np.empty((STEPS, TREES_TOGETHER))
    lowest, highest = np.zeros((len(inputs), STEPS)), np.zeros((len(inputs), STEPS))
    for first in range(0, len(roots), TREES_TOGETHER):
        trees = min(TREES_TOGETHER, len(roots) - first)
        for row in range(len(inputs)):
            for tree in range(trees):
                work[_NOW, tree] = roots[first + tree] | (tree << 32)
            low[:], high[:] = 1.0, 0.0
            for position in range(_spread(inputs[row], steps_per_unit, words, bits, work, trees)):
                entry = work[_FOUND, position]
                node = entry & np.uint64(_NODE)
                owner, step = (entry >> np.uint64(32)) & np.uint64(0xFFFF), entry >> np.uint64(48)
                risk = risks[words[node + node]]
                low[step, owner] = min(low[step, owner], risk)
                high[step, owner] = max(high[step, owner], risk)
            for level in range(STEPS):
                before, below, above = max(level - 1, 0), 0.0, 0.0
                for tree in range(trees):
                    low[level, tree] = min(low[level, tree], low[before, tree])
                    high[level, tree] = max(high[level, tree], high[before, tree])
                    below += low[level, tree]
                    above += high[level, tree]
                lowest[row, level] += below
                highest[row, level] += above
    return lowest / len(roots) - SUMMING, highest / len(roots) + SUMMING


@kernel
def _spread(
    cells: Floats32, steps_per_unit: Floats, words: Words, bits: int, work: Entries, count: int
) -> int:
    """Follow `count` entries down every branch within the budget, and count the leaves found."""
    thresholds = words.view(np.float32)
    now, near, far, found = work[_NOW], work[_NEAR], work[_FAR], work[_FOUND]
    zero, one = np.uint64(0), np.uint64(1)
    shift, mask = np.uint64(bits), np.uint64((1 << bits) - 1)
    leaves = zero
    while count:
        for position in range(count):
            entry = now[position]
            node = entry & np.uint64(_NODE)
            word, cut = np.uint64(words[node + node + one]), np.float64(thresholds[node + node])
            distance, column = word >> shift, word & mask
            offset = cells[column] - cut  # NaN at a leaf, which so stays put and has no far side
            stride = one if offset <= 0 else distance
            needed = (abs(offset) - ROUNDING * (1 + abs(cut))) * steps_per_unit[column]
            step = np.uint64(np.int64(min(needed, STEPS) if needed > 0 else 0.0)) << np.uint64(48)
            other = (entry & np.uint64(_NODE_AND_TREE)) + distance + one - stride
            other |= max(step, entry & np.uint64(_STEP))
            near[position] = entry + stride
            far[position] = other & (zero - np.uint64(needed < STEPS))
        kept = zero
        for position in range(count):
            entry = near[position]
            is_leaf = np.uint64(entry == now[position])
            found[leaves], now[kept] = entry, entry
            leaves += is_leaf
            kept += one - is_leaf
        for position in range(count):
            now[kept] = far[position]
            kept += np.uint64(far[position] != 0)
        count = int(np.int64(kept))
    return int(np.int64(leaves))
