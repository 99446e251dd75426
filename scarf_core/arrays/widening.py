"""Numbers that were stored with few bits, as the decimals that they stood for."""

import numpy as np

from scarf_core.arrays import AnyArray, Floats


def widen(numbers: AnyArray) -> Floats:
    """Each float32 or float16 as its shortest decimal. A cast would put 0.4 above 0.4."""
    if not is_narrow(numbers.dtype):
        return numbers.astype(np.float64, copy=False)
    distinct, places = np.unique(numbers, return_inverse=True)  # printing is the slow part
    return distinct.astype("S").astype(np.float64)[places].reshape(numbers.shape)


def is_narrow(dtype: np.dtype[np.generic]) -> bool:
    return dtype.kind == "f" and dtype.itemsize < 8


def as_meant(numbers: Floats, narrow: np.dtype[np.generic]) -> Floats:
    """Undoes a cast from `narrow`, even after printing to nine digits. Other numbers are kept."""
    with np.errstate(over="ignore"):
        stored = numbers.astype(narrow)
    return np.where(np.isclose(stored, numbers, rtol=5e-9, atol=0), widen(stored), numbers)
