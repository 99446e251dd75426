"""Gathers the rows of a text file or a sheet into batches, leaving out what is not data."""

import re
from collections import deque
from collections.abc import Collection, Generator, Iterator, Sequence
from itertools import chain, islice
from statistics import mode

import numpy as np
import pyarrow as pa

from scarf_core.errors import DataError
from training.data.files.header import (
    HEAD_ROWS,
    RawRow,
    filled,
    find_header,
    holds_only_names,
    read_header,
)
from training.data.files.source import CellBatch, Source, batch_rows, check_width
from training.data.names import unique_names

_TOTAL = re.compile(
    r"(?i)((grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal|average|mean|合计|合計|итого)"
    r"( ?\(.*\))?:?"
)
_MISFIT = "has {} cells where the header has {}. Fill every column, and quote text with separators."
_OPEN_QUOTE = "has a quote that does not close, or a cell past the limit. Close or shorten it."
_FOOT_ROWS = 5


def source_from_records(
    records: Iterator[RawRow], expected: Collection[str], separator: str | None, no_header: bool
) -> Source:
    """A sheet has no `separator`."""
    unit, warnings = "line" if separator else "row", list[str]()
    if not (head := list(islice(records, HEAD_ROWS))):
        raise DataError("The file is empty. It needs a row of names, then one for each loan.")
    if no_header:
        names = [f"column_{at + 1}" for at in range(mode(len(record.cells) for record in head))]
        header, first, has_header = None, 0, True
    else:
        start, matches = find_header(head, expected)
        (line, header), (names, first) = head[start], read_header(head, start, matches)
        has_header = holds_only_names(head[start], head[first:])
        if start:
            warnings.append(f"The column names are on {unit} {line}; all above it was skipped.")
        if first > start + 1:
            warnings.append(f"Skipped {unit} {head[start + 1].line}, which describes the columns.")
        names = _fitted(names, head[first:], separator) if separator else names
    check_width(len(names))
    data = (record for record in chain(head[first:], records) if record.cells != header)
    batches = _batches(_without_totals(data, head[first:], unit, warnings), len(names))
    return Source(unique_names(names), batches, warnings, unit, separator, has_header=has_header)


def _fitted(names: list[str], data: Sequence[RawRow], separator: str) -> list[str]:
    """Allows for R's row names, which have no heading, and for trailing separators."""
    if separator in " \t" and len(data) > 1:
        longer = all(len(row.cells) == len(names) + 1 for row in data)
        if longer and any(row.cells[-1] for row in data):
            return ["", *names]
    while names and not names[-1]:
        last = slice(len(names) - 1, len(names))
        if 2 * sum(bool("".join(row.cells[last]).strip()) for row in data) > len(data):
            break
        names = names[:-1]
    return names


def _without_totals(
    records: Iterator[RawRow], head: Sequence[RawRow], unit: str, warnings: list[str]
) -> Iterator[RawRow]:
    foot = deque(islice(records, _FOOT_ROWS))
    for record in records:
        foot.append(record)
        yield foot.popleft()
    # "Total" may be a lender's name, and "average" a rating.
    ordinary = {_first_cell(record) for record in head if foot and record.line < foot[0].line}
    for record in foot:
        first, is_full = _first_cell(record), filled(record) >= filled(head[0])
        is_rating = first.casefold() in ("average", "mean") and is_full
        if _TOTAL.fullmatch(first) and first not in ordinary and not is_rating:
            warnings.append(f"Skipped {unit} {record.line}, which holds totals.")
        else:
            yield record


def _first_cell(record: RawRow) -> str:
    return next((cell.strip() for cell in record.cells if cell.strip()), "")


def _batches(records: Iterator[RawRow], width: int) -> Generator[CellBatch, None, None]:
    while True:
        flat, lines, problems = list[str](), list[int](), dict[int, str]()
        for line, cells in islice(records, batch_rows(width)):
            if len(cells) != width and (len(cells) < width or "".join(cells[width:]).strip()):
                fault = _MISFIT.format(len(cells), width) if cells else _OPEN_QUOTE
                problems[len(lines)], cells = f"Line {line} {fault}", [""] * width
            flat += cells[:width]
            lines.append(line)
        if not lines:
            return
        columns = [pa.array(flat[at::width], pa.large_string()) for at in range(width)]
        yield CellBatch(columns, np.array(lines, dtype=np.int64), problems)
