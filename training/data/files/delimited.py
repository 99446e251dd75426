"""CSV and its relatives: decodes the text, finds the separator and splits lines into cells."""

import csv
import re
from collections import deque
from collections.abc import Collection, Iterator
from functools import partial
from io import TextIOWrapper
from itertools import chain, islice
from typing import Any, BinaryIO

from charset_normalizer import from_bytes

from scarf_core.errors import DataError
from training.data.files.header import BLANK, HEAD_ROWS, RawRow, find_header
from training.data.files.records import source_from_records
from training.data.files.source import Layout, Source
from training.data.limits import MAX_LINE_CHARACTERS, MAX_LINES_IN_A_ROW

Line = tuple[int, str]
_SEPARATORS = (",", ";", "\t", "|", " ")
_UNICODE = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_SAMPLE_BYTES = 32 << 20  # and not the whole file, which is streamed


def open_delimited(stream: Any, expected: Collection[str], layout: Layout) -> Source:
    if not (encoding := layout.encoding or _encoding_of(stream, layout.legacy)):
        raise DataError(
            "The file is not in a known format, or its text is neither Unicode nor Western "
            "European. Name its encoding, such as with --encoding cp1251 or --encoding gbk."
        )
    lines = _lines(stream, encoding)
    head = list(islice(lines, 2 * HEAD_ROWS))
    if head and (declared := re.fullmatch(r'(?i)"?sep=(.)"?[,;\t]*\n?', head[0][1])):
        separator, head = declared[1], head[1:]
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _fit(head, candidate, expected))
    records = _split(chain(head, lines), separator)
    source = source_from_records(records, expected, separator, layout.no_header)
    if not layout.encoding and not encoding.startswith("utf"):
        source.warnings.append(f"The file was read as {encoding}; --encoding names another.")
    return source._replace(encoding=encoding)


def _encoding_of(stream: BinaryIO, legacy: str) -> str | None:
    """Unicode or `legacy`. Given a choice of every encoding, the library misreads Western text."""
    start, ending = stream.read(_SAMPLE_BYTES), stream.read(1024)
    stream.seek(0)
    # End on a whole character: after an ASCII byte, and at a multiple of 4 for UTF-16 and UTF-32.
    start += ending[: next((at for at in range(4, len(ending), 4) if ending[at - 1] < 128), None)]
    fitting = from_bytes(start, cp_isolation=[*_UNICODE, legacy], preemptive_behaviour=False)
    # The library's own best can be `legacy` for UTF-8 that has only a currency sign or two.
    match = min(fitting, key=lambda found: (not found.bom, found.encoding != "utf_8"), default=None)
    return match.encoding if match else None


def _lines(stream: Any, encoding: str) -> Iterator[Line]:
    with TextIOWrapper(stream, encoding) as text:
        for number, line in enumerate(iter(partial(text.readline, MAX_LINE_CHARACTERS + 1), ""), 1):
            if len(line) > MAX_LINE_CHARACTERS:
                limit = f"{MAX_LINE_CHARACTERS:,} characters"
                raise DataError(f"Line {number} is longer than the limit of {limit} for a row.")
            yield number, line.replace("\0", "").removeprefix("\ufeff")


def _fit(head: list[Line], separator: str, expected: Collection[str]) -> tuple[int, float]:
    """How many expected names a separator reveals, and what share of rows then fit the header."""
    if not (records := list(islice(_split(iter(head), separator), HEAD_ROWS))):
        return 0, 0.0
    start, matches = find_header(records, expected)
    width = len(records[start].cells)
    fitting = [0 <= len(record.cells) - width <= 1 for record in records[start:]]
    share = sum(fitting) / len(fitting) if width > 1 else 0.0
    if separator == " ":  # spaces also stand inside names and titles
        return matches if share > 0.6 else 0, share / 2
    return matches, share


def _split(lines: Iterator[Line], separator: str) -> Iterator[RawRow]:
    """The rows that are not blank. A quote that never closes spoils one row, which has no cells."""
    split = partial(csv.reader, delimiter=separator, skipinitialspace=True)
    taken: list[Line] = []
    spared: deque[Line] = deque()  # read for a row that turned out broken, and read again

    def feed() -> Iterator[str]:
        while len(taken) < MAX_LINES_IN_A_ROW:
            if (line := spared.popleft() if spared else next(lines, None)) is None:
                return
            taken.append(line)
            yield line[1].expandtabs().strip() + "\n" if separator == " " else line[1]

    while True:
        try:
            for cells in split(feed(), strict=True):
                if "".join(cells).strip(BLANK) and not cells[0].startswith("```"):
                    yield RawRow(taken[0][0], cells)
                taken.clear()
            return
        except csv.Error:
            (number, text), rest = taken[0], taken[1:]
            is_whole = not rest and text.count('"') % 2 == 0 and len(text) < csv.field_size_limit()
            yield RawRow(number, next(split([text])) if is_whole else [])
            spared.extendleft(reversed(rest))
            taken.clear()
