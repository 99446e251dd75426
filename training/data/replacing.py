"""Tells an earlier result, which may be written over, from any other file."""

import csv
import gzip
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

_LONGEST_HEADER = 1 << 20
# Scores, an export and a comparison: a column that only it has, and its last column.
_RESULTS = {"referral_causes": "rules", "model_checksum": "matured", "decision_a": "fitted"}


def is_earlier_result(columns: Sequence[str], path: Path) -> bool:
    """Whether it has these `columns` or another result's, and none that a person added after."""
    try:
        found = _columns(path)
    except (OSError, EOFError, ValueError, csv.Error, pa.ArrowException):
        return False
    return found == list(columns) or any(
        mark in found and found[-1] in (last, *columns) for mark, last in _RESULTS.items()
    )


def _columns(path: Path) -> list[str]:
    with path.open("rb") as file:
        start = file.read(4)
        if start == b"PAR1":
            return list(pq.read_schema(file).names)
    with gzip.open(path) if start.startswith(b"\x1f\x8b") else path.open("rb") as file:
        line = file.readline(_LONGEST_HEADER).decode()
    return next(csv.reader([line], delimiter="\t" if "\t" in line else ","))
