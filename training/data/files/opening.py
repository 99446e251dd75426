"""Opens a table by what it holds, whatever its name ends in."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile
from zlib import error as zlib_error

import pyarrow as pa

from scarf_core.errors import DataError
from training.data.files.archive import unpacked
from training.data.files.delimited import open_delimited
from training.data.files.source import Layout, Source
from training.data.files.statistical import open_sas, open_stata
from training.data.files.typed import open_parquet
from training.data.files.workbook import open_workbook
from training.data.limits import Allowance
from training.data.rules import check_encoding

_READ = "CSV or TSV (plain, gzip or zip), Parquet, xls, xlsx, SAS or Stata"
_SIGNATURES = {
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "Parquet": rb"PAR1\x15",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIBRARY ",
    "Stata": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01",
    "ARFF": rb"(?i)(\s|%.*\n)*@relation\s",
    "HTML or XML": rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|html|!doctype|table)",
    "JSON": rb'(\xef\xbb\xbf)?\s*(\[\s*)?(\{\s*"|\[\s*\[)',
    "SAS transport version 8": rb"HEADER RECORD\*{7}LIBV8",
    "SPSS": rb"\$FL[23]",
    "R data": rb"RD[XA]\d\n|X\n\0\0\0",
    "PDF": rb"%PDF",
    "an archive": rb"BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|\x28\xb5\x2f\xfd|Rar!|(?s:.{257})ustar[\0 ]",
}


@contextmanager
def open_table(path: Path, expected: Collection[str], layout: Layout) -> Iterator[Source]:
    """`expected` names help to find the header. A fault while reading becomes a `DataError`."""
    check_encoding(layout.encoding)
    if not path.is_file():
        found = "is not a regular file" if path.exists() else "does not exist"
        raise DataError(f"{path} {found}. Give the path of a file of {_READ}.")
    try:
        with path.open("rb") as file:
            allowance, (stream, packing) = Allowance(path.stat().st_size), unpacked(file)
            start = stream.read(1 << 16)
            while packing and stream.read(1 << 20):
                Allowance(file.tell()).spend(stream.tell())  # as it goes, to stop a bomb early
            stream.seek(0)
            kind = next((n for n, mark in _SIGNATURES.items() if re.match(mark, start)), None)
            match f"{kind} in {packing}" if kind and packing else kind:
                case None:
                    yield open_delimited(stream, expected, layout)
                case "workbook":
                    yield open_workbook(path, expected, layout, allowance)
                case "Parquet":
                    yield open_parquet(file, allowance, layout.keeps_times)
                case "sas7bdat" | "xport" as kind:
                    yield open_sas(file, kind, layout, allowance)
                case "Stata":
                    yield open_stata(path, layout, allowance)
                case other:
                    raise DataError(f"{path.name} is {other}, not a known format. Use {_READ}.")
    except PermissionError:
        raise DataError(f"You have no permission to read {path}.") from None
    except UnicodeError:
        raise DataError(f"Part of {path.name} is in another encoding. Check --encoding.") from None
    except (OSError, EOFError, zlib_error, BadZipFile, pa.ArrowException):
        raise DataError(f"{path.name} is damaged or cut short. Export or copy it again.") from None
