"""The decorators that compile a kernel."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile with Numba.

    Kernels sum in a fixed order and use neither fast-math nor BLAS, so a row gets the same bits
    alone as in a batch. Numba's cache misses edits to other files, so the only kernels that
    are called from other modules are `row_times`, `leaves_reached` and those of `row_sets`.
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
