"""Finds the column names among titles, export details, group names and units."""

from collections.abc import Collection, Iterator, Sequence
from statistics import median_high
from typing import NamedTuple

from scarf_core.errors import DataError
from scarf_core.spelling import MISSING_WORDS, name_key, text_key
from training.data.cells.number_text import parse_number
from training.data.files.source import check_width
from training.data.names import tidy_name

HEAD_ROWS = 100
BLANK = " \t\x1a\xa0-=_+:|\u2013\u2014\u2500"  # a row of only these is empty, or a ruled line


class RawRow(NamedTuple):
    line: int
    cells: list[str]


def find_header(head: Sequence[RawRow], expected: Collection[str]) -> tuple[int, int]:
    """Which record is the header, and how many of the expected names it holds."""
    keys = {name_key(name) for name in expected}
    usual = median_high(filled(record) for record in head[len(head) // 2 :])

    def merit(place: int) -> tuple[int, bool]:
        record = head[place]
        if not (wide := filled(record) > 0.6 * usual) and len(record.cells) < usual:
            return 0, False
        return len(keys.intersection(map(name_key, record.cells[:10_000]))), wide

    best = max(range(len(head)), key=merit)
    matches, _ = merit(best)
    if not matches and best + 2 < len(head) and _is_caption(head[best + 1], head[best + 2 :]):
        # Of two rows of words, the one with the longer words has the better names to suggest.
        best = max(best, best + 1, key=lambda place: len("".join(head[place].cells)))
    return best, matches


def read_header(head: Sequence[RawRow], start: int, matches: int) -> tuple[list[str], int]:
    """The names, and which record is the first of the data."""
    header = head[start]
    check_width(len(header.cells))
    names = [tidy_name(cell) for cell in header.cells]
    if matches < max(2, len(names) / 2) and _holds_a_loan(header, head[start + 1 :]):
        raise DataError(
            f"The file seems to have no header, since its row {header.line} reads like a loan. "
            "Add one, or give --no-header and call the columns column_1, column_2 and so on."
        )
    if start + 2 < len(head) and _is_caption(head[start + 1], head[start + 2 :]):
        below = [tidy_name(cell) for cell in head[start + 1].cells]
        if len(below) == len(names) and any(b and not n for n, b in zip(names, below, strict=True)):
            names = [lower or upper for upper, lower in zip(names, below, strict=True)]
        return names, start + 2
    above = head[start - 1]
    if above.line == header.line - 1 and len(above.cells) == len(names) and filled(above) > 1:
        # A name merged down over both rows of a two-row header stands in the upper one.
        names = [name or tidy_name(upper) for upper, name in zip(above.cells, names, strict=True)]
    return names, start + 1


def _holds_a_loan(record: RawRow, data: Sequence[RawRow]) -> bool:
    """Whether a supposed header reads like the rows below it. 0, 1, 2 are names, as pandas has."""
    names = [cell.strip() for cell in record.cells if cell.strip()]
    if names in ([str(n + first) for n in range(len(names))] for first in (0, 1)):
        return False
    alike = unlike = 0
    for cell, below, are_numbers in _cells_above(record, data):
        if cell in below or (are_numbers and parse_number(cell)):
            alike += 1
        elif are_numbers or len(set(below)) <= len(below) / 10:
            unlike += text_key(cell) not in MISSING_WORDS and (len(names) if are_numbers else 1)
    return alike > 1 and unlike <= alike // 10


def holds_only_names(record: RawRow, data: Sequence[RawRow]) -> bool:
    """Whether the row is surely no loan: words above numbers, and no cell like its column."""
    cells = list(_cells_above(record, data))
    words = [are_numbers for cell, _, are_numbers in cells if text_key(cell) not in MISSING_WORDS]
    numbers = sum(are_numbers and bool(parse_number(cell)) for cell, _, are_numbers in cells)
    recurs = any(cell in below for cell, below, _ in cells)
    # A few names may be numbers, such as years. With no numbers below, a label would recur.
    has_labels = any(len(set(below)) <= len(below) / 10 for _, below, _ in cells)
    return not recurs and (sum(words) > 4 * numbers or (has_labels and not numbers))


def _is_caption(record: RawRow, data: Sequence[RawRow]) -> bool:
    """Whether a row holds units or descriptions: words above numbers, that never recur."""
    words_above_numbers = 0
    for cell, below, are_numbers in _cells_above(record, data):
        is_word = text_key(cell) not in MISSING_WORDS
        is_value = is_word and not are_numbers and (cell in below or any(map(str.isdigit, cell)))
        if is_value or parse_number(cell):
            return False
        words_above_numbers += is_word and are_numbers
    return words_above_numbers > 0


def _cells_above(record: RawRow, data: Sequence[RawRow]) -> Iterator[tuple[str, list[str], bool]]:
    """Each filled cell, those below it, and whether most of those are numbers."""
    others = [row.cells for row in data if row.cells != record.cells]
    for at, cell in enumerate(record.cells[:200]):
        if cell.strip():
            below = [text for row in others if (text := "".join(row[at : at + 1]).strip())]
            yield cell.strip(), below, 2 * sum(map(bool, map(parse_number, below))) > len(below)


def filled(record: RawRow) -> int:
    return sum(1 for cell in record.cells if cell.strip())
