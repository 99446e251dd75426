"""Numbers that stand for a state, such as a bureau's -9 for "no record" or 99 for "refused"."""

import re

import numpy as np

from training.data.loan_table import Floats

_NINES = re.compile(r"9+[6-9]")
_MOST_CODES = 5
_FEWEST_ROWS = 3


def find_special_codes(numbers: Floats) -> tuple[float, ...]:
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    low = _negative_codes(values) or [-code for code in _sentinels(-values[::-1])]
    high = _sentinels(values[~np.isin(values, low)])
    # Codes recur. One or two odd values are more likely slips or real extremes.
    groups = [
        codes
        for codes in (low, high)
        if counts[np.isin(values, codes)].sum() >= max(_FEWEST_ROWS, 2 * len(codes))
    ]
    return tuple(sorted(code for codes in groups for code in codes))


def _negative_codes(values: Floats) -> list[float]:
    """A few negative whole numbers that a gap parts from a column with no other negatives."""
    negative, rest = values[values < 0], values[values >= 0]
    if not 0 < len(negative) <= _MOST_CODES or len(rest) < 2:
        return []
    if not all(code.is_integer() and (code > -10 or _is_nines(-code)) for code in negative):
        return []
    step = np.median(np.diff(rest)) if len(rest) <= 20 else 1.0
    return [float(code) for code in negative] if rest[0] - negative[-1] > 1.5 * step else []


def _sentinels(values: Floats) -> list[float]:
    """The largest values, if they are nines and at least twice the largest of the rest."""
    codes: list[float] = []
    for place in range(len(values) - 1, max(len(values) - 1 - _MOST_CODES, 1), -1):
        if not _is_nines(values[place]):
            break
        if values[place] >= 2 * abs(values[place - 1]) and _stands_out(values[: place + 1]):
            codes = values[place:].tolist()
    return codes


def _is_nines(value: float) -> bool:
    return value.is_integer() and _NINES.fullmatch(str(int(value))) is not None


def _stands_out(values: Floats) -> bool:
    """Whether the last step is far longer than the usual one, unlike that of 19, 49, 99."""
    steps = np.diff(values)
    return bool(steps[-1] > 5 * np.median(steps[:-1]))
