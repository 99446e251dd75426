"""Parquet, SAS and Stata files and data frames, whose columns already have names and types."""

import math
import warnings
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from scarf_core.errors import DataError
from training.data.cells.number_text import STORED_NUMBER
from training.data.files.source import CellBatch, Source, batch_rows, check_width
from training.data.limits import Allowance
from training.data.names import tidy_name, unique_names


def open_parquet(file: BinaryIO, allowance: Allowance) -> Source:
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
            yield [_text_or_numbers(column) for column in batch.columns]

    stored = []
    with suppress(ValueError, LookupError, TypeError):  # pandas notes its types, where it wrote
        noted = schema.pandas_metadata["columns"]
        stored = [tidy_name(note["name"]) for note in noted if note["pandas_type"] == "categorical"]
    return _source(map(tidy_name, schema.names), parts(), stored)


def open_statistical(
    file: BinaryIO, kind: Any, encoding: str | None, allowance: Allowance
) -> Source:
    def frames() -> Iterator[pd.DataFrame]:
        warnings.filterwarnings("ignore", category=pd.errors.CategoricalConversionWarning)
        usual = "cp1252" if kind == "xport" else "infer"
        sas = partial(pd.read_sas, format=kind, encoding=encoding or usual)
        try:
            with (pd.read_stata if kind == "Stata" else sas)(file, chunksize=2000) as reader:
                yield from reader
        except Exception as error:  # these readers have no error of their own
            cause = "is damaged, has two values with one label, or needs --encoding"
            raise DataError(f"The SAS or Stata file {cause}. Export it as CSV.") from error

    def cells(frame: pd.DataFrame) -> list[pa.Array]:
        if "" in frame.columns:  # which pandas gives for some files that SAS did not write
            raise DataError("The SAS file's column names cannot be read. Export it as CSV.")
        # A Stata column may label only some values, and xport's 0 is read as its least float.
        frame = frame.astype(dict.fromkeys(frame.select_dtypes("category"), object))
        allowance.spend(int(frame.memory_usage(deep=True).sum()))
        return [_series_cells(series.mask(series == 16.0**-65, 0)) for _, series in frame.items()]

    first = next(rest := frames(), pd.DataFrame())
    return _source(map(tidy_name, first.columns), map(cells, chain([first], rest)))


def open_frame(frame: pd.DataFrame) -> Source:
    cells = ([_series_cells(series) for _, series in part.items()] for part in [frame])
    return _source(map(str, frame.columns), cells, map(str, frame.select_dtypes("category")))


def _source(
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
    if isinstance(value, float | np.floating | Decimal):
        if (number := float(value)).is_integer() and abs(number) < 1e16:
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
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_decimal(cells.type):  # a direct cast is not correctly rounded
        cells = cells.cast(pa.string()).cast(pa.float64())
    if pa.types.is_floating(cells.type):
        return pc.if_else(pc.is_nan(wide := cells.cast(pa.float64())), None, wide)
    if pa.types.is_integer(cells.type):
        return cells
    if pa.types.is_timestamp(cells.type):
        cells = cells.cast(pa.date32(), safe=False)
    if cells.type in (pa.string(), pa.large_string(), pa.date32(), pa.bool_()):
        return cells.cast(pa.large_string())
    return pa.array(map(cell_text, cells.to_pylist()), pa.large_string())
