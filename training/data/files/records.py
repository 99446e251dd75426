"""Gathers the rows of a text file or a sheet into batches, leaving out what is not data."""

import re
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from scarf_core.errors import DataError
from training.data.files.header import HEAD_ROWS, Record, find_header, read_header
from training.data.files.source import Batch, Source, batch_rows, check_width
from training.data.limits import MAX_LINES_IN_A_ROW
from training.data.names import unique_names

_TOTAL = re.compile(
    r"(?i)((grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal|average|mean|合计|合計|итого)"
    r"( ?\(.*\))?:?"
)
_FOOT_ROWS = 5


def source_from_records(
    records: Iterator[Record], expected: Collection[str], separator: str | None, warnings: list[str]
) -> Source:
    """A sheet has no `separator`."""
    unit = "line" if separator else "row"
    head = list(islice(records, HEAD_ROWS))
    if not head:
        raise DataError(
            "The file is empty. It needs a row of column names, then one for each loan."
        )
    start, _ = find_header(head, expected)
    header = head[start]
    check_width(len(header.cells))
    names, first = read_header(head, start)
    if start:
        warnings.append(f"The column names are on {unit} {header.line}; all above it was skipped.")
    if first > start + 1:
        warnings.append(f"Skipped {unit} {head[start + 1].line}, which describes the columns.")
    if separator:
        names = _fitted(names, head[first:], separator)
    data = (record for record in chain(head[first:], records) if record.cells != header.cells)
    batches = _batches(_without_totals(data, head[first:], unit, warnings), len(names))
    return Source(unique_names(names), batches, unit, separator, warnings)


def _fitted(names: list[str], data: Sequence[Record], separator: str) -> list[str]:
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
    records: Iterator[Record], head: Sequence[Record], unit: str, warnings: list[str]
) -> Iterator[Record]:
    foot: list[Record] = []
    while block := list(islice(records, 1000)):
        foot += block
        yield from foot[:-_FOOT_ROWS]
        foot = foot[-_FOOT_ROWS:]
    # "Total" may be a lender's name, and "average" a rating.
    ordinary = {_first_cell(record) for record in head if record.line < foot[0].line}
    usual = sum(map(bool, head[0].cells)) if head else 0
    for record in foot:
        first = _first_cell(record)
        is_summary = _TOTAL.fullmatch(first) and first not in ordinary
        if is_summary and (
            first.casefold() not in ("average", "mean") or sum(map(bool, record.cells)) < usual
        ):
            warnings.append(f"Skipped {unit} {record.line}, which holds totals.")
        else:
            yield record


def _first_cell(record: Record) -> str:
    return next((cell.strip() for cell in record.cells if cell.strip()), "")


def _batches(records: Iterable[Record], width: int) -> Generator[Batch, None, None]:
    while True:
        flat: list[str] = []
        lines: list[int] = []
        problems: dict[int, str] = {}
        for line, cells in islice(records, batch_rows(width)):
            if len(cells) != width:
                if len(cells) < width or "".join(cells[width:]).strip():
                    problems[len(lines)] = _misfit(line, len(cells), width)
                    cells = [""] * width
                cells = cells[:width]
            flat += cells
            lines.append(line)
        if not lines:
            return
        table = pa.array(flat, pa.large_string())
        columns = [table.take(np.arange(place, len(flat), width)) for place in range(width)]
        yield Batch(columns, np.array(lines, dtype=np.int64), problems)


def _misfit(line: int, cells: int, width: int) -> str:
    if not cells:
        return (
            f"Line {line} opens a quote that does not close within {MAX_LINES_IN_A_ROW} lines "
            "and the size limit of a cell. Close or remove it."
        )
    return (
        f"Line {line} has {cells} cells where the header has {width}. "
        "Give every column a cell, and put quotes around text that holds the separator."
    )
