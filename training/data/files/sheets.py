"""A program that reads a workbook's cells under a cap on memory, and pickles them to its output.

The reader copies a shared string into every cell, holds a sheet as a full rectangle and aborts
when memory runs out, so only a process of its own can bound it in every format.
"""

import pickle
import re
import resource
import sys
from contextlib import suppress
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

Rows = dict[int, list[Any]]  # by row number
TOO_LARGE = 3
_ERROR_CELL = re.compile(rb'c r="([A-Z]{1,3})(\d{1,7})"[^>/]* t="e"[^>/]*>.{0,2000}?v>(#[^<]*)<')


def read(path: str, allowed: int) -> tuple[dict[str, Rows], set[str]]:
    """Each sheet's rows, and the names of the hidden sheets."""
    errors, found = _error_cells(path, allowed) if is_zipfile(path) else {}, dict[str, Rows]()
    with open(path, "rb") as file, CalamineWorkbook.from_filelike(file) as workbook:  # noqa: PTH123
        about = [s for s in workbook.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        for name in (s.name for s in about):
            sheet = workbook.get_sheet_by_name(name)
            rows = found[name] = {}
            for line, values in enumerate(sheet.iter_rows() if sheet.start else (), 1):
                for column, error in errors.get((name, line), ()):
                    values[column - (sheet.start or (0, 0))[1]] = error
                if (allowed := allowed - sum(len(v) for v in values if isinstance(v, str))) < 0:
                    raise MemoryError
                if values.count("") < len(values):
                    rows[line] = values
    return found, {s.name for s in about if s.visible != SheetVisibleEnum.Visible}


def _error_cells(path: str, allowed: int) -> dict[tuple[str, int], list[tuple[int, str]]]:
    """By sheet and row. The reader gives an error such as #DIV/0! as an empty cell."""
    errors: dict[tuple[str, int], list[tuple[int, str]]] = {}
    with ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > allowed:
            raise MemoryError
        if "xl/workbook.xml" not in archive.namelist():
            return errors
        links = ElementTree.XML(archive.read("xl/_rels/workbook.xml.rels"))
        targets = {link.attrib["Id"]: link.attrib["Target"] for link in links}
        for sheet in ElementTree.XML(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
            for to in (targets[v] for k, v in sheet.items() if k.endswith("}id") and v in targets):
                xml = archive.read(to[1:] if to[0] == "/" else f"xl/{to}")
                for letters, row, error in _ERROR_CELL.findall(xml) if b't="e"' in xml else ():
                    column = (
                        sum((letter - 64) * 26**at for at, letter in enumerate(letters[::-1])) - 1
                    )
                    place = sheet.attrib["name"], int(row)
                    errors.setdefault(place, []).append((column, error.decode()))
    return errors


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # the cap is lower already
        resource.setrlimit(resource.RLIMIT_AS, ((768 << 20) + 4 * int(sys.argv[2]),) * 2)
    try:
        pickle.dump(read(sys.argv[1], int(sys.argv[2])), sys.stdout.buffer)
    except Exception as error:
        sys.exit(TOO_LARGE if isinstance(error, MemoryError) or "Cell limit" in str(error) else 1)
