"""Adds to a table's coded rows the columns that only the credit policy reads."""

from dataclasses import replace

import numpy as np

from scarf_core.certification.certificate import Doubt
from scarf_core.errors import SettingsError
from scarf_core.rules.inputs import UNKNOWN_LEVEL, unread_columns, with_rule_levels
from scarf_core.rules.rulebook import CreditPolicy, Rulebook
from scarf_core.rules.slips import likely_slips
from scarf_core.spelling import listed
from training.data.loan_table import LoanTable


def with_rule_inputs(table: LoanTable, policy: CreditPolicy) -> LoanTable:
    """Refuses a policy that does not fit the table. A second call changes nothing."""
    if not policy:
        return table
    schema, rows = table.schema, table.rows
    dates = {note.name for note in table.columns if note.kind == "date"}
    names = [name for name in unread_columns(schema, policy) if name not in dates]
    if absent := [name for name in names if name not in table.for_rules]:
        raise SettingsError(f"Rules need {listed(absent)}. Name it in ColumnRules.for_rules too.")
    found = [table.for_rules[name][0] for name in names]
    whole = replace(schema, rule_inputs=(*schema.rule_inputs, *found))
    book = Rulebook(policy, whole)
    doubts = (*table.doubts, *(Doubt("misspelt_rule", text) for text in likely_slips(book, whole)))
    warnings = [
        UNKNOWN_LEVEL.format(level=level[:60], name=name)
        for name, level in dict.fromkeys(book.unknown_levels)
    ]
    # Such a column may hold personal details, so a version keeps none of its categories.
    bare = (replace(feature, levels=()) for feature in found)
    schema = with_rule_levels(replace(schema, rule_inputs=(*schema.rule_inputs, *bare)), policy)
    for name in names:
        (feature, values), kept = table.for_rules[name], schema.inputs[schema.positions[name]]
        if feature.kind == "category":
            codes = np.array([*map(kept.code, feature.levels), np.nan])
            values = codes[np.nan_to_num(values, nan=-1).astype(int)]
        rows = np.column_stack([rows, values])
    warnings = [*table.warnings, *warnings]
    return replace(
        table, schema=schema, rows=rows, for_rules={}, warnings=tuple(warnings), doubts=doubts
    )
