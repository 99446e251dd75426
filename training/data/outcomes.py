"""Reads outcomes by the id of their decision or application."""

import math
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from scarf_core.arrays import Floats
from scarf_core.costs import LARGEST_SUM
from scarf_core.errors import DataError
from training.data.cells.column import Column, Places
from training.data.cells.numbers import DecimalEvidence, read_numbers
from training.data.files.opening import open_table
from training.data.files.source import Layout, Source
from training.data.files.typed import cell_text
from training.data.inference.features import code_losses
from training.data.moments import read_moments
from training.data.names import NameIndex
from training.data.rules import ColumnRules, check_decimal

COLUMNS = ("decision_id", "outcome", "observed_at", "application_id", "loss")
UNNAMED_COLUMNS = 3
SPREADSHEET_DIGITS = 15


class OutcomeRow(NamedTuple):
    """`place` says where it stands in the file. `outcome` is empty if there is none yet."""

    place: str
    decision_id: str
    outcome: str
    observed_at: datetime | None
    application_id: str = ""
    loss: float | None = None


def read_outcomes(
    path: Path,
    sheet: str | None,
    day_first: bool | None,
    encoding: str | None = None,
    no_header: bool = False,
    decimal: str | None = None,
) -> list[OutcomeRow]:
    """Without a header, the columns are the first three of `COLUMNS`, in that order."""
    check_decimal(decimal)
    with open_table(path, COLUMNS, Layout(sheet, encoding, no_header, keeps_times=True)) as source:
        if no_header:
            source.names[:UNNAMED_COLUMNS] = COLUMNS[: min(len(source.names), UNNAMED_COLUMNS)]
        cells, places = _outcome_cells(source)
    texts = {name: [cell_text(cell).strip() for cell in column] for name, column in cells.items()}
    decision_ids, outcomes, dates, application_ids, sums = texts.values()
    # What stands beside a blank outcome, or beside a decision's id, is not used.
    dates, sums = (
        [t if o else "" for t, o in zip(column, outcomes, strict=True)] for column in (dates, sums)
    )
    application_ids = [
        given if outcome and not decision_id else ""
        for given, outcome, decision_id in zip(application_ids, outcomes, decision_ids, strict=True)
    ]
    are_floats = any(isinstance(cell, float) for cell in cells["application_id"])
    refuse_rounded_ids(application_ids, are_floats, source, places)
    moments = read_moments(set(dates) - {""}, day_first)
    named = [f"{source.unit.capitalize()} {line}" for line in places.lines.tolist()]
    for place, when in zip(named, dates, strict=True):
        if when and when not in moments:
            raise DataError(
                f"{place}, observed_at: expected a date such as 2026-03-31, or a time such as "
                "2026-03-31 14:00. Write a zone as an offset, such as +01:00."
            )
    written = Column.of("loss", pa.array(sums, pa.large_string()))
    read = read_losses(written, DecimalEvidence(check_decimal(decimal), source.separator), places)
    losses = [None if math.isnan(loss) else loss for loss in read.tolist()]
    columns = named, decision_ids, outcomes, map(moments.get, dates), application_ids, losses
    return [OutcomeRow(*row) for row in zip(*columns, strict=True)]


def _outcome_cells(source: Source) -> tuple[dict[str, list[object]], Places]:
    """Each of `COLUMNS`, which is empty where the file lacks it."""
    index = NameIndex(source.names)
    found = {name: index.find(name) for name in COLUMNS}
    if not found["application_id"]:
        index.require("decision_id", "an outcomes file that has no application_id")
    index.require("outcome", "the format of an outcomes file")
    cells: dict[str, list[object]] = {name: [] for name in COLUMNS}
    lines: list[int] = []
    for batch in source.batches:
        if batch.problems:
            raise DataError(f"{batch.problems[min(batch.problems)]} Nothing was recorded.")
        lines += batch.lines.tolist()
        for name, heading in found.items():
            cells[name] += source.cells(batch, heading).to_pylist()
    return cells, Places(np.array(lines, int), source.unit)


def refuse_rounded_ids(ids: list[str], are_floats: bool, source: Source, places: Places) -> None:
    """A long number that lost its last digits may have become another application's id."""
    is_long = np.array([len(text) > SPREADSHEET_DIGITS and text.isdigit() for text in ids], bool)
    long = np.flatnonzero(is_long)
    ends_in_zeros = all(not ids[at][SPREADSHEET_DIGITS:].strip("0") for at in long)
    # In text, a few such ids may be chance.
    is_rounded = ends_in_zeros and len(long) >= (3 if source.separator else 1)
    if is_rounded or (are_floats and len(long)):
        raise DataError(
            f"The application ids of over {SPREADSHEET_DIGITS} digits seem to have been rounded as "
            f"numbers: {places.describe(is_long)}. Export them again as text. Nothing was recorded."
        )


def read_losses(column: Column, decimals: DecimalEvidence, places: Places) -> Floats:
    """NaN where none is given."""
    cells = read_numbers(column)
    if cells.missing.all():
        return np.full(len(column.index), np.nan)
    decimals.add(column.name, cells)
    losses = code_losses(column, cells, ColumnRules("outcome"), decimals, places)
    wrong = (losses < 0) | (losses > LARGEST_SUM) | cells.with_percent[column.index]
    if wrong.any():
        raise DataError(
            f"The loss must be a sum of money from 0 to {LARGEST_SUM:g}: {places.describe(wrong)}. "
            "Write 0 for a loan that was recovered in full. Nothing was recorded."
        )
    if len(cells.symbols) > 1:
        raise DataError("The losses are in several currencies. Give them in that of the amount.")
    return losses
