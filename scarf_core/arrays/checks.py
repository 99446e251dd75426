"""Checks that a model's parts make on themselves as they are built."""

import numpy as np
from numpy.typing import ArrayLike

from scarf_core.arrays import AnyArray

LARGEST_SCALED = 1e9  # far past any standardised figure, and far short of an overflow


def require(condition: object, message: str) -> None:
    """Refuse parts that do not fit together. Kernels check no bounds, so this must come first."""
    if not condition:
        raise ValueError(message)


def require_array(name: str, array: AnyArray, dtype: type, *shape: int | None) -> None:
    """Refuse an array of another type or shape (None is any length), or one that is not finite."""
    fits = array.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    require(fits and array.dtype == dtype, f"{name} has the wrong shape or type")
    require(array.flags.c_contiguous, f"{name} is not contiguous")
    require(array.dtype.kind != "f" or np.isfinite(array).all(), f"{name} is not finite")


def require_within(
    name: str, *values: ArrayLike, low: float = -LARGEST_SCALED, high: float = LARGEST_SCALED
) -> None:
    """Refuse figures that no fit could give, on which sums would overflow or turn to NaN."""
    for array in map(np.asarray, values):
        require(((array >= low) & (array <= high)).all(), f"{name} is out of range")
