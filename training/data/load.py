"""From a file or a data frame of past loans to a `LoanTable`."""

import codecs
import hashlib
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from scarf_core.arrays import Floats
from scarf_core.errors import DataError, SettingsError
from scarf_core.schema import Schema
from scarf_core.spelling import find_column
from training.data import flat
from training.data.applications import open_for
from training.data.arrears_history import with_servicing_file
from training.data.arrival import as_they_arrive
from training.data.cells.column import Column, Places
from training.data.files.opening import open_table
from training.data.files.source import Layout, Source
from training.data.files.target import require_target
from training.data.files.typed import open_frame
from training.data.inference.borrowers import read_groups, repeated_borrowers
from training.data.inference.cautions import date_warnings, outcome_warnings, postcode_warnings
from training.data.inference.gap_words import given_words, without_words
from training.data.inference.labels import LEFT_OUT, read_labels
from training.data.inference.roles import SET_ASIDE, Roles
from training.data.limits import MAX_TRAINING_CELLS
from training.data.loan_table import ColumnNote, EveryLoan, LoanTable
from training.data.models.checking import with_model
from training.data.models.matching import match_inputs, refuse_unusable, rules_for
from training.data.models.opening import OpenModel, open_model
from training.data.rules import ColumnRules


@dataclass(frozen=True)
class Cells:
    """A table that is split into columns, and not yet understood."""

    source: Source
    columns: dict[str, Column]
    places: Places
    sha256: str
    origin: str


def load_table(path: Path, rules: ColumnRules) -> LoanTable:
    model = _model_of(rules)  # first, since the table may be slow to read
    cells, rules = read_cells(path, rules)
    return with_other_files(code_table(cells, rules, model), rules)


def table_from_frame(
    frame: pd.DataFrame, rules: ColumnRules, model: OpenModel | None = None
) -> LoanTable:
    source, model = open_frame(frame), model or _model_of(rules)
    rules = rules.spelt_as(source.names)
    columns, places = read_columns(source, rules)
    content = hashlib.sha256()
    for column in columns.values():
        content.update(repr((column.name, column.distinct.to_pylist())).encode())
        content.update(column.index.tobytes())
    cells = Cells(source, columns, places, content.hexdigest(), "data frame")
    return with_other_files(code_table(cells, rules, model), rules)


def _model_of(rules: ColumnRules) -> OpenModel | None:
    if rules.model is None:
        if rules.model_score or rules.fitted_until:
            raise SettingsError("--model-score and --fitted-until need your model, in --model.")
        return None
    model = open_model(rules.model)
    if not rules.model_score:
        raise SettingsError(
            "--model needs --model-score: the column of the probability or points that your model "
            "gave each loan. They prove that it was read rightly."
        )
    return model


def read_cells(path: Path, rules: ColumnRules) -> tuple[Cells, ColumnRules]:
    """The file's cells, and the rules in its spelling of the names."""
    expected = [rules.target, *rules.drop, *rules.protected, *rules.kinds, *rules.features]
    with open_table(path, expected, rules.layout) as source:
        require_target(source, rules.target)
        rules = rules.spelt_as(source.names)
        columns, places = read_columns(source, rules)
        with path.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    origin = path.name.encode(errors="replace").decode()  # a file's name need not be Unicode
    return Cells(source, columns, places, sha256, origin), rules


def with_other_files(table: LoanTable, rules: ColumnRules) -> LoanTable:
    table = with_applications(table, rules)
    return table if rules.servicing is None else with_servicing_file(table, rules.servicing, rules)


def with_applications(table: LoanTable, rules: ColumnRules) -> LoanTable:
    if rules.applications is None:
        return table
    layout = Layout(no_header=rules.no_header)
    with open_for(table.schema, rules.applications, layout) as recent:
        return as_they_arrive(table, recent, rules.decimal)


def read_columns(source: Source, rules: ColumnRules) -> tuple[dict[str, Column], Places]:
    """Every row that could be split into cells. A few that could not are left out."""
    parts: dict[str, list[Column]] = {name: [] for name in source.names}
    lines, problems = [], {}
    rows, words = 0, given_words(rules)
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
            parts[name].append(without_words(Column.of(name, cells), words))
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


def code_table(cells: Cells, rules: ColumnRules, model: OpenModel | None = None) -> LoanTable:
    """Takes the columns out of `cells` as it goes, so that a large table is not held twice."""
    source, columns, places = cells.source, cells.columns, cells.places
    if of_the_ledger := flat.ledger_columns(source.names):
        columns.update({name: flat.as_sent(column) for name, column in columns.items()})
    never_features = dict.fromkeys(of_the_ledger, "the ledger's record; never a feature")
    every_loan, read = None, match_inputs(model.file, columns, rules) if model else {}
    rules = rules_for(read, rules) if model else rules
    if rules.loan_id is not None:
        never_features[rules.loan_id] = "the loan's id; never a feature"
        every_loan = EveryLoan(dict(columns), places, source.separator, rules.decimal)
    rules = replace(rules, drop=(*rules.drop, *never_features))
    labels = read_labels(columns.pop(rules.target), rules, places)
    kept = labels.indices != LEFT_OUT
    outcomes = labels.indices[kept]
    places = Places(places.lines[kept], places.unit)
    columns = {name: columns.pop(name).where(kept) for name in list(columns)}
    roles = Roles(list(columns.values()), rules, places, source)
    refuse_unusable(read, roles)
    scores = roles.model_scores() if model else np.empty(0)
    named = (find_column(wanted, columns) for wanted in rules.for_rules)
    for_rules = [roles.code_for_rules(name) for name in named if name]
    fields = {find_column(wanted, rules.derived) for wanted in rules.for_rules}
    for_rules += [coded for coded in roles.for_formulas if coded.feature.name in fields]
    for name in never_features.keys() - roles.protected_names:
        roles.notes[name] = ColumnNote(name, SET_ASIDE, never_features[name])
    groups, borrowers = None, tuple[str, ...]()
    if rules.group is not None:
        groups, named_in = read_groups(columns[rules.group]), columns[rules.group]
        firsts = named_in.index[np.unique(groups, return_index=True)[1]]
        borrowers = tuple(named_in.keys[at] for at in firsts)
        roles.notes[rules.group] = ColumnNote(
            rules.group, "group", f"{groups.max() + 1:,} borrowers"
        )
    keys = [
        column
        for name, column in columns.items()
        if name not in (roles.date_column, rules.incumbent)
    ]
    repeating = repeated_borrowers(keys, outcomes, groups) if rules.infer else {}
    if roles.losses is not None and roles.amount is not None:
        _check_losses(roles.losses, roles.amount, places)
    roles.notes[rules.target] = ColumnNote(rules.target, "target", labels.detail)
    notes = tuple(
        roles.notes[name] for name in (*source.names, *rules.derived) if name in roles.notes
    )
    if roles.incumbent and len(labels.classes) != 2:
        raise DataError("An incumbent is compared by its bad rate, which needs two classes.")
    if not roles.features:
        reasons = "; ".join(f"{n.name!r}: {n.detail}" for n in notes[:8] if n.role != "target")
        raise DataError(f"No column is left to learn from ({reasons or 'there is only a target'}).")
    schema = Schema(
        features=tuple(column.feature for column in roles.features),
        target=rules.target,
        classes=labels.classes,
        ignored=tuple(note.name for note in notes if note.role in (SET_ASIDE, "date", "group")),
        protected=roles.protected_names,
        amount=rules.amount,
        date=roles.date_column,
        group=rules.group,
        loss=rules.loss,
        synonyms=labels.synonyms,
        undecided=labels.undecided,
        day_first=roles.day_first,
        encoding=_legacy(source.encoding),
        allowed_traits=rules.allow_traits,
        sources=tuple(rules.sources.items()),
        extra_fields=rules.extra_fields,
        open_columns=rules.open_columns,
        missing_words=tuple(sorted(given_words(rules))),
    )
    inputs = [column.values for column in roles.features]
    if roles.amount is not None and len(schema.inputs) > len(inputs):
        inputs.append(roles.amount)
    others = [coded for coded in roles.for_formulas if coded.feature.name not in schema.positions]
    schema = replace(
        schema, rule_inputs=tuple(c.feature for c in others), derived=rules.derived_fields
    )
    inputs += [coded.values for coded in others]
    doubts = defaultdict(list, {rules.target: labels.warnings} | roles.doubts)
    giveaways = {coded.feature.name: outcome_warnings(coded, outcomes) for coded in roles.features}
    for column in roles.features:
        name = column.feature.name
        if name not in rules.allow_traits:
            doubts[name] += postcode_warnings(column)
        doubts[name] += date_warnings(column) + giveaways[name]
    warnings = (*source.warnings, *chain(*doubts.values()))
    for name, doubt in repeating.items():  # which the certificate will carry
        doubts[name].append(doubt.text)
    table = LoanTable(
        schema,
        np.column_stack(inputs),
        outcomes,
        roles.dates,
        roles.protected,
        tuple(replace(n, kind=roles.kinds.get(n.name), doubts=(*doubts[n.name],)) for n in notes),
        warnings,
        cells.sha256,
        cells.origin,
        groups,
        roles.losses,
        doubts=(*repeating.values(), *[flat.BOOKED_ONLY] * bool(of_the_ledger)),
        giveaways=tuple(name for name, found in giveaways.items() if found),
        for_rules={
            coded.feature.name: (coded.feature, coded.values) for coded in for_rules if coded
        },
        incumbent=roles.incumbent,
        borrowers=borrowers,
        every_loan=every_loan,
    )
    return with_model(table, model, read, scores, places, rules) if model else table


def _legacy(encoding: str | None) -> str | None:
    """The encoding's usual name, unless it is one that is tried anyway."""
    name = codecs.lookup(encoding or "utf-8").name
    return None if name.startswith(("utf", "ascii", "cp1252")) else name


def _check_losses(losses: Floats, amounts: Floats, places: Places) -> None:
    if (excessive := (losses > amounts) & (amounts >= 0)).any():
        raise DataError(
            f"A loss is above its loan's amount: {places.describe(excessive)}. Give the loss in "
            "the amount's currency, with any costs of collection left out."
        )
