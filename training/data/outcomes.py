"""Reads outcomes: beside their applications, or by the id of their decision."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scarf_core.arrays import AnyArray, Floats, Ints
from scarf_core.errors import DataError
from scarf_core.schema import Feature, Schema, text_key
from training.data import read_applications
from training.data.cells.dates import DateCells, parse_date
from training.data.cells.numbers import DecimalEvidence, read_numbers
from training.data.files.opening import open_table
from training.data.files.typed import cell_text
from training.data.inference.features import code_losses
from training.data.inference.loan_date import read_loan_dates
from training.data.load import read_columns
from training.data.names import NameIndex
from training.data.rules import ColumnRules

COLUMNS = ("decision_id", "outcome", "observed_at")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def read_labelled(
    path: Path, schema: Schema, outcomes: Sequence[str], decimal: str | None, sheet: str | None
) -> tuple[Floats, Ints, list[str]]:
    """Coded rows, each one's index into `outcomes`, and warnings.

    Any unreadable row is an error: leaving it out could bias a certificate.
    """
    outcome = Feature(schema.target, "category", levels=tuple(map(text_key, outcomes)))
    with_outcome = replace(schema, features=(*schema.inputs, outcome))
    stream = read_applications(path, with_outcome, decimal=decimal, sheet=sheet)
    parts = [np.empty((0, len(with_outcome.inputs)))]
    for chunk in stream:
        if chunk.problems:
            raise DataError(chunk.problems[min(chunk.problems)])
        if len(unknown := np.flatnonzero(~(chunk.rows[:, -1] >= 0))):
            raise DataError(
                f"Line {chunk.lines[unknown[0]]} has no outcome that the model knows in column "
                f"{schema.target!r}. Use one of {', '.join(map(repr, outcomes))}."
            )
        parts.append(chunk.rows)
    table = np.vstack(parts)
    return table[:, :-1], table[:, -1].astype(np.int64), stream.warnings


def read_beside(
    path: Path, schema: Schema, decimal: str | None, sheet: str | None, date: str | None
) -> tuple[Floats | None, AnyArray | None, Floats | None, list[str]]:
    """Each row's day, borrower and loss, from the columns that held them in training, and warnings.

    `date` names another column of dates, which the file must then have.
    """
    with open_table(path, list(schema.positions), sheet) as source:
        index, rules = NameIndex(source.names), ColumnRules(schema.target, date=date or schema.date)
        dated = index.require(date, "--date") if date else schema.date and index.find(schema.date)
        grouped, lost = (name and index.find(name) for name in (schema.group, schema.loss))
        if not (dated or grouped or lost):
            return None, None, None, []
        columns, places = read_columns(source, replace(rules, min_rows=1))
    days = borrowers = losses = None
    warnings = []
    if dated:
        try:
            found = read_loan_dates(columns[dated], read_numbers(columns[dated]), rules, places)
            days = found.days if found else None
        except DataError:
            if date:
                raise
            warnings.append(f"The dates in {dated!r} were not used. Write them as year-month-day.")
    if grouped:
        borrowers = np.array(columns[grouped].keys, object)[columns[grouped].index]
    if lost:
        column, decimals = columns[lost], DecimalEvidence(decimal, source.separator)
        cells = read_numbers(column)
        decimals.add(lost, cells)
        losses = code_losses(column, cells, rules, decimals, places)
    return days, borrowers, losses, warnings


class OutcomeRow(NamedTuple):
    """`place` says where it stands in the file. `outcome` is empty if there is none yet."""

    place: str
    decision_id: str
    outcome: str
    observed_at: datetime | None


def read_outcomes(path: Path, sheet: str | None, day_first: bool | None) -> list[OutcomeRow]:
    rows = []
    with open_table(path, COLUMNS, sheet) as source:
        index = NameIndex(source.names)
        names = [index.require(name, "the format of an outcomes file") for name in COLUMNS[:2]]
        names += filter(None, [index.find("observed_at")])
        for batch in source.batches:
            if batch.problems:
                raise DataError(f"{batch.problems[min(batch.problems)]} Nothing was recorded.")
            columns = [batch.columns[source.names.index(name)].to_pylist() for name in names]
            for line, *cells in zip(batch.lines.tolist(), *columns, strict=True):
                decision_id, outcome, *dated = (cell_text(cell).strip() for cell in cells)
                when = "".join(dated) if outcome else ""
                rows.append((f"{source.unit.capitalize()} {line}", decision_id, outcome, when))
    moments = _moments({when for *_, when in rows if when}, day_first)
    for place, *_, when in rows:
        if when and when not in moments:
            raise DataError(f"{place}, observed_at: expected a date such as 2026-03-31.")
    return [OutcomeRow(*row[:3], moments.get(row[3])) for row in rows]


def _moments(texts: set[str], day_first: bool | None) -> dict[str, datetime]:
    """Those that can be read. Only ISO 8601 keeps its time of day."""
    moments = {}
    for text in texts:
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(text.upper())
            moments[text] = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    others = sorted(texts - moments.keys())
    days = DateCells(*np.array([parse_date(text) for text in others]).reshape(-1, 2).T).days(
        day_first
    )
    if days is None:
        raise DataError(
            "The dates in observed_at do not show whether the day or the month comes first. "
            "Say which with --day-first or --month-first."
        )
    dated = zip(others, days.tolist(), strict=True)
    return moments | {text: _EPOCH + timedelta(day) for text, day in dated if not np.isnan(day)}
