"""Finds in a file the loans that a version held out, coded for its new rules."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from model_store import Version
from scarf_core.arrays import Floats
from scarf_core.certification.trial import loan_losses
from scarf_core.errors import DataError, SettingsError
from scarf_core.labels import UNDECIDED
from scarf_core.rules.inputs import unread_columns
from scarf_core.rules.rulebook import CreditPolicy
from scarf_core.schema import BAD, Feature, Schema
from training.data import ColumnRules, LoanTable
from training.data.applications import open_for
from training.data.cells.column import Column, Places
from training.data.files.source import Layout, Source
from training.data.inference.roles import SET_ASIDE, Roles
from training.data.labelled import read_beside
from training.data.load import read_columns
from training.data.loan_hashes import loan_hashes, places_of
from training.data.loan_table import ColumnNote, EveryLoan
from training.data.names import NameIndex
from training.data.rule_inputs import with_rule_inputs
from training.evaluation.arrears import coded_loans


class HeldOut(NamedTuple):
    certification: LoanTable
    test: LoanTable


def check_can_retest(parent: Version, has_limits: bool) -> None:
    name, sample = parent.name, parent.summary.certificate.sample
    if parent.held_out_loans is None:
        if sample == "table":
            why, remedy = "is from a release that did not record the loans it held out", "train"
        elif sample == "ledger":
            why, remedy = "was certified on the ledger's applicants", "train --with-ledger"
        else:
            why, remedy = "was recalibrated, which leaves no loans to plan on", "recalibrate"
        raise SettingsError(
            f"{name} {why}, so it cannot be tested again on a table. Make this change with "
            f"`scarf {remedy}`, or leave the table out for an untested revision."
        )
    if has_limits and not len(parent.held_out_loans.certification):
        raise SettingsError(
            f"{name} was trained without limits, so it held out no loans to test one on. Give the "
            "limit to `scarf train`, or to `scarf recalibrate` with later loans."
        )


def read_held_out(
    path: Path, parent: Version, schema: Schema, policy: CreditPolicy, given: Mapping[str, Any]
) -> HeldOut:
    """`schema` has codes for the policy's categories. `given` may say how to read the file."""
    assert parent.held_out_loans is not None
    table = _read(path, parent, schema, policy, given)
    certification, test = parent.held_out_loans.certification, parent.held_out_loans.test
    places = places_of(np.append(certification, test), loan_hashes(table))
    if absent := int(np.sum(places < 0)):
        raise DataError(
            f"{path.name} lacks {absent:,} of the {len(places):,} loans that {parent.name} held "
            "out, or has other values, dates or outcomes for them. Give the table that trained "
            f"it, {parent.summary.provenance.source}. For other loans, use `scarf recalibrate`."
        )
    table = with_rule_inputs(table, policy)
    return HeldOut(*map(table.take, np.split(places, [len(certification)])))


def _read(
    path: Path, parent: Version, schema: Schema, policy: CreditPolicy, given: Mapping[str, Any]
) -> LoanTable:
    """The model's columns are coded by its own schema, so that no category's code can shift."""
    of_formulas = {*schema.formulas}.union(*parent.model.formulas.inputs.values())
    kept = tuple(feature for feature in schema.rule_inputs if feature.name in of_formulas)
    schema, layout = replace(schema, rule_inputs=kept), Layout.of(given)
    earlier = parent.model.schema.rule_inputs
    rules = ColumnRules(
        schema.target,
        decimal=given.get("decimal"),
        missing_words=schema.missing_words,
        min_rows=1,
        kinds={f.name: f.kind for f in earlier if f.kind == "number" or f.digests},
        special_codes={
            f.name: f.special_codes for f in earlier if f.kind == "number" and not f.doubtful_codes
        },
    )
    with open_for(schema, path, layout) as source:
        index, for_rules = NameIndex(source.names), unread_columns(schema, policy)
        needed = (schema.target, *schema.sent, *for_rules, schema.date, schema.loss)
        spelt = {name: index.require(name, parent.name) for name in needed if name}
        found, places = read_columns(source, rules)
    columns = {name: replace(found[spelling], name=name) for name, spelling in spelt.items()}
    outcomes = columns[schema.target]
    classes = (schema.class_index(text) for text in outcomes.texts)
    labels = np.array([UNDECIDED if at is None else at for at in classes])[outcomes.index]
    decided = labels >= 0
    every = EveryLoan(columns, places, source.separator, rules.decimal)
    rows, _ = coded_loans(every, np.flatnonzero(decided), schema, faults_are_gaps=True)
    dates = losses = None
    if schema.date or schema.loss:
        dates, _, losses, _ = read_beside(path, schema, rules.decimal, layout, schema.date)
    if losses is not None and schema.amount:
        share = parent.summary.provenance.settings.get("loss_given_default")
        amounts = rows[:, schema.positions[schema.amount]]
        losses = loan_losses(amounts, labels[decided] == BAD, losses[decided], share)
    coded = _code_for_rules(
        {name: column.where(decided) for name, column in columns.items()},
        for_rules,
        schema,
        _with_given_kinds(rules, given, schema),
        Places(places.lines[decided], places.unit),
        source,
    )
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    return LoanTable(
        schema,
        rows,
        labels[decided],
        None if dates is None else dates[decided],
        protected={},
        columns=tuple(ColumnNote(n, SET_ASIDE, "", "date") for n in for_rules if n not in coded),
        warnings=(),
        sha256=sha256,
        source=path.name.encode(errors="replace").decode(),
        losses=losses,
        for_rules=coded,
    )


def _with_given_kinds(rules: ColumnRules, given: Mapping[str, Any], schema: Schema) -> ColumnRules:
    find = NameIndex(schema.columns).find
    changes: dict[str, Any] = {
        key: getattr(rules, key) | {find(n) or n: said for n, said in given.get(key, {}).items()}
        for key in ("kinds", "special_codes")
    }
    return replace(rules, **changes)


def _code_for_rules(
    columns: dict[str, Column],
    names: list[str],
    schema: Schema,
    rules: ColumnRules,
    places: Places,
    source: Source,
) -> dict[str, tuple[Feature, Floats]]:
    """As training would read them. A column of dates is left out."""
    roles = Roles(list(columns.values()), replace(rules, drop=tuple(columns)), places, source)
    for feature in schema.sent.values() if names else ():
        if feature.kind == "number":  # these show the table's decimal mark and words for a gap
            roles.code_for_rules(feature.name)
    found = filter(None, map(roles.code_for_rules, names))
    return {coded.feature.name: (coded.feature, coded.values) for coded in found}
