"""Writes results in pieces to a file that appears once complete, and replaces only a result."""

import csv
import gzip
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from model_store.drafts import check_replaceable, drafted_file
from scarf_core.errors import SettingsError

_WORKBOOKS = (".xls", ".xlsx", ".xlsm", ".xlsb", ".ods")
_LONGEST_HEADER = 1 << 20
# Scores, the two exports and a comparison: a column that only it has, and its last column.
_RESULTS = {
    "referral_causes": "rules",
    "model_checksum": "matured",
    "ledger_version": "ledger_loss",
    "decision_a": "fitted",
}


class TableWriter:
    """CSV, or by the name's ending TSV, gzip or Parquet. Use it in a `with` block."""

    def __init__(self, path: Path, columns: Sequence[str], private: bool = True) -> None:
        name = path.name.lower()
        if name.endswith(_WORKBOOKS):
            raise SettingsError(
                f"Cannot write the workbook {path.name}. "
                "End the name in .csv, which spreadsheets open, or in .tsv, .csv.gz or .parquet."
            )
        check_replaceable(path, partial(_is_earlier_result, columns))
        self._path, self._columns, self._private = path, list(columns), private
        self._is_parquet, self._is_gzip = name.endswith((".parquet", ".pq")), name.endswith(".gz")
        self._separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
        self._parquet: pq.ParquetWriter | None = None

    def __enter__(self) -> Self:
        with ExitStack() as layers:
            self._file = layers.enter_context(drafted_file(self._path, self._private))
            self._out: BinaryIO | gzip.GzipFile = self._file
            if self._is_gzip:
                self._out = layers.enter_context(gzip.GzipFile("", "wb", 6, self._file, 0))
            if self._is_parquet:
                layers.callback(self._finish_parquet)
            else:
                self._write_text([pa.array([name]) for name in self._columns])
            self._layers = layers.pop_all()
        return self

    def write(self, values: Mapping[str, Sequence[Any] | NDArray[Any]]) -> None:
        arrays = [pa.array(values[name], from_pandas=True) for name in self._columns]
        if self._is_parquet:
            self._write_parquet(arrays)
        else:
            self._write_text(arrays)

    def __exit__(self, *failure: Any) -> None:
        self._layers.__exit__(*failure)

    def _finish_parquet(self) -> None:
        if self._parquet is None:
            self._write_parquet([pa.array([]) for _ in self._columns])
        assert self._parquet is not None
        self._parquet.close()

    def _write_parquet(self, arrays: list[pa.Array]) -> None:
        arrays = [a.cast(pa.string()) if pa.types.is_null(a.type) else a for a in arrays]
        table = pa.table(arrays, names=self._columns)
        if self._parquet is None:
            self._parquet = pq.ParquetWriter(self._file, table.schema)
        self._parquet.write_table(table.cast(self._parquet.schema))

    def _write_text(self, arrays: list[pa.Array]) -> None:
        cells = [_as_cells(array) for array in arrays]
        lines = pc.binary_join_element_wise(*cells, self._separator).to_pylist()
        self._out.write("".join((line or '""') + "\n" for line in lines).encode())


def _as_cells(array: pa.Array) -> pa.Array:
    text = array.cast(pa.string()).fill_null("")
    if pa.types.is_floating(array.type) or pa.types.is_integer(array.type):
        return text
    is_formula = pc.and_not(
        pc.match_substring_regex(text, r"^(\s*[=+\-@]|[\t\r])"),
        pc.match_substring_regex(text, r"^-[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?$"),
    )
    text = pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    # Semicolons too: a spreadsheet that splits on them would start a new cell there.
    return pc.if_else(pc.match_substring_regex(text, r'[",;\t\r\n]'), quoted, text)


def _is_earlier_result(columns: Sequence[str], path: Path) -> bool:
    """Whether it has these `columns` or another result's, and none that a person added after."""
    try:
        found = _header(path)
    except (OSError, EOFError, ValueError, csv.Error, pa.ArrowException):
        return False
    return found == list(columns) or any(
        mark in found and found[-1] in (last, *columns) for mark, last in _RESULTS.items()
    )


def _header(path: Path) -> list[str]:
    with path.open("rb") as file:
        start = file.read(4)
        if start == b"PAR1":
            return list(pq.read_schema(file).names)
    with gzip.open(path) if start.startswith(b"\x1f\x8b") else path.open("rb") as file:
        line = file.readline(_LONGEST_HEADER).decode()
    return next(csv.reader([line], delimiter="\t" if "\t" in line else ","))
