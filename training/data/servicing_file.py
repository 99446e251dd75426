"""Reads a servicing file by column, so that a million rows take little memory."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scarf_core.arrays import AnyArray, Bools, Floats, Ints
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
from training.data.outcomes import SPREADSHEET_DIGITS, read_losses, refuse_rounded_ids
from training.data.rules import check_decimal

_IDS = "decision_id", "application_id"
_REQUIRED = "as_of", "days_past_due"
_CHARGE_OFF = re.compile(r"(?i)(charged?|chg|write|written)[ _-]?off")
COLUMNS = (*_IDS, *_REQUIRED, "closed", "charged_off", "loss")


class ServicingFile(NamedTuple):
    """Each row's `loan` is a place in `ids`, whose first `by_decision` name decisions.

    `day` counts from 1970. An empty cell is an empty id, NaN or false.
    """

    ids: AnyArray
    by_decision: int
    loan: Ints
    day: AnyArray
    days_past_due: AnyArray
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
        parts, places = _columns(source)
    decisions, applications = map(parts.pop, _IDS)
    ids, by_decision, loan = _ids(decisions, applications, source, places)
    columns = {name: Column.joined(parts.pop(name)) for name in list(parts)}
    pa.default_memory_pool().release_unused()
    return ServicingFile(
        ids,
        by_decision,
        loan,
        _days(columns["as_of"], day_first, places),
        _days_past_due(columns["days_past_due"], places),
        _truths(columns["closed"], places),
        _truths(columns["charged_off"], places),
        read_losses(columns["loss"], DecimalEvidence(mark, source.separator), places),
        places,
    )


def _columns(source: Source) -> tuple[dict[str, list[Column]], Places]:
    """Each of `COLUMNS` in batches. It is empty where the file lacks it."""
    index = NameIndex(source.names)
    found = {name: index.find(name) for name in COLUMNS}
    needed = [name for name in _REQUIRED if not found[name]]
    needed += [] if any(found[name] for name in _IDS) else [" or ".join(_IDS)]
    if needed:
        raise DataError(
            f"The file has no column {', and no '.join(needed)}. Its header needs application_id "
            "or decision_id, as_of and days_past_due, and may have closed, charged_off and loss."
        )
    alike = [name for name in source.names if _CHARGE_OFF.search(name)]
    if alike and not found["charged_off"]:  # or a closed charge-off would pass for repaid
        raise DataError(
            f"The file has a column {alike[0][:100]!r}, and none named charged_off. Give it that "
            "name, with true or false in each row, or remove it. Nothing was recorded."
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
    return parts, Places(np.concatenate(lines), source.unit)


def _ids(
    decisions: list[Column], applications: list[Column], source: Source, places: Places
) -> tuple[AnyArray, int, AnyArray]:
    """An application's id is used only in a row that has no decision's."""
    decision_ids, of_decision = _sorted_ids(decisions)
    has_decision = (decision_ids != "")[of_decision]
    are_floats = any(pa.types.is_floating(part.distinct.type) for part in applications)
    ends = np.cumsum([len(part.index) for part in applications])
    applications[:] = map(Column.where, applications, np.split(~has_decision, ends[:-1]))
    ids, of_application = _sorted_ids(applications)
    is_long = (np.strings.str_len(ids) > SPREADSHEET_DIGITS) & np.strings.isdigit(ids)
    rows = np.flatnonzero(is_long[of_application])
    rows = np.sort(rows[np.unique(of_application[rows], return_index=True)[1]])
    first_places = Places(places.lines[~has_decision][rows], places.unit)
    refuse_rounded_ids(ids[of_application[rows]].tolist(), are_floats, source, first_places)
    of_decision[~has_decision] = len(decision_ids) + of_application
    return np.concatenate([decision_ids, ids]), len(decision_ids), of_decision


def _sorted_ids(parts: list[Column]) -> tuple[AnyArray, AnyArray]:
    """The distinct ids, and each row's place among them. It empties `parts` as it goes.

    `Column.joined` would take several times their size to hash a million.
    """
    texts, indexes = [], []
    while parts:
        part = parts.pop(0)
        texts.append(pa.array(_texts(part.distinct), pa.string()))
        indexes.append(part.index)
    ranks = pc.rank(pa.chunked_array(texts), tiebreaker="dense").to_numpy().astype(np.int32) - 1
    ids = np.empty(ranks.max(initial=-1) + 1, np.dtypes.StringDType())
    for at, some in enumerate(np.split(ranks, np.cumsum(list(map(len, texts)))[:-1])):
        ids[some], indexes[at] = texts.pop(0).to_pylist(), some[indexes[at]]
        pa.default_memory_pool().release_unused()  # or Arrow keeps all that it ever held
    return ids, np.concatenate(indexes)


def _texts(cells: pa.Array) -> list[str]:
    return [(c if isinstance(c, str) else cell_text(c)).strip() for c in cells.to_pylist()]


def _days(column: Column, day_first: bool | None, places: Places) -> AnyArray:
    texts = [
        text if text.casefold() not in MISSING_WORDS else "" for text in _texts(column.distinct)
    ]
    # The day as it is written, since in UTC a month's last evening may be in the next month.
    moments = read_moments(set(texts) - {""}, day_first, column.name, as_written=True)
    unread = np.array([bool(text) and text not in moments for text in texts])
    _refuse(column, unread, places, "a date such as 2026-03-31")
    days = [moments[text].timestamp() // 86_400 if text else np.nan for text in texts]
    return np.array(days, np.float32)[column.index]


def _days_past_due(column: Column, places: Places) -> AnyArray:
    cells = read_numbers(column)
    # Of the two readings of 1,095 only one is a whole number, and 30.000 is 30.
    lower, upper = np.fmin(cells.by_point, cells.by_comma), np.fmax(cells.by_point, cells.by_comma)
    days = np.where(lower == np.floor(lower), lower, upper)
    is_whole = (days == np.floor(days)) & (np.abs(days) <= MOST_DAYS_PAST_DUE)
    is_other = cells.with_percent | (cells.with_unit & (cells.unit not in ("day", "days")))
    wrong = ~cells.missing & (~is_whole | is_other)
    _refuse(column, wrong, places, f"a whole number of days, up to {MOST_DAYS_PAST_DUE:,}")
    return days.astype(np.float32)[column.index]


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
