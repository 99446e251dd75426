"""A range of numbers as a points table writes it, and as the edges of `Bins`."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scarf_core.arrays import Floats, Ints
from scarf_core.schema import DecimalMark
from training.data.cells.number_text import parse_number

LONGEST_TEXT = 120
_SIGNS = str.maketrans(
    {"≤": "<=", "≥": ">=", "∞": "inf"} | dict.fromkeys("\u2212\u2013\u2014", "-")
)
_ENDLESS = {"-inf": -math.inf, "low": -math.inf, "inf": math.inf, "high": math.inf}
_REWRITES = {
    r"^(.+?) ?(?:\+|plus|(?:or|and) (?:more|over|above|higher|older|up))$": r">=\1",
    r"^(.+?) (?:or|and) (?:less|fewer|under|below|lower|younger)$": r"<=\1",
    r"\b(?:under|below|(?:less|fewer) than) ": "<",
    r"\b(?:over|above|(?:more|greater) than) ": ">",
    r"^(?:up to|at most) ": "<=",
    r"^(?:from|at least) ": ">=",
    r"^([^<>]+?) ?<(=?) ?[^\W\d][\w ]*(?=<)": r">\2\1 to ",  # 25 <= age < 40
    r"^[^\W\d]\w* ?(?=[<>])": "",  # age < 25
}
_BRACKETS = re.compile(r"([(\[])(?:(.+);(.+)|(.+), (.+)|([^,]+),([^,]+))([)\]])")
_BETWEEN = re.compile(r" (?:to|and|&) |(?<=[\w%€]) ?- ?(?<!\de-)")
_END = re.compile(r"([<>]?)(=?)(.+)")


class Range(NamedTuple):
    """Whether it holds an end is None where the text does not say, as in "25 to 40"."""

    low: float
    holds_low: bool | None
    high: float
    holds_high: bool | None


def read_number(text: str, mark: DecimalMark) -> float | None:
    """`mark` settles a number such as 1,250, which has two values."""
    written = parse_number(text)
    values = (written.by_point, written.by_comma)[:: 1 if mark == "." else -1] if written else ()
    return next((value for value in values if value is not None and math.isfinite(value)), None)


def read_range(text: str, mark: DecimalMark) -> Range | None:
    """A single number is a range that holds only itself."""
    if len(text) > LONGEST_TEXT:
        return None
    if (only := read_number(text, mark)) is not None and not text.endswith(("-", "plus")):
        return Range(only, True, only, True)
    text = " ".join(text.translate(_SIGNS).casefold().split())
    if interval := _BRACKETS.fullmatch(text):
        opening, low, high, closing = filter(None, interval.groups())
        mark = mark if ";" in text else "."
        return _range(low, opening == "[", high, closing == "]", mark)
    for pattern, plain in _REWRITES.items():
        text = re.sub(pattern, plain, text)
    ends = [end.groups() for part in _BETWEEN.split(text) if (end := _END.fullmatch(part.strip()))]
    match [(sign, bool(equal) if sign else None, number) for sign, equal, number in ends]:
        case [("<", holds, high)]:
            return _range("-inf", False, high, holds, mark)
        case [(">", holds, low)]:
            return _range(low, holds, "inf", False, mark)
        case [("" | ">", holds_low, low), ("" | "<", holds_high, high)]:
            return _range(low, holds_low, high, holds_high, mark)
    return None


def _range(
    low: str, holds_low: bool | None, high: str, holds_high: bool | None, mark: DecimalMark
) -> Range | None:
    start, end = (_ENDLESS.get(t.strip(" +"), read_number(t.strip(), mark)) for t in (low, high))
    return None if start is None or end is None else Range(start, holds_low, end, holds_high)


def range_text(low: float, high: float) -> str:
    """Of the values above the edge `low`, up to the edge `high`. It reads back exactly."""
    ends = []
    for edge, as_it_is, past_it in ((low, ">", ">="), (high, "<=", "<")):
        if math.isfinite(edge):
            at, after = number_text(edge), number_text(math.nextafter(edge, math.inf))
            ends.append(f"{as_it_is} {at}" if len(at) < len(after) else f"{past_it} {after}")
    return " and ".join(ends) or "(-inf, inf)"


def number_text(value: float) -> str:
    return repr(value + 0.0).removesuffix(".0")  # the sum turns -0 into 0


def below(value: float) -> float:
    """The edge that puts `value` itself in the bin above."""
    return math.nextafter(value, -math.inf)


def with_codes(cuts: Floats, codes: Sequence[float]) -> tuple[Floats, Ints]:
    """Edges that give each code a bin, and each bin's place among the ranges, codes and the gap."""
    edges = np.unique([*cuts, *codes, *map(below, codes)])
    places = np.append(np.searchsorted(cuts, edges), [len(cuts), len(cuts) + len(codes) + 1])
    places[np.searchsorted(edges, codes)] = len(cuts) + 1 + np.arange(len(codes))
    return edges, places
