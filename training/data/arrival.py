"""Sets aside the columns that recent applications lack, since they are filled in later."""

from dataclasses import replace
from itertools import islice

import numpy as np

from scarf_core.arrays import Floats
from scarf_core.errors import DataError
from scarf_core.rules.formulas import Formulas
from scarf_core.schema import DecimalMark, Schema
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
    present = np.array(
        [name in schema.sent and bool(index.find(name)) for name in schema.positions]
    )
    brought = tuple(f for f, is_there in zip(schema.inputs, present, strict=True) if is_there)
    if not brought:
        raise DataError(
            f"The applications have none of the table's features, such as "
            f"{listed(list(schema.sent), 3)}. Give their columns the table's names."
        )
    coder = RowCoder(source, Schema(brought, schema.target, schema.classes), decimal)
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
    formulas = Formulas(schema)
    recent = formulas.fill(recent)
    late = {
        name: why
        for name, at in schema.positions.items()
        if name in schema.sent
        and (why := _unlike(table.rows[:, at], recent[:, at]) if present[at] else "absent")
    }
    if late.get(schema.amount or "") == "constant":
        del late[schema.amount or ""]
    for name, inputs in formulas.inputs.items():
        if whys := sorted(late[given] for given in inputs & late.keys()):
            late[name] = whys[0]
    if schema.amount in late and late.pop(schema.amount) != "constant":
        raise DataError(f"The applications lack {schema.amount!r}, the amount that costs need.")
    lacking = [
        name
        for name in table.for_rules
        if late.get(name) in ("absent", "blank")
        or not (name in schema.formulas or index.find(name))
    ]
    if lacking:
        warning = f"The applications lack {listed(lacking)}, so rules that need it will refer them."
        table = replace(table, warnings=(*table.warnings, warning))
    return _without(replace(table, applications=recent), late, formulas.inputs)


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


def _without(table: LoanTable, late: dict[str, str], behind: dict[str, set[str]]) -> LoanTable:
    if not late:
        return table
    features = tuple(feature for feature in table.schema.features if feature.name not in late)
    if not features:
        raise DataError(
            "No feature is left: all are absent, blank or constant in the applications."
        )
    old = table.schema
    # A late field stays for as long as a rule, the costs or another field reads it.
    fields = {name for name in behind if name not in late or name in table.for_rules}
    needed = fields.union(*(behind[name] for name in fields))
    schema = replace(old, features=features, rule_inputs=())
    schema = replace(
        schema,
        rule_inputs=tuple(f for f in old.inputs if f.name in needed - schema.positions.keys()),
        ignored=tuple(dict.fromkeys((*old.ignored, *(n for n in late if n not in old.protected)))),
        derived=tuple(field for field in old.derived if field.name in needed),
    )
    kept = [table.schema.positions[name] for name in schema.positions]
    notes = {
        note.name: ColumnNote(
            note.name, SET_ASIDE, f"{late[note.name]} in the applications", note.kind
        )
        for note in table.columns
        if note.name in late and note.role != "protected"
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
