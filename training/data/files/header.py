"""Finds the column names among titles, export details, group names and units."""

from collections.abc import Collection, Sequence
from statistics import median_high
from typing import NamedTuple

from scarf_core.schema import text_key
from training.data.cells.number_text import MISSING_WORDS, parse_number
from training.data.names import name_key, tidy_name

HEAD_ROWS = 100


class Record(NamedTuple):
    line: int
    cells: list[str]


def find_header(head: Sequence[Record], expected: Collection[str]) -> tuple[int, int]:
    """Which record is the header, and how many of the expected names it holds."""
    keys = {name_key(name) for name in expected}
    usual = median_high(_filled(record) for record in head[len(head) // 2 :])

    def merit(place: int) -> tuple[int, bool]:
        record = head[place]
        wide = _filled(record) > 0.6 * usual
        if not wide and len(record.cells) < usual:
            return 0, False
        cells = (cell.removeprefix("\ufeff") for cell in record.cells[:10_000])
        return len(keys.intersection(map(name_key, cells))), wide

    best = max(range(len(head)), key=merit)
    matches, _ = merit(best)
    if not matches and best + 2 < len(head) and _is_caption(head[best + 1], head[best + 2 :]):
        # Of two rows of words, the one with the longer words has the better names to suggest.
        best = max(best, best + 1, key=lambda place: len("".join(head[place].cells)))
    return best, matches


def read_header(head: Sequence[Record], start: int) -> tuple[list[str], int]:
    """The names, and which record is the first of the data."""
    header = head[start]
    names = [tidy_name(cell) for cell in header.cells]
    if start + 2 < len(head) and _is_caption(head[start + 1], head[start + 2 :]):
        below = [tidy_name(cell) for cell in head[start + 1].cells]
        if len(below) == len(names) and any(b and not n for n, b in zip(names, below, strict=True)):
            names = [lower or upper for upper, lower in zip(names, below, strict=True)]
        return names, start + 2
    above = head[start - 1]
    if above.line == header.line - 1 and len(above.cells) == len(names) and _filled(above) > 1:
        # A name merged down over both rows of a two-row header stands in the upper one.
        names = [name or tidy_name(upper) for upper, name in zip(above.cells, names, strict=True)]
    return names, start + 1


def _filled(record: Record) -> int:
    return sum(1 for cell in record.cells if cell.strip())


def _is_caption(record: Record, data: Sequence[Record]) -> bool:
    """Whether a row holds units or descriptions: words, above numbers, that never come again."""
    words_above_numbers = 0
    for place, cell in enumerate(record.cells[:200]):
        if parse_number(cell.strip()):
            return False
        below = [text for row in data if (text := "".join(row.cells[place : place + 1]).strip())]
        is_word = bool(cell.strip()) and text_key(cell) not in MISSING_WORDS
        if 2 * sum(parse_number(text) is not None for text in below) > len(below):
            words_above_numbers += is_word
        elif is_word and (cell.strip() in below or any(map(str.isdigit, cell))):
            return False
    return words_above_numbers > 0
