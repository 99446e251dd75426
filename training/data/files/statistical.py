"""SAS and Stata files."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa

from scarf_core.arrays import Floats
from scarf_core.errors import DataError
from scarf_core.schema import UNSEEN, Feature
from scarf_core.spelling import MISSING_WORDS, TRUTHS, name_key, text_key
from training.data.cells.number_text import parse_number
from training.data.files.source import Layout, Source
from training.data.files.typed import series_cells, typed_source
from training.data.limits import Allowance
from training.data.names import tidy_name

Labels = dict[int, str]
_CHUNK_ROWS = 2000
_CODE = re.compile(r"-\d+|9+[6-9]")  # as surveys and bureaus number "refused" or "no record"


def open_sas(file: BinaryIO, kind: Any, layout: Layout, allowance: Allowance) -> Source:
    def frames() -> Iterator[pd.DataFrame]:
        is_xport = kind == "xport"
        encoding = layout.encoding or ("cp1252" if is_xport else "infer")
        reader: Any
        with (
            _reading(),
            pd.read_sas(file, format=kind, encoding=encoding, chunksize=_CHUNK_ROWS) as reader,
        ):
            lengths = (
                [f["field_length"] for f in reader.fields]
                if is_xport
                else reader.column_data_lengths()
            )
            for frame in reader:
                for at, length in enumerate(lengths):
                    if (cells := frame.iloc[:, at]).dtype == np.float64:
                        # xport's 0 is read as its least float.
                        numbers = cells.mask(cells == 16.0**-65, 0).to_numpy()
                        frame.isetitem(at, _restored(numbers, int(length), is_xport))
                yield frame

    return _source(frames(), layout, allowance)


def _restored(numbers: Floats, length: int, is_xport: bool) -> Floats:
    """SAS cuts a number to its column's length. Each becomes the shortest decimal cut so."""
    if length >= 8:
        return numbers
    sizes, twos = abs(numbers), np.frexp(numbers)[1]
    # What the last stored bit is worth. xport counts in powers of 16, with one byte for them.
    steps = 2.0 ** (4 * np.ceil(twos / 4) + 8 - 8 * length if is_xport else twos + 11 - 8 * length)
    found = sizes
    with np.errstate(over="ignore"):
        for scale in 10.0 ** np.arange(15, -1, -1):
            nearest = np.round((sizes + steps / 2) * scale) / scale
            found = np.where((sizes <= nearest) & (nearest < sizes + steps), nearest, found)
    return np.where(sizes == np.floor(sizes), numbers, np.copysign(found, numbers))


def open_stata(path: Path, layout: Layout, allowance: Allowance) -> Source:
    def frames() -> Iterator[pd.DataFrame]:
        labels = _labels_to_read(path, layout)
        with _reading(), _stata_reader(path) as reader:
            for frame in reader:
                for name, named in labels.items():
                    cells = frame[name].to_numpy()  # its own scalars, since a float32 must stay one
                    frame[name] = pd.Series([named.get(x, x) for x in cells], frame.index, object)
                yield frame

    return _source(frames(), layout, allowance)


def _stata_reader(path: Path) -> Any:
    return pd.read_stata(path, chunksize=_CHUNK_ROWS, convert_categoricals=False, compression=None)


def _labels_to_read(path: Path, layout: Layout) -> dict[str, Labels]:
    """By column, the value labels that replace their numbers. The others only comment on them."""
    with _reading(), _stata_reader(path) as reader:
        sets, names = reader.value_labels(), reader.variable_labels()
        # pandas has no public name for which column has which set of labels.
        labels = {n: sets[s] for n, s in zip(names, reader._lbllist, strict=True) if s in sets}
        seen: defaultdict[str, set[Any]] = defaultdict(set)
        for frame in reader if labels else ():
            for name, named in labels.items():
                if len(seen[name]) <= 2 * len(named):
                    seen[name].update(frame[name].dropna().unique())
    features = {name_key(feature.name): feature for feature in layout.inputs}
    gaps = {*MISSING_WORDS - {"none"}, *map(text_key, layout.missing_words)}
    for name, named in labels.items():
        if feature := features.get(name_key(name)):
            labels[name] = _as_trained(named, feature, gaps)
        elif 2 * len(seen[name].intersection(named)) < len(seen[name]):
            labels[name] = _of_gaps(named, gaps)
    return {name: named for name, named in labels.items() if named}


def _of_gaps(labels: Mapping[int, str], gaps: set[str]) -> Labels:
    return {
        n: text for n, text in labels.items() if _CODE.fullmatch(str(n)) or text_key(text) in gaps
    }


def _as_trained(labels: Labels, feature: Feature, gaps: set[str]) -> Labels:
    """A few applications cannot show what a column holds, so the version's reading decides."""
    if feature.kind == "category":
        return {
            n: text
            for n, text in labels.items()
            if text_key(text) in feature.levels or feature.code(int(n)) == UNSEEN
        }
    if all(parse_number(t) or (feature.is_flag and text_key(t) in TRUTHS) for t in labels.values()):
        return labels
    return _of_gaps(labels, gaps.union(feature.missing_markers))


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # these readers have no error of their own
        cause = "is damaged, or needs --encoding"
        raise DataError(f"The SAS or Stata file {cause}. Export it as CSV.") from error


def _source(frames: Iterator[pd.DataFrame], layout: Layout, allowance: Allowance) -> Source:
    def cells(frame: pd.DataFrame) -> list[pa.Array]:
        if "" in frame.columns:  # which pandas gives for some files that SAS did not write
            raise DataError("The SAS file's column names cannot be read. Export it as CSV.")
        allowance.spend(int(frame.memory_usage(deep=True).sum()))
        return [series_cells(series, layout.keeps_times) for _, series in frame.items()]

    first = next(frames, pd.DataFrame())
    return typed_source(map(tidy_name, first.columns), map(cells, chain([first], frames)))
