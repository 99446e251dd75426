"""A look inside an xlsx file for two things that the workbook reader does not tell.

It holds a sheet as a full rectangle, so one far-off cell can exhaust memory, and it gives an
error such as #DIV/0! as an empty cell.
"""

import re
from typing import IO, BinaryIO
from xml.etree import ElementTree
from zipfile import ZipFile

from scarf_core.errors import DataError
from training.data.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES, max_unpacked_bytes

ErrorCells = dict[int, dict[int, str]]  # by row from 1, then by column from 0

_FILLED_CELL = re.compile(rb"""c\s[^<>]{0,200}?r=["']([A-Za-z]{1,7})(\d{1,10})["'][^<>/]*>""")
_ERROR_CELL = re.compile(rb'c r="([A-Z]{1,3})(\d{1,7})"[^>/]* t="e"[^>/]*>.{0,2000}?v>(#[^<]*)<')


def survey_xlsx(file: BinaryIO) -> dict[str, ErrorCells]:
    """The error cells of each sheet. Refuses a workbook that is past the limits."""
    with ZipFile(file) as archive:
        members = archive.infolist()
        allowed = max_unpacked_bytes(sum(member.compress_size for member in members))
        if sum(member.file_size for member in members) > min(allowed, MAX_WORKBOOK_BYTES):
            raise DataError("The workbook unpacks to more than the limit. Save it as CSV.")
        if "xl/workbook.xml" not in archive.namelist():
            return {}
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        targets = {link.attrib["Id"]: link.attrib["Target"] for link in links}
        errors = {}
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(
            ".//{*}sheet"
        ):
            for attribute, link in sheet.items():
                if attribute.endswith("}id") and (target := targets.get(link)):
                    with archive.open(target[1:] if target[0] == "/" else f"xl/{target}") as xml:
                        errors[sheet.attrib["name"]] = _survey_sheet(xml, sheet.attrib["name"])
        return errors


def _survey_sheet(xml: IO[bytes], name: str) -> ErrorCells:
    errors: ErrorCells = {}
    height = width = 0
    text = b""
    while block := xml.read(1 << 20):
        text = text[-4096:] + block  # a cell may straddle two blocks
        if filled := _FILLED_CELL.findall(text):
            height = max(height, *map(int, {row for _, row in filled}))
            width = max(width, *map(_column_number, {letters for letters, _ in filled}))
        if height * width > MAX_SHEET_CELLS:
            raise DataError(
                f"The sheet {name!r} spans {height:,} rows and {width:,} columns, past the limit "
                f"of {MAX_SHEET_CELLS:,} cells. Clear any far-off cells, or save it as CSV."
            )
        for letters, row, error in _ERROR_CELL.findall(text) if b't="e"' in text else ():
            errors.setdefault(int(row), {})[_column_number(letters) - 1] = error.decode()
    return errors


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters.upper():
        number = 26 * number + letter - ord("A") + 1
    return number
