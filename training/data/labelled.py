"""Reads loans with their outcomes, for a model that is already trained."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scarf_core.arrays import AnyArray, Floats, Ints
from scarf_core.errors import DataError
from scarf_core.labels import UNDECIDED
from scarf_core.schema import Schema
from training.data.applications import open_for
from training.data.cells.column import Column
from training.data.cells.numbers import DecimalEvidence, read_numbers
from training.data.files.source import Layout
from training.data.flat import ledger_columns
from training.data.inference.features import code_losses
from training.data.inference.gap_words import without_words
from training.data.inference.loan_date import read_loan_dates
from training.data.load import read_columns
from training.data.named_labels import NamedLabels
from training.data.names import NameIndex
from training.data.row_coder import RowCoder
from training.data.rules import ColumnRules, check_decimal


class LabelledRows(NamedTuple):
    """`labels` are classes, or below 0 for a row that has none: see `scarf_core.labels`."""

    rows: Floats
    labels: Ints
    warnings: list[str]


def read_labelled(
    path: Path,
    schema: Schema,
    decimal: str | None,
    layout: Layout,
    named: NamedLabels,
    may_be_blank: bool = False,
) -> LabelledRows:
    """Any unreadable row is an error: leaving it out could bias a certificate.

    With `may_be_blank`, a row's outcome may be empty, and the file may have no such column.
    """
    labels: dict[str, int] = {}
    rows, outcomes, lines = [np.empty((0, len(schema.inputs)))], list[int](), list[int]()
    with open_for(schema, path, layout) as source:
        coder = RowCoder(source, schema, check_decimal(decimal))
        index = NameIndex(source.names)
        target = index.find(schema.target)
        if named or not may_be_blank:
            target = index.require(schema.target, "the model")
        for batch in source.batches:
            coded, problems = coder.code(batch)
            if problems:
                raise DataError(problems[min(problems)])
            column = Column.of(schema.target, source.cells(batch, target))
            column = without_words(column, schema.missing_words)
            places = np.array([labels.setdefault(text, len(labels)) for text in column.texts])
            rows.append(coded)
            outcomes += places[column.index].tolist()
            lines += batch.lines.tolist()
        coder.warn_of_empty_columns()
    named.check(schema, labels, schema.target)
    meanings = np.full(len(labels), UNDECIDED)
    for label, place in labels.items():
        try:
            if label or not may_be_blank:
                meanings[place] = named.meaning(schema, label)
        except DataError as error:
            where = f"Line {lines[outcomes.index(place)]}, column {schema.target!r}"
            raise DataError(f"{where}: {error} Or name it with --bad or --good.") from None
    return LabelledRows(np.vstack(rows), meanings[outcomes], source.warnings)


def read_beside(
    path: Path,
    schema: Schema,
    decimal: str | None,
    layout: Layout,
    date: str | None,
    group: str | None = None,
) -> tuple[Floats | None, AnyArray | None, Floats | None, list[str]]:
    """Each row's day, borrower and loss, from the columns that held them in training, and warnings.

    `date` names another column of dates, which the file must then have, and `group` of borrowers.
    """
    with open_for(schema, path, layout) as source:
        index, rules = NameIndex(source.names), ColumnRules(schema.target, date=date or schema.date)
        dated = index.require(date, "--date") if date else schema.date and index.find(schema.date)
        grouped, lost = (name and index.find(name) for name in (group or schema.group, schema.loss))
        if not (dated or grouped or lost):
            return None, None, None, []
        rules = replace(rules, min_rows=1, missing_words=schema.missing_words)
        columns, places = read_columns(source, rules)
    days = borrowers = losses = None
    warnings: list[str] = []
    if dated:
        column = columns[dated]
        found = read_loan_dates(column, read_numbers(column), rules, places, schema.day_first)
        days, warnings = (found.days, found.warnings) if found else (None, [])
    if grouped:
        borrowers = np.array(columns[grouped].keys, object)[columns[grouped].index]
    if lost:
        trained = {lost: schema.inputs[schema.positions[schema.amount or ""]].decimal}
        column = columns[lost]
        decimals = DecimalEvidence(check_decimal(decimal), source.separator, trained)
        cells = read_numbers(column)
        decimals.add(lost, cells)
        losses = code_losses(column, cells, rules, decimals, places)
    return days, borrowers, losses, warnings


def is_from_the_ledger(path: Path, schema: Schema, layout: Layout) -> bool:
    with open_for(schema, path, layout) as source:
        return bool(ledger_columns(source.names))
