"""The random linear maps that tell the baseline forests apart.

Each takes one tree's rows (n, columns) and gives a matrix (projected columns, columns).
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from scarf_core.arrays import Floats32, Ints

Projection = Callable[[Floats32, Ints, np.random.Generator], Any]

GROUP_SIZE = 3
PCA_SHARE = 0.75
COMBINATIONS_PER_COLUMN = 2
MOST_TERMS = 3


def identity(inputs: Floats32, labels: Ints, rng: np.random.Generator) -> Any:
    """Breiman's random forest."""
    return sparse.eye_array(inputs.shape[1], dtype=np.float32, format="csr")


def rotation(inputs: Floats32, labels: Ints, rng: np.random.Generator) -> Any:
    """Rotation Forest: principal axes of random groups of columns, on a random set of classes.

    The original grows C4.5 trees on every row. These are bagged CART trees, so that the rows left
    out can calibrate them.
    """
    width, classes = inputs.shape[1], np.unique(labels)
    matrix = np.zeros((width, width), np.float32)
    for group in np.array_split(rng.permutation(width), -(-width // GROUP_SIZE)):
        kept = rng.choice(classes, rng.integers(1, len(classes) + 1), replace=False)
        members = np.flatnonzero(np.isin(labels, kept))
        sample = inputs[:, group][rng.choice(members, round(PCA_SHARE * len(members)))]
        centred = (sample - sample.mean(axis=0)).astype(float)
        matrix[np.ix_(group, group)] = np.linalg.eigh(centred.T @ centred)[1].T
    return sparse.csr_array(matrix)


def sparse_sums(inputs: Floats32, labels: Ints, rng: np.random.Generator) -> Any:
    """RerF: signed sums of a few columns.

    The original draws new sums at every node. Here each tree draws a stock of them, and each node
    samples from that stock.
    """
    width = inputs.shape[1]
    matrix = np.zeros((COMBINATIONS_PER_COLUMN * width, width), np.float32)
    for weights in matrix:
        terms = rng.permutation(width)[: rng.integers(1, MOST_TERMS + 1)]
        weights[terms] = 2 * rng.integers(0, 2, len(terms)) - 1
    return sparse.csr_array(matrix)
