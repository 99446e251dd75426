"""Applications to score, from a file of any length or from a data frame."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from scarf_core.errors import DataError, FeatureError, SettingsError
from scarf_core.schema import MAX_TEXT_LENGTH, Feature, Schema, nearest_name
from training.data.cells.column import Column
from training.data.cells.numbers import AMBIGUITY, DecimalEvidence, NumberCells, read_numbers
from training.data.files.opening import open_table
from training.data.files.source import Batch, Source
from training.data.files.typed import cell_text, open_frame
from training.data.inference.features import unit_warnings
from training.data.loan_table import Floats, Ints, Mask
from training.data.names import NameIndex, is_unnamed, listed, name_key, names_a_serial, names_an_id
from training.data.rules import check_decimal

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows. One whose index is in `problems` could not be read, and is all NaN."""

    rows: Floats
    lines: Ints
    ids: list[str] | None
    problems: dict[int, str]


@dataclass
class ApplicationStream:
    """Holds the file open only while it is iterated, after which `warnings` is complete."""

    path: Path
    schema: Schema
    id_column: str | None
    decimal: str | None
    sheet: str | None
    chunk_rows: int
    warnings: list[str]

    def __iter__(self) -> Iterator[Chunk]:
        with _open(self.path, self.schema, self.sheet) as source:
            self.warnings = source.warnings
            coder = RowCoder(source, self.schema, self.decimal)
            for batch in source.batches:
                rows, problems = coder.code(batch)
                ids = None
                if self.id_column is not None:
                    cells = batch.columns[source.names.index(self.id_column)]
                    ids = [cell_text(cell).strip() for cell in cells.to_pylist()]
                for start in range(0, len(rows), self.chunk_rows):
                    part = slice(start, start + self.chunk_rows)
                    yield Chunk(
                        rows[part],
                        batch.lines[part],
                        None if ids is None else ids[part],
                        {
                            row - start: why
                            for row, why in problems.items()
                            if start <= row < part.stop
                        },
                    )


def read_applications(
    path: Path,
    schema: Schema,
    *,
    id_column: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    chunk_rows: int = 20_000,
) -> ApplicationStream:
    """Checks the header at once. A chunk has at most `chunk_rows` rows."""
    check_decimal(decimal)
    if chunk_rows < 1:
        raise SettingsError("chunk_rows must be at least 1.")
    with _open(path, schema, sheet) as source:
        RowCoder(source, schema, decimal)
    if id_column is None:
        id_column = _find_id_column(source.names, schema)
    else:
        id_column = NameIndex(source.names).require(id_column, "the id option")
    return ApplicationStream(path, schema, id_column, decimal, sheet, chunk_rows, source.warnings)


def code_frame(frame: "pd.DataFrame", schema: Schema) -> Floats:
    """Raises `DataError` for the first row that cannot be read."""
    source = open_frame(frame)
    rows, problems = RowCoder(source, schema, None).code(next(source.batches))
    if problems:
        raise DataError(problems[min(problems)])
    return rows


def _open(path: Path, schema: Schema, sheet: str | None) -> AbstractContextManager[Source]:
    return open_table(path, [feature.name for feature in schema.inputs], sheet)


def _find_id_column(names: list[str], schema: Schema) -> str | None:
    used = {name_key(name) for name in (*schema.positions, *schema.protected, schema.target)}
    ignored = {name_key(name) for name in schema.ignored}
    candidates = [
        name
        for name in names
        if name_key(name) not in used
        and (names_an_id(name) or names_a_serial(name))
        and (not is_unnamed(name) or name_key(name) in ignored)
        and name_key(name) != "ssn"
    ]
    return min(
        candidates,
        key=lambda name: (not names_an_id(name), name_key(name) not in ignored),
        default=None,
    )


Faults = list[tuple[Mask, str]]
_NOT_A_NUMBER = "something other than a finite number. Write a number, or leave the cell empty."
_TOO_LONG = f"text of over {MAX_TEXT_LENGTH} characters. Write a category, or leave the cell empty."


class RowCoder:
    def __init__(self, source: Source, schema: Schema, decimal: str | None) -> None:
        self._source, self._inputs = source, schema.inputs
        self._decimals = DecimalEvidence(decimal, source.separator)
        self._positions = _positions(source.names, [feature.name for feature in schema.inputs])

    def code(self, batch: Batch) -> tuple[Floats, dict[int, str]]:
        """The coded rows, and what is wrong with those that are all NaN."""
        columns = [
            Column.of(feature.name, batch.columns[position])
            for feature, position in zip(self._inputs, self._positions, strict=True)
        ]
        numbers = {}
        for feature, column in zip(self._inputs, columns, strict=True):
            if feature.kind == "number":
                numbers[feature.name] = read_numbers(column, feature.missing_markers)
                self._decimals.add(feature.name, numbers[feature.name])
        rows = np.empty((len(batch.lines), len(columns)))
        problems = dict(batch.problems)
        for place, (feature, column) in enumerate(zip(self._inputs, columns, strict=True)):
            if feature.kind == "number":
                values, faults = self._code_numbers(feature.name, numbers[feature.name])
            else:
                values, faults = _code_categories(feature, column)
            rows[:, place] = values[column.index]
            for cells, fault in faults:
                for row in np.flatnonzero(cells[column.index]).tolist():
                    where = f"{self._source.unit.capitalize()} {batch.lines[row]}"
                    problems.setdefault(row, f"{where}, column {feature.name!r}, has {fault}")
        rows[list(problems)] = np.nan
        return rows, dict(sorted(problems.items()))

    def _code_numbers(self, name: str, cells: NumberCells) -> tuple[Floats, Faults]:
        warnings = self._source.warnings
        warnings += [warning for warning in unit_warnings(name, cells) if warning not in warnings]
        faults = [(cells.unreadable, _NOT_A_NUMBER)]
        if (mark := self._decimals.mark(name, cells)) is None:
            faults.append((cells.ambiguous, AMBIGUITY))
        return cells.values(mark), faults


def _code_categories(feature: Feature, column: Column) -> tuple[Floats, Faults]:
    values = np.full(len(column.texts), np.nan)
    refused = np.zeros(len(values), dtype=bool)
    for place, text in enumerate(column.texts):
        try:
            values[place] = feature.code(text)
        except FeatureError:
            refused[place] = True
    return values, [(refused, _TOO_LONG)]


def _positions(names: list[str], wanted: list[str]) -> list[int]:
    index = NameIndex(names)
    found = [index.find(name) for name in wanted]
    # Where a model tells `Age` from `age`, one column cannot stand for both.
    exact = set(names).intersection(wanted)
    absent = [
        name
        for name, match in zip(wanted, found, strict=True)
        if match is None or (match != name and match in exact)
    ]
    if absent:
        nearest = nearest_name(absent[0], set(names).difference(found))
        hint = f" The nearest to {absent[0]!r} is {nearest[:60]!r}." if nearest else ""
        is_header = len(absent) < len(wanted)  # otherwise the names may be an applicant's values
        raise DataError(
            f"The table lacks the column(s) {listed(absent)}, which the model reads."
            f"{hint if is_header else ''} Add or rename them; empty cells count as missing."
        )
    positions = {name: position for position, name in enumerate(names)}
    return [positions[name] for name in found if name is not None]
