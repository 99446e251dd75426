"""Parquet files and data frames, whose columns already have names and types."""

import math
from collections.abc import Generator
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from training.data.cells.number_text import STORED_NUMBER
from training.data.files.source import Batch, Source, batch_rows, check_width
from training.data.names import tidy_name, unique_names

if TYPE_CHECKING:
    import pandas as pd


def open_parquet(file: BinaryIO) -> Source:
    parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    names = [tidy_name(name) for name in parquet.schema_arrow.names]
    check_width(len(names))

    def batches() -> Generator[Batch, None, None]:
        first = 1
        for batch in parquet.iter_batches(batch_rows(len(names)), use_threads=False):
            batch.validate(full=True)
            lines = np.arange(first, first + len(batch), dtype=np.int64)
            yield Batch([_text_or_numbers(column) for column in batch.columns], lines)
            first += len(batch)

    return Source(unique_names(names), batches())


def open_frame(frame: "pd.DataFrame") -> Source:
    check_width(frame.shape[1])

    def batches() -> Generator[Batch, None, None]:
        columns = [_series_cells(series) for _, series in frame.items()]
        yield Batch(columns, np.arange(1, len(frame) + 1, dtype=np.int64))

    return Source(unique_names([str(name) for name in frame.columns]), batches())


def cell_text(value: object) -> str:
    """A cell of a column that mixes types, as text from which it can be read back exactly."""
    if isinstance(value, str):
        return value
    if isinstance(value, float | np.floating | Decimal):
        number = float(value)
        if number.is_integer() and abs(number) < 1e16:
            return str(int(number))
        return "" if math.isnan(number) else f"{STORED_NUMBER}{number!r}"
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None else str(value)


def _series_cells(series: "pd.Series[Any]") -> pa.Array:
    if series.dtype != object and not series.dtype.name.startswith("period"):
        try:
            return _text_or_numbers(pa.array(series, from_pandas=True))
        except (pa.ArrowException, TypeError):
            series = series.astype(object)
    texts = (
        "" if absent else cell_text(value).encode(errors="replace").decode()
        for value, absent in zip(series, series.isna(), strict=True)
    )
    return pa.array(texts, pa.large_string())


def _text_or_numbers(cells: pa.Array) -> pa.Array:
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_decimal(cells.type):  # a direct cast is not correctly rounded
        cells = cells.cast(pa.string()).cast(pa.float64())
    if pa.types.is_floating(cells.type):
        cells = cells.cast(pa.float64())
        return pc.if_else(pc.is_nan(cells), None, cells)
    if pa.types.is_integer(cells.type):
        return cells
    if pa.types.is_timestamp(cells.type):
        cells = cells.cast(pa.date32(), safe=False)
    if cells.type in (pa.string(), pa.large_string(), pa.date32(), pa.bool_()):
        return cells.cast(pa.large_string())
    return pa.array(map(cell_text, cells.to_pylist()), pa.large_string())
