"""Codes a table's rows for a trained model, as the service would code them."""

import numpy as np

from scarf_core.errors import DataError, FeatureError
from scarf_core.schema import MAX_TEXT_LENGTH, Feature, Schema, nearest_name
from training.tables.cells.column import Column
from training.tables.cells.numbers import AMBIGUITY, DecimalEvidence, NumberCells, read_numbers
from training.tables.files.source import Batch, Source
from training.tables.inference.features import unit_warnings
from training.tables.loan_table import Floats, Mask
from training.tables.names import NameIndex, listed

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
