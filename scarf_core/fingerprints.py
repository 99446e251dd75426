"""Hashes of rows, by which a later certificate avoids or counts rows that were used before."""

import numpy as np

from scarf_core.arrays import Floats, Hashes


def row_hashes(rows: Floats) -> Hashes:
    """A 64-bit hash of each coded row. Versions store these, so the recipe must never change."""
    # Adding zero folds -0.0 into 0.0, and every NaN is given the same bits.
    cells = np.where(np.isnan(rows), np.inf, rows + 0.0).view(np.uint64)
    hashes = np.zeros(len(rows), np.uint64)
    for column in cells.T:
        hashes = (hashes ^ column) + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            hashes = (hashes ^ (hashes >> np.uint64(shift))) * np.uint64(factor)
        hashes ^= hashes >> np.uint64(31)
    return hashes
