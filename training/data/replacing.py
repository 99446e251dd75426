"""Tells an earlier result, which may be written over, from any other file."""

import csv
import gzip
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

_LONGEST_HEADER = 1 << 20


def is_earlier_result(columns: Sequence[str], path: Path) -> bool:
    """Whether it has most of `columns`, and none that a person added after them."""
    try:
        found = _columns(path)
    except (OSError, EOFError, ValueError, csv.Error, pa.ArrowException):
        return False
    return bool(found) and found[-1] in columns and 2 * len({*found} & {*columns}) >= len(columns)


def _columns(path: Path) -> list[str]:
    with path.open("rb") as file:
        start = file.read(4)
        if start == b"PAR1":
            return list(pq.read_schema(file).names)
    with gzip.open(path) if start.startswith(b"\x1f\x8b") else path.open("rb") as file:
        line = file.readline(_LONGEST_HEADER).decode()
    return next(csv.reader([line], delimiter="\t" if "\t" in line else ","))
