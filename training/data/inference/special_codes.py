"""Numbers that stand for a state, such as a bureau's -9 for "no record" or 99 for "refused"."""

import math
import re
from itertools import product

import numpy as np

from scarf_core.arrays import Floats, Ints

_NINES = re.compile(r"9+[6-9]")
_MOST_CODES = 5
_FEWEST_ROWS = 3
_FREQUENT, _FEWEST_OTHERS, _RANGES_AWAY = 5, 5, 3


def find_special_codes(numbers: Floats) -> tuple[float, ...]:
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    remote = _remote_codes(values, counts)
    is_near = ~np.isin(values, remote)
    found = {*remote, *_usual_codes(values, counts)}
    return tuple(sorted(found.union(_usual_codes(values[is_near], counts[is_near]))))


def may_be_an_amount(code: float) -> bool:
    """Of a code that was guessed. Small negatives and negative nines are the bureaus' own."""
    return not (-10 < code < 0 or re.fullmatch(r"-9+(\.9*)?[0-9]?", f"{code:.15g}"))


def _remote_codes(values: Floats, counts: Ints) -> list[float]:
    """Frequent numbers at either end, several times the range of the rest away from it."""
    if len(values) <= _FEWEST_OTHERS:
        return []
    could_be = counts >= _FREQUENT
    frequent = set(values[could_be].tolist())
    could_be[[0, -1]] = True  # a typing mistake that lies further out does not hide a code
    lows, highs = (int(np.cumprod(end[:_MOST_CODES]).sum()) for end in (could_be, could_be[::-1]))
    for low, high in sorted(product(range(lows + 1), range(highs + 1)), key=sum, reverse=True):
        end = len(values) - high
        if end - low >= _FEWEST_OTHERS:
            first, last = float(values[low]), float(values[end - 1])
            gaps = [first - float(values[low - 1])] if low else []
            gaps += [float(values[end]) - last] if high else []
            if all(gap > _RANGES_AWAY * (last - first) for gap in gaps):
                highest = [
                    value for value in values[end:].tolist() if not _is_on(values[low:end], value)
                ]
                return [value for value in (*values[:low].tolist(), *highest) if value in frequent]
    return []


def _is_on(scale: Floats, value: float) -> bool:
    """Whether a value keeps to the others' step, as a term of 360 does beside 12, 24 and 36."""
    step = math.gcd(*map(int, scale)) if not (scale % 1).any() else 1
    return step > 1 and value > 0 and value % step == 0


def _usual_codes(values: Floats, counts: Ints) -> list[float]:
    """Nines and small negatives, which need be neither as far out nor as frequent."""
    low = _negative_codes(values) or [-code for code in _sentinels(-values[::-1])]
    high = _sentinels(values[~np.isin(values, low)])
    # Codes recur. One or two odd values are more likely slips or real extremes.
    groups = [
        codes
        for codes in (low, high)
        if counts[np.isin(values, codes)].sum() >= max(_FEWEST_ROWS, 2 * len(codes))
    ]
    return [code for codes in groups for code in codes]


def _negative_codes(values: Floats) -> list[float]:
    """A few negative whole numbers that lie apart from a column with no other negatives."""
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
