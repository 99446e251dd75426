"""CSV and its relatives: finds the separator and splits lines into cells."""

import csv
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, islice
from typing import BinaryIO

from training.data.files.header import HEAD_ROWS, Record, find_header
from training.data.files.records import source_from_records
from training.data.files.source import Source, check_width
from training.data.files.text_lines import text_lines
from training.data.limits import MAX_LINES_IN_A_ROW

Line = tuple[int, str]
_SEPARATORS = (",", ";", "\t", "|", " ")


def open_delimited(file: BinaryIO, expected: Collection[str], opened: ExitStack) -> Source:
    warnings: list[str] = []
    lines = text_lines(file, opened, warnings)
    head = list(islice(lines, 2 * HEAD_ROWS))
    if head and (declared := re.fullmatch(r'(?i)"?sep=(.)"?[,;\t]*\n?', head[0][1])):
        separator, head = declared[1], head[1:]
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _fit(head, candidate, expected))
    records = _split(chain(head, lines), separator)
    return source_from_records(records, expected, separator, warnings)


def _fit(head: list[Line], separator: str, expected: Collection[str]) -> tuple[int, float]:
    """How many expected names a separator reveals, and what share of rows then fit the header."""
    records = list(islice(_split(head, separator), HEAD_ROWS))
    if not records:
        return 0, 0.0
    start, matches = find_header(records, expected)
    width = len(records[start].cells)
    if matches:
        check_width(width)
    fitting = [0 <= len(record.cells) - width <= 1 for record in records[start:]]
    share = sum(fitting) / len(fitting) if width > 1 else 0.0
    if separator == " ":  # spaces also stand inside names and titles
        return matches if share > 0.6 else 0, share / 2
    return matches, share


def _split(lines: Iterable[Line], separator: str) -> Iterator[Record]:
    """The rows that are not blank. One whose quote never closes has no cells."""
    remaining = iter(lines)
    ahead: deque[Line] = deque()
    between = None if separator == " " else separator
    while line := (ahead.popleft() if ahead else next(remaining, None)):
        number, text = line
        if '"' in text:
            cells = _split_quoted(text, ahead, remaining, separator)
        else:
            cells = text.rstrip("\n").split(between)
            if not cells or text.startswith("```"):
                continue
        if not cells or cells[0].strip(" \t\x1a\xa0") or "".join(cells).strip(" \t\x1a\xa0"):
            yield Record(number, cells)


def _split_quoted(
    text: str, ahead: deque[Line], remaining: Iterator[Line], separator: str
) -> list[str]:
    """Takes further lines only if they close the quote, so a stray one spoils a single row."""
    if separator == " " and text.count('"') % 2 == 0:
        text = text.strip()
    borrowed: list[Line] = []

    def row_lines() -> Iterator[str]:
        yield text
        while len(borrowed) < MAX_LINES_IN_A_ROW - 1:
            if (line := ahead.popleft() if ahead else next(remaining, None)) is None:
                return
            borrowed.append(line)
            yield line[1]

    try:
        return next(
            csv.reader(row_lines(), delimiter=separator, skipinitialspace=True, strict=True)
        )
    except csv.Error:
        ahead.extendleft(reversed(borrowed))
    if borrowed or text.count('"') % 2:
        return []
    try:
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []
