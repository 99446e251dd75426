"""One number as people write it: $1,200.50, 1.200,5 €, (35), 35-, 13.5%."""

import re
import unicodedata
from typing import NamedTuple

# Leads a number that a workbook stored as one, whose point is therefore a decimal point.
# Python counts it as white space, so it vanishes when the cell is read as a category.
STORED_NUMBER = "\x1f"


_SYMBOL = (
    r"(?:US|[ACRS]|NT|HK|NZ)?\$|[€£¥₹₩₽₺₪₦₱฿]|zł|Kč|kr\.?|Rs\.?"
    r"|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR|TWD|DM"
)
_WRITTEN = re.compile(
    rf"(?P<lead>[-+(]?) ?(?P<before>{_SYMBOL})? ?(?P<sign>[-+(]?) ?"
    r"(?P<digits>[0-9][0-9.,' ]*(?<! )|[.,][0-9]+)(?P<exponent>[eE][-+]?[0-9]+)?"
    rf"(?P<close>[-)]?)(?: ?(?P<after>%|{_SYMBOL})| (?P<unit>[^\W\d_][^\d\s()]{{0,14}}))?"
    r"(?P<end>[-)]?)"
)
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,' ])\d{3}(?:\1\d{3})*|[1-9]\d?(,)(?:\d\d,)+\d{3}")
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}
_LOOK_ALIKES = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'", "\u200b": None})
_MULTIPLIER = r"(?i)k|m|mm|mn|mio|b|bn|cr|dr|(thousand|million|billion|lakh|crore)s?"


class WrittenNumber(NamedTuple):
    """The value if the decimal mark is a point, and if it is a comma. None where it cannot be."""

    by_point: float | None
    by_comma: float | None
    symbol: str = ""
    unit: str = ""


def parse_number(cell: str) -> WrittenNumber | None:
    """Values come from `float` on the bare digits, so they are correctly rounded."""
    if cell.startswith(STORED_NUMBER):
        try:
            return WrittenNumber(float(cell.strip()), float(cell.strip()))
        except ValueError:
            return None
    if len(cell) > 400:
        return None
    if not cell.isascii():
        # NFKC alone would read the 2 of 10² as a digit.
        if any(unicodedata.category(character) == "No" for character in cell):
            return None
        cell = unicodedata.normalize("NFKC", cell).translate(_LOOK_ALIKES).strip()
    written = _WRITTEN.fullmatch(cell.removeprefix("'"))
    if written is None:
        return None
    lead, before, inner, digits, exponent, close, after, unit, end = written.groups("")
    sign = _SIGNS.get(lead + inner + close + end)
    if sign is None or (unit and re.fullmatch(_MULTIPLIER, unit)):
        return None
    by_point, by_comma = (_value(sign, digits, exponent, mark) for mark in ".,")
    if by_point is None and by_comma is None:
        return None
    return WrittenNumber(by_point, by_comma, before or after, unit.casefold())


def _value(sign: str, digits: str, exponent: str, mark: str) -> float | None:
    whole, _, fraction = digits.partition(mark)
    if fraction and not fraction.isdigit():
        return None
    if whole and not whole.isdigit():
        grouped = _GROUPED.fullmatch(whole)
        if grouped is None or exponent:
            return None
        whole = whole.replace(grouped[1] or grouped[2], "")
    return float(f"{sign}{whole}.{fraction}{exponent}")
