"""The words that mean a gap among categories, and those that the lender names for every column."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scarf_core.errors import SettingsError
from scarf_core.spelling import MISSING_WORDS, TRUTHS, name_words, text_key
from training.data.cells.column import Column
from training.data.cells.number_text import parse_number
from training.data.rules import ColumnRules

# No collateral is "none", and a form may offer "unknown" or "not applicable" as an answer.
_ANSWERS = frozenset({"none", "unknown", "not applicable"})
_NOT_APPLICABLE = frozenset({"n/a", "n.a.", "n.a"})
_PLACES = frozenset({"country", "nation", "region", "continent", "market", "territory", "geo"})
_REGIONS = frozenset({"emea", "apac", "latam"})


def gap_words(name: str, keys: set[str], is_flag: bool, among_numbers: Collection[str]) -> set[str]:
    """For a column of categories. They include words that only later applications may use."""
    if is_flag:
        return set(MISSING_WORDS - (_ANSWERS - keys))
    others = keys - MISSING_WORDS
    are_places = not (_PLACES.isdisjoint(name_words(name)) and _REGIONS.isdisjoint(others))
    is_code = {
        # Namibia or North America, a sign beside its plus, and NAT beside other such codes.
        "na": "na" not in among_numbers and (are_places or _are_codes(others, 2)),
        "-": "+" in keys,
        "--": "++" in keys,
        "nat": "nat" in keys and _are_codes(others, 3),
    }
    kept = {*_ANSWERS, *(word for word, is_one in is_code.items() if is_one)}
    # A table that writes its gaps with other words means something else by N/A.
    if among_numbers and _NOT_APPLICABLE.isdisjoint(among_numbers):
        kept |= _NOT_APPLICABLE & keys
    return set(MISSING_WORDS - kept)


def _are_codes(keys: set[str], letters: int) -> bool:
    codes = sum(len(key) == letters and key.isalpha() for key in keys)
    return codes > 0 and 2 * codes >= len(keys - {""})


def given_words(rules: ColumnRules) -> set[str]:
    """The setting `missing_words`, as categories are spelt."""
    words = set(map(text_key, rules.missing_words)) - {""}
    for word in sorted(words):
        if word in TRUTHS or ((number := parse_number(word)) and not number.unit):
            raise SettingsError(
                f"missing_words has {word[:60]!r}, which is a number or says true or false. Name "
                "only words there, and give a number that stands for a gap to [special_codes]."
            )
    return words


def without_words(column: Column, words: Collection[str]) -> Column:
    """With those cells emptied, so that they bear on neither the column's kind nor its role."""
    if not (words and column.is_text):
        return column
    is_gap = np.zeros(len(column.distinct), bool)
    worded = ~column.matches(r"-?[0-9]+\.?[0-9]*")
    is_gap[worded] = [
        text_key(cell) in words for cell in column.distinct.filter(worded).to_pylist()
    ]
    emptied = Column.of(column.name, pc.if_else(pa.array(is_gap), None, column.distinct))
    return Column(column.name, emptied.distinct, emptied.index[column.index])
