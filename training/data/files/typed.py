"""Parquet files and data frames, whose columns already have names and types."""

import math
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from scarf_core.arrays.widening import is_narrow, widen
from training.data.cells.number_text import STORED_NUMBER
from training.data.files.source import CellBatch, Source, batch_rows, check_width
from training.data.limits import Allowance
from training.data.names import tidy_name, unique_names


def open_parquet(file: BinaryIO, allowance: Allowance, keeps_times: bool) -> Source:
    layout = pq.read_metadata(file)
    groups = map(layout.row_group, range(layout.num_row_groups))
    chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
    allowance.spend(
        sum(max(chunk.total_uncompressed_size, 4 * chunk.num_values) for chunk in chunks)
    )
    # Parquet stores repeated text once, so its size is checked before it is copied into every row:
    # from its dictionary if it has one, and otherwise by reading a few rows at a time.
    other = {field.path for field in layout.schema if field.path != field.name or field.length > 32}
    other |= {chunk.path_in_schema for chunk in chunks if "DELTA_BYTE_ARRAY" in chunk.encodings}
    coded = {chunk.path_in_schema for chunk in chunks if chunk.has_dictionary_page} - other
    parquet = pq.ParquetFile(file, read_dictionary=coded, buffer_size=1 << 20, pre_buffer=False)
    schema = parquet.schema_arrow
    for path in other:
        sizes = [chunk.total_uncompressed_size for chunk in chunks if chunk.path_in_schema == path]
        for few in parquet.iter_batches(1 + (128 << 20) // max([1 << 12, *sizes]), columns=[path]):
            allowance.spend(few.nbytes)

    def parts() -> Iterator[list[pa.Array]]:
        for batch in parquet.iter_batches(batch_rows(len(schema)), use_threads=False):
            batch.validate(full=True)
            for column in filter(lambda cells: pa.types.is_dictionary(cells.type), batch.columns):
                lengths = pc.binary_length(column.dictionary).take(column.indices)
                allowance.spend(pc.sum(lengths, min_count=0).as_py())
            yield [_text_or_numbers(column, keeps_times) for column in batch.columns]

    stored = []
    with suppress(ValueError, LookupError, TypeError):  # pandas notes its types, where it wrote
        noted = schema.pandas_metadata["columns"]
        stored = [tidy_name(note["name"]) for note in noted if note["pandas_type"] == "categorical"]
    return typed_source(map(tidy_name, schema.names), parts(), stored)


def open_frame(frame: pd.DataFrame) -> Source:
    cells = ([series_cells(series) for _, series in part.items()] for part in [frame])
    return typed_source(map(str, frame.columns), cells, map(str, frame.select_dtypes("category")))


def widened_table(table: Any) -> Any:
    """An array or a frame that can be cast to float64 without changing what its numbers mean."""
    if isinstance(table, pd.DataFrame):
        return table.apply(lambda cells: widened_table(cells.to_numpy()))
    if isinstance(table, np.ndarray) and is_narrow(table.dtype):
        return widen(table)
    if isinstance(table, list | tuple):
        return [*map(widened_table, table)]
    return float(str(table)) if isinstance(table, np.float32 | np.float16) else table


def typed_source(
    names: Iterable[str], parts: Iterable[list[pa.Array]], categories: Iterable[str] = ()
) -> Source:
    def batches() -> Generator[CellBatch, None, None]:
        last = 0
        for columns in parts:
            first, last = last + 1, last + max(map(len, columns), default=0)
            yield CellBatch(columns, np.arange(first, last + 1, dtype=np.int64), {})

    check_width(len(header := list(names)))
    return Source(unique_names(header), batches(), [], categories=frozenset(categories))


def cell_text(value: object) -> str:
    """A cell of a column that mixes types, as text from which it can be read back exactly."""
    if isinstance(value, np.float32 | np.float16):
        value = float(str(value))  # as `widen` does
    if isinstance(value, float | np.floating | Decimal):
        if (number := float(value)).is_integer() and abs(number) < 1e16:
            return str(int(number))
        return "" if math.isnan(number) else f"{STORED_NUMBER}{number!r}"
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None else str(value)


def series_cells(series: "pd.Series[Any]", keeps_times: bool = False) -> pa.Array:
    if isinstance(series.dtype, pd.SparseDtype):
        series = pd.Series(series.to_numpy())
    if series.dtype != object and not series.dtype.name.startswith("period"):
        try:
            return _text_or_numbers(pa.array(series, from_pandas=True), keeps_times)
        except (pa.ArrowException, TypeError):
            series = series.astype(object)
    texts = (
        "" if absent else cell_text(value).encode(errors="replace").decode()
        for value, absent in zip(series, series.isna(), strict=True)
    )
    return pa.array(texts, pa.large_string())


def _text_or_numbers(cells: pa.Array, keeps_times: bool) -> pa.Array:
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    # A direct cast misses the decimal that was meant. For float32 this is `widen`, but faster.
    if pa.types.is_decimal(cells.type) or pa.types.is_float32(cells.type):
        cells = cells.cast(pa.string()).cast(pa.float64())
    if pa.types.is_floating(cells.type):
        return pa.array(widen(cells.to_numpy(zero_copy_only=False)), from_pandas=True)
    if pa.types.is_integer(cells.type):
        return cells
    if pa.types.is_timestamp(cells.type):
        if keeps_times:  # without its zone, Arrow gives the time in UTC
            return cells.cast(pa.timestamp(cells.type.unit)).cast(pa.large_string())
        cells = cells.cast(pa.date32(), safe=False)
    if cells.type in (pa.string(), pa.large_string(), pa.date32(), pa.bool_()):
        return cells.cast(pa.large_string())
    return pa.array(map(cell_text, cells.to_pylist()), pa.large_string())
