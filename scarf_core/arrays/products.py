"""A product that gives a row the same bits alone as in a batch, which BLAS does not."""

from scarf_core.arrays import Floats
from scarf_core.arrays.compiler import kernel


@kernel
def row_times(row: Floats, matrix: Floats, out: Floats) -> None:
    """Sets `out` to the first cells of `row` times `matrix`, summed in order.

    Kernels of other modules call this one, so delete their cache after changing it.
    """
    out[:] = 0.0
    whole = len(matrix) - len(matrix) % 4
    # A wide matrix comes from memory faster in four streams than in one. The sums still run from
    # left to right, and regrouping them would change stored versions' bits.
    for i in range(0, whole, 4):
        a, b, c, d = row[i], row[i + 1], row[i + 2], row[i + 3]
        for j in range(len(out)):
            partial = out[j] + a * matrix[i, j] + b * matrix[i + 1, j]
            out[j] = partial + c * matrix[i + 2, j] + d * matrix[i + 3, j]
    for i in range(whole, len(matrix)):
        a = row[i]
        for j in range(len(out)):
            out[j] += a * matrix[i, j]
