"""Codes a file's rows as a version's training table was coded."""

import numpy as np

from scarf_core.arrays import Bools, Floats
from scarf_core.errors import DataError, FeatureError
from scarf_core.rules.formulas import Formulas
from scarf_core.schema import MAX_TEXT_LENGTH, DecimalMark, Feature, Schema
from scarf_core.spelling import listed, nearest_name
from training.data.cells.column import Column
from training.data.cells.numbers import (
    AMBIGUITY,
    OTHER_MARK,
    DecimalEvidence,
    NumberCells,
    read_numbers,
)
from training.data.cells.units import MIXED_UNITS, are_few, in_other_units
from training.data.files.source import CellBatch, Source
from training.data.inference.features import unit_warnings
from training.data.names import NameIndex

Faults = list[tuple[Bools, str]]
_OTHER_UNIT = "a unit that the training table did not have. Write the number as it did."
_STORED_PERCENT = (
    "a fraction where the training table had a percentage, which is how a workbook stores one. "
    "Write it with its percent sign, or write 13.5% as 13.5."
)
_FEWEST_FRACTIONS = 10  # different numbers, none above 1, that show a column to hold fractions
_NO_NUMBER = "something other than a finite number. Write a number, or leave the cell empty."
_TOO_LONG = f"text of over {MAX_TEXT_LENGTH} characters. Write a category, or leave the cell empty."


class RowCoder:
    def __init__(self, source: Source, schema: Schema, decimal: DecimalMark | None) -> None:
        self._source, self._inputs, self._is_told = (
            source,
            schema.sent.values(),
            decimal is not None,
        )
        self._schema, self._formulas = schema, Formulas(schema)
        trained = {feature.name: feature.decimal for feature in self._inputs}
        self._decimals = DecimalEvidence(decimal, source.separator, trained)
        self._positions = _positions(source.names, list(trained))
        self._rows, self._filled = 0, np.zeros(len(schema.inputs), bool)
        if given := list(filter(NameIndex(source.names).find, schema.formulas)):
            self._warn(f"The file's {listed(given)} was not read, since the version derives it.")

    def code(
        self, batch: CellBatch, faults_are_gaps: bool = False
    ) -> tuple[Floats, dict[int, str]]:
        """The coded rows, and what is wrong with those that are all NaN.

        With `faults_are_gaps`, a cell that cannot be read is missing, as it was in training.
        """
        columns = [
            Column.of(feature.name, batch.columns[position])
            for feature, position in zip(self._inputs, self._positions, strict=True)
        ]
        numbers = {}
        for feature, column in zip(self._inputs, columns, strict=True):
            if feature.kind == "number":
                cells = read_numbers(column, feature.missing_markers, feature.unit)
                numbers[feature.name] = cells.with_truths(column) if feature.is_flag else cells
                self._decimals.add(feature.name, cells)
        rows = np.empty((len(batch.lines), len(self._schema.inputs)))
        problems = dict(batch.problems)
        for feature, column in zip(self._inputs, columns, strict=True):
            if feature.kind == "number":
                values, faults = self._code_numbers(feature, column, numbers[feature.name])
            else:
                values, faults = _code_categories(feature, column)
            while faults_are_gaps and faults:
                values = np.where(faults.pop()[0], np.nan, values)
            rows[:, self._schema.positions[feature.name]] = values[column.index]
            for faulty, fault in faults:
                for row in np.flatnonzero(faulty[column.index]).tolist():
                    where = f"{self._source.unit.capitalize()} {batch.lines[row]}"
                    problems.setdefault(row, f"{where}, column {feature.name!r}, has {fault}")
        rows = self._formulas.fill(rows)
        rows[list(problems)] = np.nan
        self._rows += len(rows) - len(problems)
        self._filled |= ~np.isnan(rows).all(axis=0)
        return rows, dict(sorted(problems.items()))

    def warn_of_empty_columns(self) -> None:
        """Once every row is coded."""
        empty = [n for n in self._schema.sent if not self._filled[self._schema.positions[n]]]
        if empty and self._rows > 1:
            self._warn(f"No row has a value in {listed(empty)}. Check the export.")

    def _code_numbers(
        self, feature: Feature, column: Column, cells: NumberCells
    ) -> tuple[Floats, Faults]:
        name = feature.name
        for warning in unit_warnings(name, cells):
            self._warn(warning)
        faults = [(cells.unreadable & cells.with_unit, _OTHER_UNIT), (cells.unreadable, _NO_NUMBER)]
        if (mark := self._decimals.mark(name, cells)) is None:
            faults.append((cells.ambiguous, AMBIGUITY))
        elif self._is_told and cells.contradict(mark):
            faults.append((cells.ambiguous, OTHER_MARK))
        elif (
            cells.ambiguous.any()
            and not self._is_told
            and mark != self._decimals.shown(name, cells)
        ):
            self._warn(
                f"Column {name!r} was read with the decimal mark {mark!r}, as in training. "
                "--decimal names another."
            )
        values = cells.values(mark)
        for form, code in feature.code_forms.items():
            values[values == form] = code
        if (odd := in_other_units(column, cells)).any():
            # Where many differ, nothing says which unit the training table had.
            faults.append((odd if are_few(column, cells, odd) else abs(values) > 0, MIXED_UNITS))
        are_many = np.sum(abs(values) > 0) >= _FEWEST_FRACTIONS
        shows_scale = self._source.sheet or (feature.mostly_over_one and are_many)
        if feature.unit == "%" and shows_scale and not (abs(values) > 1).any():
            faults.append((~cells.with_percent & (abs(values) > 0), _STORED_PERCENT))
        elif feature.unit == "" and cells.with_percent.any():
            self._warn(f"The training table had no percent signs in {name!r}. Check its scale.")
        elif feature.unit and (~cells.with_percent & ~cells.with_unit & (abs(values) > 0)).any():
            self._warn(
                f"Column {name!r} has numbers without the training table's {feature.unit!r}, "
                "which were taken to be in that unit. Check their scale."
            )
        return values, faults

    def _warn(self, warning: str) -> None:
        if warning not in self._source.warnings:
            self._source.warnings.append(warning)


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
        if all(name.startswith("column_") for name in absent) and not is_header:
            is_header, hint = True, " If it has no header, give --no-header."
        raise DataError(
            f"The table lacks the column(s) {listed(absent)}, which the model reads."
            f"{hint if is_header else ''} Add or rename them; empty cells count as missing."
        )
    positions = {name: position for position, name in enumerate(names)}
    return [positions[name] for name in found if name is not None]
