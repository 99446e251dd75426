"""New rules on a trained model, for a recalibration or a revision."""

from collections.abc import Iterator
from dataclasses import replace

from scarf_core.arrays import Floats
from scarf_core.model import Model
from scarf_core.rules.rulebook import CreditPolicy, Rulebook
from scarf_core.rules.slips import likely_slips
from scarf_core.schema import Schema


def without_idle_inputs(model: Model) -> Model:
    """Callers need no longer send a column that only a removed rule read."""
    schema, book = model.schema, model.rulebook
    read = {name for rules in (book.lineage if book else ()) for name in rules.reads}
    read.update(schema.formulas, *model.formulas.inputs.values())
    schema = replace(schema, rule_inputs=tuple(f for f in schema.rule_inputs if f.name in read))
    return replace(model, schema=schema)


def decides_otherwise(parent: Model, child: Model) -> bool:
    """Whether the rules differ in more than their codes and texts."""
    before, after = (
        ({(rule.condition.meaning, rule.action) for rule in policy.rules}, {*policy.required})
        for policy in (parent.layer.credit_policy, child.layer.credit_policy)
    )
    return before != after


def slips_in(policy: CreditPolicy, schema: Schema, rows: Floats) -> Iterator[str]:
    """Likely misspellings in the rules. Only features have stored categories to check with."""
    features = []
    for feature, column in zip(schema.features, rows.T, strict=False):
        seen = tuple(level for level in feature.rule_levels if feature.code(level) in column)
        features.append(replace(feature, rule_levels=seen))
    schema = replace(schema, features=tuple(features))
    return likely_slips(Rulebook(policy, schema), schema)
