"""A table that is packed with gzip, or is the only one in a zip."""

import gzip
from io import BufferedReader
from pathlib import PurePosixPath
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from scarf_core.errors import DataError
from training.data.limits import Allowance

_WORKBOOK_PARTS = ("[content_types].xml", "xl/", "mimetype")
_ENCRYPTED = 1  # among a member's flags


def unpacked(file: BufferedReader) -> tuple[Any, str]:
    """A stream of the table's bytes, and the name of its packing if it has one."""
    start = file.peek(4)
    if start.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=file), "gzip"
    if start.startswith(b"PK\x03\x04"):
        try:
            archive = ZipFile(file)
            if not any(name.lower().startswith(_WORKBOOK_PARTS) for name in archive.namelist()):
                return archive.open(_table_in(archive)), "a zip"
        except (NotImplementedError, ValueError):
            raise BadZipFile from None
        file.seek(0)
    return file, ""


def _table_in(archive: ZipFile) -> ZipInfo:
    # macOS adds hidden files to every zip, and people add notes.
    members = [(PurePosixPath(m.filename), m) for m in archive.infolist() if m.file_size]
    files = [(path, member) for path, member in members if not path.name.startswith(".")]
    tables = [pair for pair in files if pair[0].suffix.lower() in (".csv", ".tsv")] or files
    if len(tables) != 1:
        raise DataError(
            f"The zip holds {len(tables):,} files that could be the table. Unpack it, and give "
            "the path of one."
        )
    _, table = tables[0]
    # Python unpacks the other methods without a bound on memory.
    if table.flag_bits & _ENCRYPTED or table.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise DataError("The zip has a password or an unusual compression. Unpack it first.")
    Allowance(table.compress_size).spend(table.file_size)
    return table
