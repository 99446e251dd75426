"""A category in a rule that looks misspelt, so that the rule would miss those whom it is for."""

import re
from collections.abc import Iterator

from scarf_core.rules.rulebook import Rulebook
from scarf_core.schema import Schema
from scarf_core.spelling import text_key

FEWEST_LETTERS = 4  # of a word; codes such as a state or a grade often differ by one


def likely_slips(book: Rulebook, schema: Schema) -> Iterator[str]:
    """A sentence for each category that no row has, while rows have one that is nearly it."""
    written = {text_key(atom.text) for rule in book.rules for atom in rule.condition.atoms.values()}
    for name, level in dict.fromkeys(book.unknown_levels):
        known = schema.inputs[schema.positions[name]].levels
        if any(other not in written and _is_slip(level, other) for other in known):
            yield (
                f"A rule names {level[:60]!r}, which no row has in {name!r}, but rows have a "
                "category that is spelt almost alike, and the rule does not see it. Correct the "
                "rule."
            )


def _is_slip(one: str, other: str) -> bool:
    """Whether they differ only in their separators, or by a typing error in one long word."""
    words, others = (re.findall(r"[^\W\d_]+|[^\s_-]", text) for text in (one, other))
    if "".join(words) == "".join(others):
        return sum(map(str.isalpha, one)) >= FEWEST_LETTERS  # not 1-2 and 12, or B and B-
    if len(words) != len(others):
        return False
    differing = [pair for pair in zip(words, others, strict=True) if pair[0] != pair[1]]
    return len(differing) == 1 and _is_one_edit(*differing[0])


def _is_one_edit(one: str, other: str) -> bool:
    """A letter is added, dropped, changed or swapped with the next."""
    if max(len(one), len(other)) < FEWEST_LETTERS:
        return False
    while one[:1] == other[:1]:
        one, other = one[1:], other[1:]
    return other in (one[1:], one[1::-1] + one[2:]) or other[1:] in (one, one[1:])
