"""Columns that a model could only memorise, or that tell it nothing."""

import hashlib
import shlex

import numpy as np

from scarf_core.spelling import name_words
from training.data.inference.features import CodedColumn
from training.data.inference.kinds import FEW_VALUES
from training.data.limits import MAX_LEVELS
from training.data.names import names_a_borrower, names_a_serial, names_an_id, names_money

_FEWEST_BORROWERS = 12  # fewer values under such a name are kinds of customer
_NEARLY_ALL = 0.98
_PERSONS = frozenset({"first", "last", "full", "given", "family", "customer", "applicant"})
_PERSONAL = frozenset({"name", "surname", "firstname", "lastname", "email", "address", "phone"})


class Redundancy:
    """Spots empty and constant columns, and copies of a column that it has already passed."""

    def __init__(self) -> None:
        self._passed: dict[tuple[bytes, tuple[str, ...]], str] = {}

    def reason(self, column: CodedColumn) -> str | None:
        missing = np.isnan(column.values)
        if missing.all():
            return "empty"
        if not missing.any() and (column.values == column.values[0]).all():
            return "the same in every row"
        content = hashlib.sha256(np.where(missing, np.inf, column.values).data).digest()
        first = self._passed.setdefault((content, column.feature.levels), column.feature.name)
        return None if first == column.feature.name else f"a copy of {first!r}"


def identifier_reason(column: CodedColumn) -> str | None:
    """Why a column seems to tell rows apart and not to describe them."""
    name = column.feature.name
    filled = column.values[~np.isnan(column.values)]
    distinct = np.unique(filled)
    is_borrower = names_a_borrower(name)
    if len(distinct) <= (_FEWEST_BORROWERS if is_borrower else FEW_VALUES):
        return None
    share = len(distinct) / len(filled)
    if (distinct != np.floor(distinct)).any():
        return None
    if is_borrower or (names_an_id(name) and share > 0.2):
        hint = f" that repeats (if it is the borrower's, give --group {shlex.quote(name)})"
        return "an id" + hint * (share < _NEARLY_ALL)
    if names_a_serial(name) and share > 0.9 and not names_money(name):
        return "an id"
    if column.feature.kind == "number":
        if share < _NEARLY_ALL or names_money(name):
            return None
        if distinct[-1] - distinct[0] < 1.2 * len(distinct):
            return "a row counter"
        is_narrow = distinct[0] > distinct[-1] - distinct[0]
        is_long = distinct[0] >= 1e8 and len(f"{distinct[0]:.0f}") == len(f"{distinct[-1]:.0f}")
        # Measurements as crowded as these would have this many ties.
        low, high = np.quantile(distinct, [0.05, 0.95])
        ties = (0.9 * len(filled)) ** 2 / (2 * (high - low)) if share == 1 else 0
        runs_on = runs_in_order(column) and (is_narrow or ties >= 3 or "id" in name_words(name))
        return "an id" if is_long or runs_on or ties >= 15 else None
    if share > 0.5 or len(distinct) > MAX_LEVELS:
        return f"an id, a name or free text ({len(distinct):,} different values)"
    words = name_words(name)
    if _PERSONAL.intersection(words[-1:]) and (len(words) == 1 or words[0] in _PERSONS):
        return "a name or an address"
    return "free text" if np.mean([len(level) for level in column.feature.levels]) > 60 else None


def runs_in_order(column: CodedColumn) -> bool:
    """Whether whole numbers never repeat, and rise or fall from nearly each row to the next."""
    filled = column.values[~np.isnan(column.values)]
    if column.feature.kind != "number" or len(filled) <= FEW_VALUES:
        return False
    rising = np.mean(filled[1:] > filled[:-1])
    is_ordered = not 0.05 < rising < 0.95 and not (filled % 1).any()
    return bool(is_ordered and len(np.unique(filled)) == len(filled))
