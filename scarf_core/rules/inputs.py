"""Makes a schema read the columns and categories that a credit policy names."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from scarf_core.rules.rulebook import CreditPolicy, Rulebook
from scarf_core.rules.syntax import Expression
from scarf_core.schema import SEEN, UNSEEN, Feature, Schema
from scarf_core.spelling import MISSING_WORDS, TRUTHS, find_column, text_key

UNKNOWN_LEVEL = "A rule names {level!r}, which no row has in {name!r}. Check its spelling."


def unread_columns(schema: Schema, policy: CreditPolicy) -> list[str]:
    """Those that the policy names, and that a coded row could hold but does not."""
    names = dict.fromkeys(find_column(wanted, schema.columns) for wanted in policy.columns)
    unfit = {*schema.positions, schema.target, schema.loss, schema.date}
    return [name for name in names if name and name not in unfit]


def with_rule_levels(schema: Schema, policy: CreditPolicy) -> Schema:
    """Gives a code to each category that a rule names. Those that have one keep it."""
    named = {feature.name: feature for feature in schema.inputs}
    for name, level in Rulebook(policy, schema).unknown_levels:
        if named[name].code(level) in (UNSEEN, SEEN):
            named[name] = replace(named[name], rule_levels=(*named[name].rule_levels, level))
    return replace(
        schema,
        features=tuple(named[feature.name] for feature in schema.features),
        rule_inputs=tuple(named[feature.name] for feature in schema.rule_inputs),
    )


def widened(schema: Schema, policy: CreditPolicy) -> Schema:
    """The schema for a new policy on a trained model. A column's use in rules gives its kind."""
    uses = (
        feature
        for rule in policy.rules
        for feature in _as_used(rule.condition, rule.condition.tree)
    )
    # The last use counts, and a category may be compared with a number too.
    ranked = sorted(uses, key=lambda feature: (feature.kind == "category", feature.is_flag))
    used = {find_column(feature.name, schema.columns): feature for feature in ranked}
    kept = (
        replace(feature, kind=use.kind, is_flag=use.is_flag)
        if _is_kind_open(feature, schema) and (use := used.get(feature.name))
        else feature
        for feature in schema.rule_inputs
    )
    added = (
        _worded(replace(used.get(name) or _of_open_kind(name), name=name), schema)
        for name in unread_columns(schema, policy)
    )
    schema = replace(schema, rule_inputs=(*kept, *added), open_columns=schema.open_columns or ())
    return with_rule_levels(schema, policy)


def _of_open_kind(name: str) -> Feature:
    """For a column of which only the presence is asked. It takes numbers and text alike."""
    return Feature(name, "category", missing_markers=tuple(sorted(MISSING_WORDS)))


def _worded(feature: Feature, schema: Schema) -> Feature:
    return replace(feature, missing_markers=feature.missing_markers + schema.missing_words)


def _is_kind_open(feature: Feature, schema: Schema) -> bool:
    """Whether `_of_open_kind` made it, and no rule has compared it with a value since."""
    return feature == _worded(_of_open_kind(feature.name), schema)


def _as_used(condition: Expression, node: ast.expr) -> Iterator[Feature]:
    if isinstance(node, ast.BoolOp | ast.UnaryOp | ast.IfExp):
        for part in ast.iter_child_nodes(node):
            if isinstance(part, ast.expr):
                yield from _as_used(condition, part)
    elif not (isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Is | ast.IsNot)):
        names, parts = [], list[ast.AST]([node])
        for part in parts:
            if isinstance(part, ast.IfExp):  # its test is a condition of its own
                yield from _as_used(condition, part.test)
                parts += part.body, part.orelse
            elif isinstance(part, ast.Name):
                names.append(part)
            else:
                parts += part.args if isinstance(part, ast.Call) else ast.iter_child_nodes(part)
        atoms = [condition.atoms[name.col_offset] for name in names]
        kinds = {atom.kind for atom in atoms}
        words = {text_key(atom.text) for atom in atoms if atom.kind in ("text", "truth")}
        # A single letter or digit may be a code, such as the grade F.
        is_flag = isinstance(node, ast.Name) or any(w in TRUTHS and len(w) > 1 for w in words)
        for atom in atoms:
            if atom.kind == "name":
                is_category = is_flag or "text" in kinds
                yield Feature(atom.text, "category" if is_category else "number", is_flag=is_flag)
