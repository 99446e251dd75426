"""Writes results in pieces to a file that appears only once it is complete."""

import gzip
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import TracebackType
from typing import Any, BinaryIO, Self
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from scarf_core.errors import SettingsError

_WORKBOOKS = (".xls", ".xlsx", ".xlsm", ".xlsb", ".ods")


class TableWriter:
    """CSV, or by the name's ending TSV, gzip or Parquet. Use it in a `with` block."""

    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        name = path.name.lower()
        if name.endswith(_WORKBOOKS):
            raise SettingsError(
                f"Cannot write the workbook {path.name}. "
                "End the name in .csv, which spreadsheets open, or in .tsv, .csv.gz or .parquet."
            )
        if path.exists() and not path.is_file():
            raise SettingsError(f"{path} is a folder or a device. Give the name of a file.")
        self._path, self._columns = path.resolve(), list(columns)
        self._draft = self._path.with_name(f".{uuid4().hex}.part")
        self._is_parquet, self._is_gzip = name.endswith((".parquet", ".pq")), name.endswith(".gz")
        self._separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
        self._parquet: pq.ParquetWriter | None = None
        self._layers = ExitStack()

    def __enter__(self) -> Self:
        with self._faults_reported():
            self._file = self._draft.open("xb")
        self._out: BinaryIO | gzip.GzipFile = self._file
        if self._is_gzip:
            self._out = self._layers.enter_context(gzip.GzipFile("", "wb", 6, self._file, 0))
        if not self._is_parquet:
            self._write_text([pa.array([name]) for name in self._columns])
        return self

    def write(self, values: Mapping[str, Sequence[Any] | NDArray[Any]]) -> None:
        arrays = [pa.array(values[name], from_pandas=True) for name in self._columns]
        with self._faults_reported():
            if self._is_parquet:
                self._write_parquet(arrays)
            else:
                self._write_text(arrays)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            with self._faults_reported():
                with self._file:
                    if self._is_parquet and self._parquet is None:
                        self._write_parquet([pa.array([]) for _ in self._columns])
                    self._layers.close()
                    self._file.flush()
                    os.fsync(self._file.fileno())
                if error is None:
                    self._draft.replace(self._path)
        finally:
            self._draft.unlink(missing_ok=True)

    def _write_parquet(self, arrays: list[pa.Array]) -> None:
        arrays = [a.cast(pa.string()) if pa.types.is_null(a.type) else a for a in arrays]
        table = pa.table(arrays, names=self._columns)
        if self._parquet is None:
            self._parquet = self._layers.enter_context(pq.ParquetWriter(self._file, table.schema))
        self._parquet.write_table(table.cast(self._parquet.schema))

    def _write_text(self, arrays: list[pa.Array]) -> None:
        cells = [_as_cells(array) for array in arrays]
        lines = pc.binary_join_element_wise(*cells, self._separator).to_pylist()
        self._out.write("".join((line or '""') + "\n" for line in lines).encode())

    @contextmanager
    def _faults_reported(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SettingsError(
                f"Cannot write {self._path}: {error.strerror}. "
                "Check that its folder exists, is writable and has room."
            ) from None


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
