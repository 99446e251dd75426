"""Numbers that are in another currency, or on another scale, than the rest of their column."""

import numpy as np

from scarf_core.arrays import Bools
from training.data.cells.column import Column
from training.data.cells.numbers import NumberCells

FEW_CELLS = 0.05  # of a column's numbers; more than that cannot be typing mistakes
MIXED_UNITS = (
    "a number in another currency, or on another scale, than others in the column. "
    "Write them all in one currency, or all as percentages."
)
# What each sign may stand for. Any other stands for itself.
_CURRENCIES = {
    "$": {"USD", "AUD", "CAD", "MXN", "NZD", "TWD", "HK$", "S$"},
    "¥": {"JPY", "CNY"},
    "kr": {"SEK", "NOK", "DKK"},
    "US$": {"USD"},
    "A$": {"AUD"},
    "C$": {"CAD"},
    "NZ$": {"NZD"},
    "NT$": {"TWD"},
    "R$": {"BRL"},
    "€": {"EUR"},
    "£": {"GBP"},
    "₹": {"INR"},
    "Rs": {"INR"},
    "zł": {"PLN"},
    "Kč": {"CZK"},
}


def in_other_units(column: Column, cells: NumberCells) -> Bools:
    """Of each distinct cell, whether its unit is not the column's commonest."""

    def rows(places: list[int] | Bools) -> int:
        return int(column.counts[places].sum())

    odd = np.zeros(len(cells.by_point), bool)
    usual = max(cells.symbols, key=lambda symbol: rows(cells.symbols[symbol]), default="")
    for symbol, places in cells.symbols.items():
        odd[places] = _currencies(symbol).isdisjoint(_currencies(usual))
    sizes = np.where(cells.readable, abs(cells.by_point), 0)
    percents, bare = (sizes > 0) & cells.with_percent, (sizes > 0) & ~cells.with_percent
    if percents.any() and bare.any():
        # 0.135 beside 12.5% is a fraction, and 13.5 beside it has only lost its sign.
        typical = np.median(sizes[bare])
        if typical <= 1 and 10 * typical < np.median(sizes[percents]):
            odd |= min(bare, percents, key=rows)
    return odd


def are_few(column: Column, cells: NumberCells, odd: Bools) -> bool:
    return bool(column.counts[odd].sum() <= FEW_CELLS * column.counts[cells.readable].sum())


def _currencies(symbol: str) -> set[str]:
    return _CURRENCIES.get(symbol.removesuffix("."), {symbol})
