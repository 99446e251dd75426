"""Sound bounds on a packed forest's mean over every input near a given one."""

import numpy as np

from scarf_core.arrays import Floats, Floats32, Ints, kernel
from scarf_core.families.forest_kernels import Words

STEPS = 10
TREES_TOGETHER = 64
ROUNDING = 1e-6  # covers the cast of a moved input to float32
SUMMING = 1e-12  # covers the order of the sum over trees


@kernel
def bounds(
    inputs: Floats32,
    reaches: Floats,
    words: Words,
    bits: int,
    roots: Ints,
    risks: Floats,
) -> tuple[Floats, Floats]:
    """Lowest and highest mean risk, (n, STEPS), at each tenth of the budget.

    `reaches` says how far the whole budget can move each column. A leaf needs at least the
    share of the budget that its farthest split does, and each tree takes its own worst leaf.
    """
    thresholds = words.view(np.float32)
    one, shift, mask = np.uint64(1), np.uint64(bits), np.uint64((1 << bits) - 1)
    steps_per_unit = STEPS / np.maximum(reaches, 1e-30)
    ends = np.append(roots[1:], len(words) // 2)
    # A pass holds at most the leaves of its trees, which are half their nodes, and one spare.
    capacity = (TREES_TOGETHER * (ends - roots).max()) // 2 + TREES_TOGETHER + 2
    queues, found = np.empty((2, capacity), np.uint64), np.empty(capacity, np.uint64)
    low, high = np.empty((STEPS, TREES_TOGETHER)), np.empty((STEPS, TREES_TOGETHER))
    lowest, highest = np.zeros((len(inputs), STEPS)), np.zeros((len(inputs), STEPS))
    for first in range(0, len(roots), TREES_TOGETHER):
        trees = min(TREES_TOGETHER, len(roots) - first)
        for row in range(len(inputs)):
            cells = inputs[row]
            # An entry is a node, its tree above bit 32, and the steps it needs above bit 48.
            for tree in range(trees):
                queues[0, tree] = roots[first + tree] | (tree << 32)
            count, leaves, side = np.uint64(trees), np.uint64(0), 0
            while count:
                now, then, kept = queues[side], queues[1 - side], np.uint64(0)
                for position in range(count):
                    entry = now[position]
                    node = entry & np.uint64(0xFFFFFFFF)
                    word = np.uint64(words[node + node + one])
                    distance, column = word >> shift, word & mask
                    is_split = np.uint64(distance != 0)
                    found[leaves] = entry
                    leaves += one - is_split
                    # A leaf's first word is no threshold, and as a subnormal it would be slow.
                    cut = thresholds[(node + node) * is_split]
                    goes_left = np.uint64(cells[column] <= cut)
                    near = (distance & (goes_left - one)) + goes_left
                    then[kept] = entry + near
                    kept += is_split
                    gap = abs(np.float64(cells[column]) - cut) - ROUNDING * (1 + abs(cut))
                    needed = max(gap * steps_per_unit[column], 0.0)
                    within = needed < STEPS
                    step = np.uint64(needed if within else 0.0) << np.uint64(48)
                    far = (entry & np.uint64(0xFFFFFFFFFFFF)) + distance + one - near
                    then[kept] = far | max(step, entry & np.uint64(0xFF << 48))
                    kept += is_split & np.uint64(within)
                count, side = kept, 1 - side
            low[:], high[:] = 1.0, 0.0
            for position in range(leaves):
                entry = found[position]
                node = entry & np.uint64(0xFFFFFFFF)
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
