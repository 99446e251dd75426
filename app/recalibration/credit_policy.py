"""A recalibration that changes the rules, and what its rows can say of the change."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from app.recalibration.schemas import Recalibration
from model_store import Version
from scarf_core.arrays import Floats
from scarf_core.model import Model
from scarf_core.recalibration.refit import Child
from scarf_core.rules.inputs import UNKNOWN_LEVEL, widened
from scarf_core.rules.rulebook import CreditPolicy, Rule, Rulebook
from scarf_core.schema import Schema


def asked_of(parent: Version, request: Recalibration) -> tuple[CreditPolicy, Version]:
    """The child's policy, and the parent with a schema in which both can read the same rows."""
    policy = parent.model.layer.credit_policy
    if request.rules is not None:
        policy = replace(policy, rules=tuple(Rule(**rule.model_dump()) for rule in request.rules))
    if request.required is not None:
        policy = replace(policy, required=tuple(request.required))
    model = replace(parent.model, schema=widened(parent.model.schema, policy))
    return policy, replace(parent, model=model)


def misspelt(before: Schema, after: Schema, rows: Floats) -> Iterator[str]:
    """Warns of each category that the rules name for the first time, and no row has."""
    known = {(feature.name, level) for feature in before.inputs for level in feature.rule_levels}
    for feature, column in zip(after.inputs, rows.T, strict=True):
        for level in feature.rule_levels:
            if (feature.name, level) not in known and feature.code(level) not in column:
                yield UNKNOWN_LEVEL.format(level=level[:60], name=feature.name)


def unsupported(parent: Model, child: Child, rows: Floats) -> Iterator[str]:
    """Warns of applicants whom the child's rules may let through, if no row is like them.

    Rows that hold none of them cannot show whether a changed rule is looser or tighter.
    """
    gone = parent.layer.credit_policy.without(child.model.layer.credit_policy)
    checks = Rulebook(gone, parent.schema).check(rows)
    for name, caught in zip(gone.names, np.hstack([checks.fired, checks.missing]).T, strict=True):
        if child.certificate.sample == "approved_only":
            yield (
                f"The child will never approve an applicant whom the parent stopped by {name}, "
                "since approved loans say nothing of them. If your change only tightens the "
                "policy, there is nothing to do. If it was meant to let some of them in, give "
                "rows that include them, with the sample all_applicants."
            )
        elif not caught.any():
            yield (
                f"None of these rows is an applicant whom the parent stopped by {name}. If the "
                "child lets such applicants in, its certificate does not speak for them."
            )
