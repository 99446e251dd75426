"""Sets aside the columns that recent applications lack, since they are filled in later."""

from dataclasses import replace
from itertools import islice

import numpy as np

from scarf_core.arrays import Floats
from scarf_core.errors import DataError
from scarf_core.schema import DecimalMark
from scarf_core.spelling import listed
from training.data.files.source import Source
from training.data.inference.roles import SET_ASIDE
from training.data.loan_table import ColumnNote, LoanTable
from training.data.names import NameIndex
from training.data.row_coder import RowCoder

FEWEST_ROWS = 50
MOST_BATCHES = 10
CHANCE = 1e-3
NEARLY_ALL = 0.98


def as_they_arrive(table: LoanTable, source: Source, decimal: DecimalMark | None) -> LoanTable:
    """The table without the features that are absent, blank or constant in `source`."""
    schema, index = table.schema, NameIndex(source.names)
    present = np.array([index.find(feature.name) is not None for feature in schema.inputs])
    brought = tuple(f for f, is_there in zip(schema.inputs, present, strict=True) if is_there)
    if not brought:
        raise DataError(
            f"The applications have none of the table's features, such as "
            f"{listed(list(schema.positions), 3)}. Give their columns the table's names."
        )
    coder = RowCoder(source, replace(schema, features=brought, amount=None), decimal)
    parts, problems = [np.empty((0, len(brought)))], list[str]()
    for batch in islice(source.batches, MOST_BATCHES):
        rows, unread = coder.code(batch)
        parts.append(np.delete(rows, list(unread), axis=0))
        problems += unread.values()
    if (count := sum(map(len, parts))) < max(FEWEST_ROWS, len(problems)):
        raise DataError(
            f"Only {count:,} of the applications can be read. At least {FEWEST_ROWS}, and most of "
            f"them, are needed to show how each column arrives. {''.join(problems[:1])}".rstrip()
        )
    recent = np.full((count, len(present)), np.nan)
    recent[:, present] = np.vstack(parts)
    late = {
        feature.name: why
        for at, feature in enumerate(schema.inputs)
        if (why := _unlike(table.rows[:, at], recent[:, at]) if present[at] else "absent")
    }
    if schema.amount in late and late.pop(schema.amount) != "constant":
        raise DataError(f"The applications lack {schema.amount!r}, the amount that costs need.")
    lacking = [n for n in table.for_rules if not index.find(n) or late.get(n) == "blank"]
    if lacking:
        warning = f"The applications lack {listed(lacking)}, so rules that need it will refer them."
        table = replace(table, warnings=(*table.warnings, warning))
    return _without(replace(table, applications=recent), late)


def _unlike(past: Floats, recent: Floats) -> str | None:
    """ "constant" or "blank" if one value or a gap fills nearly all of `recent`, but not `past`."""
    values, counts = np.unique(recent, return_counts=True)
    value, count = values[counts.argmax()], counts.max()
    usual = np.mean(np.isnan(past) if np.isnan(value) else past == value)
    if count == len(recent):
        is_unlike = usual**count < CHANCE
    else:
        is_unlike = count >= NEARLY_ALL * len(recent) and np.isnan(value) and usual < 0.8
    return ("blank" if np.isnan(value) else "constant") if is_unlike else None


def _without(table: LoanTable, late: dict[str, str]) -> LoanTable:
    if not late:
        return table
    features = tuple(feature for feature in table.schema.features if feature.name not in late)
    if not features:
        raise DataError(
            "No feature is left: all are absent, blank or constant in the applications."
        )
    schema = replace(table.schema, features=features, ignored=(*table.schema.ignored, *late))
    kept = [table.schema.positions[name] for name in schema.positions]
    notes = {
        note.name: ColumnNote(
            note.name, SET_ASIDE, f"{late[note.name]} in the applications", note.kind
        )
        for note in table.columns
        if note.name in late
    }
    stale = tuple(f"Column {name!r} gives away" for name in late)
    warning = (
        f"Set aside {listed(list(late))}: absent, blank or constant in the applications, and so "
        "not known when a loan is decided."
    )
    return replace(
        table,
        schema=schema,
        rows=np.ascontiguousarray(table.rows[:, kept]),
        applications=None if table.applications is None else table.applications[:, kept],
        columns=tuple(notes.get(note.name, note) for note in table.columns),
        warnings=(*(text for text in table.warnings if not text.startswith(stale)), warning),
        giveaways=tuple(name for name in table.giveaways if name not in late),
    )
