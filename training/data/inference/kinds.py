"""Whether a column holds numbers, categories or dates."""

import re

import numpy as np

from scarf_core.spelling import MISSING_WORDS, TRUTHS, are_truths, name_words, text_key
from training.data.cells.column import Column
from training.data.cells.dates import PLACEHOLDER, compact_dates, numbers_as_days, read_dates
from training.data.cells.numbers import NumberCells
from training.data.names import names_money
from training.data.rules import Kind

FEW_VALUES = 32
_DATE_WORDS = frozenset({"date", "dt", "datum", "fecha", "timestamp", "dob", "birthdate"})
_MEASURES = frozenset({"to", "per", "since", "days", "months", "years", "has", "is"})
_DATE_ENDINGS = frozenset({"d", "day", "at", "on", "issued", "opened", "applied", "originated"})


def infer_kind(column: Column, cells: NumberCells) -> Kind:
    numbers = int(column.counts[cells.readable].sum())
    others = int(column.counts[cells.unreadable].sum())
    if not others and not numbers:
        return "number"
    if others and holds_truths(column):
        return "category"
    if others > numbers and _holds_dates(column):
        return "date"
    if not numbers:
        return "category"
    if padded_length(column) and not is_padded_amount(column, cells):
        return "date" if others < numbers and _holds_date_numbers(column, cells) else "category"
    if cells.readable.sum() <= FEW_VALUES:
        # 36 months, or the 3+ of 0, 1, 2, 3+: the service must accept the same text.
        recurring = column.counts[cells.unreadable].max(initial=0) >= max(10, 0.005 * numbers)
        if cells.unit or (recurring and column.is_text):
            return "category"
    if column.is_text and others > max(0.05 * (numbers + others), min(3, numbers / 4)):
        return "number" if words_for_missing(column, cells) else "category"
    return "date" if _holds_date_numbers(column, cells) else "number"


def words_for_missing(column: Column, cells: NumberCells) -> list[str]:
    """A lender's own words for a gap, such as "no history": few, recurring, among many amounts."""
    if not column.is_text or cells.readable.sum() <= FEW_VALUES:
        return []
    recurring = np.flatnonzero(cells.unreadable & (column.counts >= 10))
    worded = column.counts[recurring].sum()
    if len(recurring) > 3 or 2 * worded < column.counts[cells.unreadable].sum():
        return []
    if len(recurring) > 1 and 3 * column.counts[cells.readable].sum() < worded:
        return []  # the words are the column, and the numbers are strays
    words = {text_key(column.distinct[int(place)].as_py()) for place in recurring}
    return sorted(word for word in words if not re.search(r"\d|^[+-]?inf(inity)?$|^#", word))


def holds_truths(column: Column) -> bool:
    """Whether the cells say only true or false, in any spelling, or that it is not known."""
    if len(column.distinct) > FEW_VALUES:
        return False
    return are_truths(set(column.keys) - {"", *MISSING_WORDS})


def one_spelling_each(keys: list[str], counts: list[int]) -> list[str]:
    """The keys, with true and false each in its commonest spelling."""
    ranked = sorted(zip(counts, keys, strict=True))
    commonest = {TRUTHS[key]: key for _, key in ranked if key in TRUTHS}
    return [commonest[TRUTHS[key]] if key in TRUTHS else key for key in keys]


def padded_length(column: Column) -> int:
    """Postcodes and codes are padded to one length. A lone 05 among 1 to 40 is still a number."""
    if not column.is_text or not (padded := column.matches("0[0-9]+")).any():
        return 0
    length = min(map(len, column.distinct.filter(padded).to_pylist()))
    shorter = column.matches(rf"[0-9]{{1,{min(length - 1, 100)}}}|.*[.,].*")
    return length if column.counts[padded].sum() > column.counts[shorter].sum() else 0


def is_padded_amount(column: Column, cells: NumberCells) -> bool:
    """A fixed-width export pads amounts too. They are mostly round, and never fill the field."""
    if cells.readable.sum() <= FEW_VALUES:
        return False
    is_round = (cells.by_point[cells.readable] % 5 == 0).mean() > 0.8
    is_roomy = column.matches("0.*")[cells.readable].all()
    return bool(names_money(column.name) or (is_round and is_roomy))


def _holds_dates(column: Column) -> bool:
    if not column.is_text:
        return False
    step = 1 + len(column.distinct) // 500
    texts, counts = column.distinct[::step].to_pylist(), column.counts[::step]
    filled = [bool(text) and text_key(text) not in MISSING_WORDS for text in texts]
    return bool(counts[~np.isnan(read_dates(texts).either)].sum() > 0.8 * counts[filled].sum())


def names_a_date(name: str) -> bool:
    """Not `paid_to_date` or `days_since_date`, which are measured from one."""
    words = name_words(name)
    return not _DATE_WORDS.isdisjoint(words) and _MEASURES.isdisjoint(words)


def _holds_date_numbers(column: Column, cells: NumberCells) -> bool:
    """43221 is a date only if the column's name says so. 20180501 is one under any name."""
    words = name_words(column.name)
    numbers = cells.by_point[cells.readable]
    named = (not _DATE_WORDS.isdisjoint(words) or not _DATE_ENDINGS.isdisjoint(words[-1:])) and (
        not {"to", "per"} & set(words)
    )
    compact = len(numbers) > FEW_VALUES and np.sum(abs(numbers - 20e6) > 1e6) <= 2
    if cells.symbols or names_money(column.name) or not (named or compact):
        return False
    found = compact_dates(numbers) if named else None
    days = found[0].either if found else numbers_as_days(numbers, years=False)
    return bool(np.isfinite(days).all() and (days != PLACEHOLDER).any())
