"""Reads a servicing file by column, so that a million rows take little memory."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.errors import DataError
from scarf_core.labels import MOST_DAYS_PAST_DUE
from scarf_core.spelling import MISSING_WORDS, TRUTHS
from training.data.cells.column import Column, Places
from training.data.cells.numbers import DecimalEvidence, read_numbers
from training.data.files.opening import open_table
from training.data.files.source import Layout, Source
from training.data.files.typed import cell_text
from training.data.moments import read_moments
from training.data.names import NameIndex
from training.data.outcomes import read_losses, refuse_rounded_ids
from training.data.rules import check_decimal

_IDS = "decision_id", "application_id"
_REQUIRED = "as_of", "days_past_due"
COLUMNS = (*_IDS, *_REQUIRED, "closed", "charged_off", "loss")


class ServicingFile(NamedTuple):
    """Each row's `loan` is its id's place in the two lists, one after the other.

    `day` counts from 1970. An empty cell is an empty id, NaN or false.
    """

    decision_ids: list[str]
    application_ids: list[str]
    loan: Ints
    day: Floats
    days_past_due: Floats
    closed: Bools
    charged_off: Bools
    loss: Floats
    places: Places


def read_servicing_file(
    path: Path, layout: Layout, day_first: bool | None = None, decimal: str | None = None
) -> ServicingFile:
    """A cell that cannot be read refuses the file, since a guess might flatter the book."""
    mark = check_decimal(decimal)
    with open_table(path, COLUMNS, layout) as source:
        columns, places = _columns(source)
    decisions, applications = (columns[name] for name in _IDS)
    decision_ids, application_ids = _texts(decisions), _texts(applications)
    has_decision = np.array(list(map(bool, decision_ids)))[decisions.index]
    used, first = np.unique(applications.index[~has_decision], return_index=True)
    refuse_rounded_ids(
        [application_ids[at] for at in used],
        pa.types.is_floating(applications.distinct.type),
        source,
        Places(places.lines[~has_decision][first], places.unit),
    )
    return ServicingFile(
        decision_ids,
        application_ids,
        np.where(has_decision, decisions.index, len(decision_ids) + applications.index),
        _days(columns["as_of"], day_first, places),
        _days_past_due(columns["days_past_due"], places),
        _truths(columns["closed"], places),
        _truths(columns["charged_off"], places),
        read_losses(columns["loss"], DecimalEvidence(mark, source.separator), places),
        places,
    )


def _columns(source: Source) -> tuple[dict[str, Column], Places]:
    """Each of `COLUMNS`, which is empty where the file lacks it."""
    index = NameIndex(source.names)
    found = {name: index.find(name) for name in COLUMNS}
    needed = [name for name in _REQUIRED if not found[name]]
    needed += [] if any(found[name] for name in _IDS) else [" or ".join(_IDS)]
    if needed:
        raise DataError(
            f"The file has no column {', and no '.join(needed)}. Its header needs application_id "
            "or decision_id, as_of and days_past_due, and may have closed, charged_off and loss."
        )
    parts: dict[str, list[Column]] = {name: [] for name in COLUMNS}
    lines = []
    for batch in source.batches:
        if batch.problems:
            raise DataError(f"{batch.problems[min(batch.problems)]} Nothing was recorded.")
        lines.append(batch.lines)
        for name, heading in found.items():
            parts[name].append(Column.of(name, source.cells(batch, heading)))
    if not any(map(len, lines)):
        raise DataError("The file has a header and no rows. Export it again.")
    columns = {name: Column.joined(parts.pop(name)) for name in COLUMNS}
    return columns, Places(np.concatenate(lines), source.unit)


def _texts(column: Column) -> list[str]:
    return [cell_text(cell).strip() for cell in column.distinct.to_pylist()]


def _days(column: Column, day_first: bool | None, places: Places) -> Floats:
    texts = [text if text.casefold() not in MISSING_WORDS else "" for text in _texts(column)]
    # The day as it is written, since in UTC a month's last evening may be in the next month.
    moments = read_moments(set(texts) - {""}, day_first, column.name, as_written=True)
    unread = np.array([bool(text) and text not in moments for text in texts])
    _refuse(column, unread, places, "a date such as 2026-03-31")
    days = [moments[text].timestamp() // 86_400 if text else np.nan for text in texts]
    return np.array(days)[column.index]


def _days_past_due(column: Column, places: Places) -> Floats:
    cells = read_numbers(column)
    # Of the two readings of 1,095 only one is a whole number, and 30.000 is 30.
    lower, upper = np.fmin(cells.by_point, cells.by_comma), np.fmax(cells.by_point, cells.by_comma)
    days = np.where(lower == np.floor(lower), lower, upper)
    is_whole = (days == np.floor(days)) & (np.abs(days) <= MOST_DAYS_PAST_DUE)
    is_other = cells.with_percent | (cells.with_unit & (cells.unit not in ("day", "days")))
    wrong = ~cells.missing & (~is_whole | is_other)
    _refuse(column, wrong, places, f"a whole number of days, up to {MOST_DAYS_PAST_DUE:,}")
    return days[column.index]


def _truths(column: Column, places: Places) -> Bools:
    cells = read_numbers(column).with_truths(column)
    wrong = ~cells.missing & ~np.isin(cells.by_point, tuple(TRUTHS.values()))
    _refuse(column, wrong, places, "true or false, yes or no, 1 or 0, or an empty cell")
    return np.asarray(cells.by_point == 1)[column.index]


def _refuse(column: Column, wrong_cells: Bools, places: Places, expected: str) -> None:
    if wrong_cells.any():
        raise DataError(
            f"The column {column.name}, {places.describe(wrong_cells[column.index])}: "
            f"expected {expected}. Nothing was recorded."
        )
