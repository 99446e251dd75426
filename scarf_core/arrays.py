"""Array types, their checks, and the decorator that compiles a kernel."""

import mmap
from collections.abc import Callable
from contextlib import suppress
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

HUGE_PAGE = 2**21

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile with Numba.

    Kernels sum in a fixed order and use neither fast-math nor BLAS, so a row gets the same bits
    alone as in a batch. Numba's cache misses edits to other files, so a kernel calls only
    kernels of its own module.
    """
    return _compiled(function, nogil=False)


def long_kernel(function: Function) -> Function:
    """A `kernel` that lets other threads run. A short one would wait longer to get the GIL back."""
    return _compiled(function, nogil=True)


def _compiled(function: Function, nogil: bool) -> Function:
    try:
        compiled = numba.njit(nogil=nogil, cache=True, error_model="numpy")(function)
    except RuntimeError:  # no writable cache folder, as in a read-only container
        compiled = numba.njit(nogil=nogil, error_model="numpy")(function)
    return cast(Function, compiled)


def on_huge_pages(array: AnyArray) -> AnyArray:
    """A copy that Linux may keep on 2 MiB pages, which makes reading it at random cheaper."""
    if array.nbytes < HUGE_PAGE // 2 or not hasattr(mmap, "MADV_HUGEPAGE"):
        return array
    region = mmap.mmap(-1, array.nbytes + 2 * HUGE_PAGE, flags=mmap.MAP_PRIVATE)
    with suppress(OSError):
        region.madvise(mmap.MADV_HUGEPAGE)
    start = -np.frombuffer(region, np.uint8).ctypes.data % HUGE_PAGE
    copy = np.frombuffer(region, array.dtype, array.size, start).reshape(array.shape)
    copy[...] = array
    return copy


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
