"""Excel workbooks: picks the sheet that holds the table."""

import io
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import BinaryIO
from zipfile import BadZipFile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from scarf_core.errors import DataError
from training.data.files.header import HEAD_ROWS, Record, find_header
from training.data.files.records import source_from_records
from training.data.files.source import Source
from training.data.files.typed import cell_text
from training.data.files.xlsx_survey import ErrorCells, survey_xlsx
from training.data.limits import MAX_WORKBOOK_BYTES
from training.data.names import listed, name_key


def open_workbook(file: BinaryIO, expected: Collection[str], sheet: str | None) -> Source:
    if file.seek(0, io.SEEK_END) > MAX_WORKBOOK_BYTES:
        raise DataError("The workbook is larger than the limit of 1 GiB. Save it as CSV.")
    with _damage_reported():
        file.seek(0)
        errors = survey_xlsx(file) if file.read(2) == b"PK" else {}
        file.seek(0)
        with CalamineWorkbook.from_filelike(file) as workbook:
            sheets = {name: workbook.get_sheet_by_name(name) for name in _named(workbook, sheet)}
        matches = {name: _matches(cells, expected) for name, cells in sheets.items()}
    if not matches:
        raise DataError("The workbook has no worksheet.")
    best = [name for name, count in matches.items() if count == max(matches.values())]
    if len(best) > 1 and matches[best[0]][0]:
        raise DataError(
            f"The sheets {listed(best)} could each be the table. Choose one with --sheet."
        )
    warnings = [f"Read the sheet {best[0]!r}; --sheet chooses another."] if len(sheets) > 1 else []
    records = _records(sheets[best[0]], errors.get(best[0], {}))
    return source_from_records(records, expected, None, warnings)


@contextmanager
def _damage_reported() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # The reader is written in Rust, and its panics do not derive from Exception.
        damage = (CalamineError, BadZipFile, SyntaxError, KeyError, ValueError, RuntimeError)
        if not isinstance(error, damage) and type(error).__name__ != "PanicException":
            raise
        raise DataError(
            "The file is not a workbook that can be read: it is damaged, has a password, or is "
            "another kind of archive. Save the table again as xlsx or CSV."
        ) from None


def _named(workbook: CalamineWorkbook, sheet: str | None) -> list[str]:
    names = [each.name for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    if sheet is None:
        return names
    if chosen := [name for name in names if name_key(name) == name_key(sheet)]:
        return [sheet] if sheet in chosen else chosen
    raise DataError(f"The workbook has no sheet {sheet!r}. Give --sheet one of {listed(names)}.")


def _matches(sheet: CalamineSheet, expected: Collection[str]) -> tuple[int, bool]:
    """A sheet of notes may list the columns too, but not above a table of any length."""
    head = list(islice(_records(sheet, {}), HEAD_ROWS))
    if not head:
        return -1, False
    start, matches = find_header(head, expected)
    return matches, len(head) - start > HEAD_ROWS // 2


def _records(sheet: CalamineSheet, errors: ErrorCells) -> Iterator[Record]:
    if sheet.start is None:
        return
    left = sheet.start[1]
    for line, values in enumerate(sheet.iter_rows(), 1):
        cells = [cell_text(value) for value in values]
        for place, error in errors.get(line, {}).items():
            if 0 <= place - left < len(cells):
                cells[place - left] = error
        if "".join(cells).strip():
            yield Record(line, cells)
