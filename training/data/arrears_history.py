"""Matches a file of servicing rows to the table's loans."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.certification.maturity import DAY_SECONDS
from scarf_core.drift.arrears import Reports
from scarf_core.errors import DataError, SettingsError
from scarf_core.labels import MOST_DAYS_PAST_DUE
from scarf_core.spelling import MISSING_WORDS, TRUTHS, label_key, text_key
from training.data.cells.column import Column, Places
from training.data.cells.numbers import read_numbers
from training.data.files.opening import open_table
from training.data.files.source import Layout, Source
from training.data.files.typed import cell_text
from training.data.inference.loan_date import read_loan_dates
from training.data.loan_table import LoanTable, Servicing
from training.data.names import NameIndex
from training.data.rules import ColumnRules

NEEDED, FLAGS = ("as_of", "days_past_due"), ("closed", "charged_off")
_UNKNOWN, _SEVERAL = -1, -2


def with_servicing_file(table: LoanTable, path: Path, rules: ColumnRules) -> LoanTable:
    expected = [rules.loan_id or "", *NEEDED, *FLAGS]
    layout = Layout(legacy=table.schema.encoding or Layout().legacy)
    with open_table(path, expected, layout) as source:
        return with_servicing(table, source, rules)


def with_servicing(table: LoanTable, source: Source, rules: ColumnRules) -> LoanTable:
    """A row that cannot be used is left out, which makes its loan unknown and never current."""
    every, schema = table.every_loan, table.schema
    if every is None or rules.loan_id is None:
        raise SettingsError("--servicing needs --loan-id, the column that both files share.")
    if schema.date is None or not schema.is_binary:
        raise SettingsError("--servicing needs two classes, and each loan's date in --date.")
    (ids, as_of, past_due, *flags), places = _columns(source, rules.loan_id)
    loan = _match(ids, every.columns[rules.loan_id])
    lent = _days(every.columns[schema.date], every.places, rules, schema.day_first)[loan]
    try:
        day = _days(as_of, places, rules, schema.day_first)
    except DataError as error:
        where = str(error).split(". ")[0].replace("should order the loans, but it ", "")
        raise DataError(
            f"In the servicing file: {where}. Write them as year-month-day, or set day_first."
        ) from None
    closed, charged_off = map(_truths, flags)
    days = _whole_days(past_due, has_ended=(closed == 1) | (charged_off == 1))
    faults = {
        "no loan of the table has the id": loan == _UNKNOWN,
        "several rows of the table have the id": loan == _SEVERAL,
        "the loan has no date": np.isnan(lent),
        "as_of is not a date": np.isnan(day),
        "as_of is in the future": day > time.time() // DAY_SECONDS + 1,  # a day for time zones
        "as_of is before the loan's date": day < lent,
        "days_past_due is negative": days < 0,
        "days_past_due is no count of days": ~(days <= MOST_DAYS_PAST_DUE) | (days != days.round()),
        "closed or charged_off is neither true nor false": np.isnan(closed + charged_off),
    }
    kept, warnings = np.ones(len(loan), np.bool_), list[str]()
    for fault, rows in faults.items():
        if (rows := rows & kept).any():
            where = places.describe(rows)
            warnings.append(f"Left out {rows.sum():,} servicing row(s) where {fault}: {where}.")
        kept &= ~rows
    if not kept.any():
        raise DataError(" ".join(["No row of the servicing file can be used.", *warnings]))
    if (covered := len(np.unique(loan[kept]))) < len(table.labels) / 2:
        warnings.append(
            f"The servicing file covers only {covered:,} of the table's "
            f"{len(every.places.lines):,} loans. The others are unknown, and are not counted."
        )
    reports = Reports(
        loan[kept],
        lent[kept].astype(np.int64),
        np.zeros(kept.sum()),  # until a model has been fitted
        day[kept].astype(np.int64),
        days[kept].astype(np.int64),
        closed[kept] == 1,
        charged_off[kept] == 1,
    )
    warnings += (f"In the servicing file: {warning}" for warning in source.warnings)
    servicing = Servicing(reports, int(np.sum(~kept)))
    return replace(table, servicing=servicing, warnings=(*table.warnings, *warnings))


def _columns(source: Source, loan_id: str) -> tuple[list[Column], Places]:
    index, wanted = NameIndex(source.names), (loan_id, *NEEDED, *FLAGS)
    if absent := [name for name in (loan_id, *NEEDED) if not index.find(name)]:
        raise DataError(
            f"The servicing file has no column {absent[0]!r}. It needs {loan_id!r}, 'as_of' and "
            "'days_past_due', and may have 'closed' and 'charged_off'."
        )
    parts: list[list[Column]] = [[] for _ in wanted]
    lines = []
    for batch in source.batches:
        if batch.problems:
            raise DataError(f"In the servicing file: {batch.problems[min(batch.problems)]}")
        lines.append(batch.lines)
        for name, part in zip(wanted, parts, strict=True):
            part.append(Column.of(name, source.cells(batch, index.find(name))))
    if not sum(map(len, lines)):
        raise DataError("The servicing file has no rows.")
    return list(map(Column.joined, parts)), Places(np.concatenate(lines), source.unit)


def _match(ids: Column, loans: Column) -> Ints:
    """Each id's row in the table. A number is the same id whether or not it is stored as text."""

    def keys(cells: pa.Array) -> list[str]:
        return [text_key(cell_text(cell)) for cell in cells.to_pylist()]

    rows, known = dict[str, int](), keys(loans.distinct)
    for row, at in enumerate(loans.index.tolist()):
        rows[known[at]] = _SEVERAL if known[at] in rows else row
    rows.pop("", None)
    return np.array([rows.get(key, _UNKNOWN) for key in keys(ids.distinct)])[ids.index]


def _days(column: Column, places: Places, rules: ColumnRules, day_first: bool | None) -> Floats:
    named = replace(rules, date=column.name)
    found = read_loan_dates(column, read_numbers(column), named, places, day_first)
    assert found is not None
    return np.floor(found.days)


def _truths(column: Column) -> Floats:
    words = dict.fromkeys(("", *MISSING_WORDS), False) | TRUTHS
    truths = [words.get(label_key(text), np.nan) for text in column.texts]
    return np.array(truths, float)[column.index]


def _whole_days(column: Column, has_ended: Bools) -> Floats:
    """Days are whole, which settles the decimal mark. A loan that has ended need give none."""
    cells = read_numbers(column)
    by_point = cells.values(".")
    days = np.where(by_point == by_point.round(), by_point, cells.values(","))[column.index]
    return np.where(cells.missing[column.index] & has_ended, 0.0, days)
