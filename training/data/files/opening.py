"""Opens a table by what it holds, whatever its name ends in."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from zlib import error as zlib_error

import pyarrow as pa

from scarf_core.errors import DataError
from training.data.files.delimited import open_delimited
from training.data.files.source import Source
from training.data.files.typed import open_parquet
from training.data.files.workbook import open_workbook

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@contextmanager
def open_table(path: Path, expected: Collection[str], sheet: str | None) -> Iterator[Source]:
    """`expected` names help to find the header. A fault while reading becomes a `DataError`."""
    if not path.is_file():
        found = "is not a regular file" if path.exists() else "does not exist"
        raise DataError(f"{path} {found}. Give the path of a CSV, Parquet or Excel file.")
    try:
        with ExitStack() as opened:
            file = opened.enter_context(path.open("rb"))
            start = file.read(4)
            file.seek(0)
            if start in _WORKBOOKS:
                yield open_workbook(file, expected, sheet)
            elif start == b"PAR1":
                yield open_parquet(file)
            else:
                yield open_delimited(file, expected, opened)
    except PermissionError:
        raise DataError(f"You have no permission to read {path}.") from None
    except (OSError, EOFError, UnicodeError, zlib_error, pa.ArrowException):
        raise DataError(f"{path.name} is damaged or cut short. Export or copy it again.") from None
