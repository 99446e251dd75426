"""Array types, their checks, and the decorator that compiles a kernel."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Floats32 = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Hashes = NDArray[np.uint64]
AnyArray = NDArray[Any]

LARGEST_SCALED = 1e9  # far past any standardised figure, and far short of an overflow

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile with Numba.

    Kernels sum in a fixed order and use neither fast-math nor BLAS, so a row gets the same bits
    alone as in a batch. Numba's cache misses edits to other files, so a kernel calls only
    kernels of its own module.
    """
    try:
        compiled = numba.njit(nogil=True, cache=True, error_model="numpy")(function)
    except RuntimeError:  # no writable cache folder, as in a read-only container
        compiled = numba.njit(nogil=True, error_model="numpy")(function)
    return cast(Function, compiled)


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
