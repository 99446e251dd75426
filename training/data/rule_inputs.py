"""Adds to a table's coded rows the columns that only rules read, and notes what training had."""

from dataclasses import replace

import numpy as np

from scarf_core.arrays import Floats
from scarf_core.certification.certificate import Doubt
from scarf_core.errors import SettingsError
from scarf_core.rules.formulas import Formulas
from scarf_core.rules.inputs import UNKNOWN_LEVEL, unread_columns, with_rule_levels
from scarf_core.rules.rulebook import CreditPolicy, Rulebook
from scarf_core.rules.slips import likely_slips
from scarf_core.schema import SEEN, UNSEEN, Feature, Schema
from scarf_core.spelling import listed
from training.data.familiar import WIDEST, familiar_count, familiar_range
from training.data.inference.kinds import FEW_VALUES
from training.data.limits import MAX_LEVELS
from training.data.loan_table import LoanTable


def with_rule_inputs(table: LoanTable, policy: CreditPolicy) -> LoanTable:
    """Refuses a policy that does not fit the table. A second call changes nothing."""
    schema = table.schema
    if not (policy or schema.derived):
        return table
    dates = {note.name for note in table.columns if note.kind == "date"}
    names = [name for name in unread_columns(schema, policy) if name not in dates]
    if absent := [name for name in names if name not in table.for_rules]:
        raise SettingsError(f"Rules need {listed(absent)}. Name it in ColumnRules.for_rules too.")
    found = [table.for_rules[name] for name in names]
    whole = replace(schema, rule_inputs=(*schema.rule_inputs, *(feature for feature, _ in found)))
    rows = np.column_stack([table.rows, *(values for _, values in found)])
    book = Rulebook(policy, whole)
    doubts = (Doubt("misspelt_rule", text) for text in likely_slips(book, whole))
    warnings = (
        UNKNOWN_LEVEL.format(level=level[:60], name=name) for name, level in book.unknown_levels
    )
    recorded = [_recorded(whole, book, at, column) for at, column in enumerate(rows.T)]
    features, others = recorded[: len(whole.features)], recorded[len(whole.model_inputs) :]
    # Dividing by zero must not pass for a missing value, unless the model has learnt from it.
    for name, count in Formulas(whole).undefined(rows).items():
        at, is_open = whole.positions[name], name in (whole.open_columns or ())
        if at < len(features) and count < familiar_count(len(rows)) and not is_open:
            features[at] = replace(features[at], span=(-WIDEST, WIDEST))
    schema = replace(whole, features=tuple(features), rule_inputs=tuple(others))
    schema = with_rule_levels(schema, policy)
    for before, after in zip(whole.rule_inputs, schema.rule_inputs, strict=True):
        if before.levels != after.levels:
            at = schema.positions[after.name]
            rows[:, at] = _recoded(before, after, rows[:, at])
    return replace(
        table,
        schema=schema,
        rows=Formulas(schema).fill(rows),
        for_rules={},
        warnings=tuple(dict.fromkeys((*table.warnings, *warnings))),
        doubts=tuple(dict.fromkeys((*table.doubts, *doubts))),
    )


def _recorded(schema: Schema, book: Rulebook, at: int, column: Floats) -> Feature:
    """The feature with what a rule needs in order to tell a value that training never had."""
    feature, is_modelled = schema.inputs[at], at < len(schema.model_inputs)
    name, is_open = feature.name, feature.name in (schema.open_columns or ())
    if feature.kind == "category":
        if is_modelled or feature.is_flag or not feature.levels:
            return feature
        # Such a column may hold personal details, so a version keeps none of its categories.
        if is_open or name not in book.listed:
            return replace(feature, levels=())
        if len(feature.levels) > MAX_LEVELS:
            raise SettingsError(
                f"A rule or formula tests {name!r}, which has over {MAX_LEVELS:,} categories, too "
                "many to record. If any value is to be expected there, name it in open_columns."
            )
        return replace(
            feature, levels=(), digests=tuple(sorted(map(feature.digest, feature.levels)))
        )
    is_derived = name in schema.formulas
    if is_open or (is_derived and feature.is_flag) or feature.span or feature.known_numbers:
        return feature
    amounts = column[~np.isnan(column) & ~np.isin(column, feature.special_codes)]
    if (
        name in book.listed
        and len(codes := np.unique(amounts)) <= FEW_VALUES
        and not any(codes % 1)
    ):
        feature = replace(feature, known_numbers=(*codes.tolist(), *feature.doubtful_codes))
    named = [*book.listed.get(name, ()), *book.thresholds.get(name, ())]
    if is_modelled or is_derived or not len(amounts) or not (name in book.thresholds or named):
        return feature
    # A rule's own numbers are familiar too, since past loans hold nobody whom it turned away.
    low, high = familiar_range(amounts)
    return replace(feature, span=(min([low, *named]), max([high, *named])))


def _recoded(before: Feature, after: Feature, column: Floats) -> Floats:
    """A category that one row alone has is new to the others, as new applicants' will be."""
    places = np.nan_to_num(column, nan=-1).astype(int)
    codes = np.array([*map(after.code, before.levels), np.nan])
    codes[(codes == SEEN) & (np.bincount(places[places >= 0], minlength=len(codes)) == 1)] = UNSEEN
    return np.asarray(codes[places])
