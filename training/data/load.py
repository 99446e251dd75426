"""From a file or a data frame of past loans to a `LoanTable`."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from scarf_core.errors import DataError
from scarf_core.schema import Schema
from training.data.arrival import as_they_arrive
from training.data.cells.column import Column, Places
from training.data.files.opening import open_table
from training.data.files.source import Source
from training.data.files.typed import open_frame
from training.data.inference.borrowers import read_groups, repeated_borrowers
from training.data.inference.cautions import outcome_warnings, trait_warnings
from training.data.inference.labels import LEFT_OUT, read_labels
from training.data.inference.roles import SET_ASIDE, Roles
from training.data.limits import MAX_TRAINING_CELLS
from training.data.loan_table import ColumnNote, Floats, LoanTable
from training.data.rules import ColumnRules

if TYPE_CHECKING:
    import pandas as pd


def load_table(path: Path, rules: ColumnRules) -> LoanTable:
    expected = [rules.target, *rules.drop, *rules.protected, *rules.kinds, *rules.features]
    with open_table(path, expected, rules.sheet) as source:
        rules = rules.spelt_as(source.names)
        columns, places = read_columns(source, rules)
        with path.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    origin = path.name.encode(errors="replace").decode()  # a file's name need not be Unicode
    return _code_table(source, columns, places, rules, sha256, origin)


def table_from_frame(frame: "pd.DataFrame", rules: ColumnRules) -> LoanTable:
    source = open_frame(frame)
    rules = rules.spelt_as(source.names)
    columns, places = read_columns(source, rules)
    content = hashlib.sha256()
    for column in columns.values():
        content.update(repr((column.name, column.distinct.to_pylist())).encode())
        content.update(column.index.tobytes())
    return _code_table(source, columns, places, rules, content.hexdigest(), "data frame")


def read_columns(source: Source, rules: ColumnRules) -> tuple[dict[str, Column], Places]:
    """Every row that could be split into cells. A few that could not are left out."""
    parts: dict[str, list[Column]] = {name: [] for name in source.names}
    lines, problems = [], {}
    rows = 0
    for batch in source.batches:
        problems.update({rows + row: problem for row, problem in batch.problems.items()})
        rows += len(batch.lines)
        if rows * len(parts) > MAX_TRAINING_CELLS:
            raise DataError(
                f"The table has more than the limit of {MAX_TRAINING_CELLS:,} cells. "
                "Train on a sample of its rows, or on fewer columns."
            )
        lines.append(batch.lines)
        for name, cells in zip(source.names, batch.columns, strict=True):
            parts[name].append(Column.of(name, cells))
    if not rows:
        raise DataError(f"The table has no rows. Training needs at least {rules.min_rows}.")
    places = Places(np.concatenate(lines), source.unit)
    whole = np.ones(rows, dtype=bool)
    whole[list(problems)] = False
    if problems:
        first = problems[min(problems)]
        if len(problems) > max(5, 0.02 * rows) or not whole.any():
            raise DataError(f"{len(problems):,} of {rows:,} rows do not fit the header. {first}")
        source.warnings.append(
            f"Left out {len(problems):,} row(s) that do not fit the header: "
            f"{places.describe(~whole)}. {first}"
        )
    columns = {name: Column.joined(parts.pop(name)).where(whole) for name in source.names}
    return columns, Places(places.lines[whole], source.unit)


def _code_table(
    source: Source,
    columns: dict[str, Column],
    places: Places,
    rules: ColumnRules,
    sha256: str,
    origin: str,
) -> LoanTable:
    labels = read_labels(columns.pop(rules.target), rules, places)
    kept = labels.indices != LEFT_OUT
    outcomes = labels.indices[kept]
    places = Places(places.lines[kept], places.unit)
    columns = {name: columns.pop(name).where(kept) for name in list(columns)}
    roles = Roles(list(columns.values()), rules, places, source.separator)
    groups = None
    if rules.group is not None:
        groups = read_groups(columns[rules.group])
        roles.notes[rules.group] = ColumnNote(
            rules.group, "group", f"{groups.max() + 1:,} borrowers"
        )
    keys = [own for name, own in columns.items() if name != roles.date_column]
    doubt = repeated_borrowers(keys, outcomes, groups) if rules.infer else None
    if roles.losses is not None and roles.amount is not None:
        _check_losses(roles.losses, roles.amount, places)
    roles.notes[rules.target] = ColumnNote(rules.target, "target", labels.detail)
    notes = tuple(roles.notes[name] for name in source.names if name in roles.notes)
    if not roles.features:
        reasons = "; ".join(f"{n.name!r}: {n.detail}" for n in notes[:8] if n.role != "target")
        raise DataError(f"No column is left to learn from ({reasons or 'there is only a target'}).")
    schema = Schema(
        features=tuple(column.feature for column in roles.features),
        target=rules.target,
        classes=labels.classes,
        ignored=tuple(note.name for note in notes if note.role in (SET_ASIDE, "date", "group")),
        protected=rules.protected,
        amount=rules.amount,
        date=roles.date_column,
        group=rules.group,
        loss=rules.loss,
    )
    inputs = [column.values for column in roles.features]
    if roles.amount is not None and len(schema.inputs) > len(inputs):
        inputs.append(roles.amount)
    warnings = [*source.warnings, *labels.warnings, *roles.warnings]
    telling = {}
    for column in roles.features:
        telling[column.feature.name] = outcome_warnings(column, outcomes)
        warnings += trait_warnings(column.feature.name) + telling[column.feature.name]
    table = LoanTable(
        schema,
        np.column_stack(inputs),
        outcomes,
        roles.dates,
        roles.protected,
        notes,
        tuple(warnings),
        sha256,
        origin,
        groups,
        roles.losses,
        doubts=(doubt,) if doubt else (),
        telling=tuple(name for name, found in telling.items() if found),
    )
    if rules.applications is None:
        return table
    with open_table(rules.applications, list(schema.positions), None) as recent:
        return as_they_arrive(table, recent, rules.decimal)


def _check_losses(losses: Floats, amounts: Floats, places: Places) -> None:
    if (excessive := (losses > amounts) & (amounts >= 0)).any():
        raise DataError(
            f"A loss is above its loan's amount: {places.describe(excessive)}. Give the loss in "
            "the amount's currency, with any costs of collection left out."
        )
