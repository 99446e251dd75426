"""Which approvals need a senior reviewer, and which nobody may give."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from app.ledger.verdicts import Bar
from app.loans.features import Features, asked_amount, code_features
from model_store.version import Outline
from scarf_core.formats import number
from scarf_core.rules.formulas import Formulas
from scarf_core.rules.rulebook import Rulebook


def bars_to_approval(
    case: Mapping[str, Any],
    version: Outline | None,
    champion: Outline | None,
    amount_limit: float | None,
    lower_amount: float | None = None,
) -> list[Bar]:
    """`case` is as an admin sees it. Whatever cannot be told counts against the approval."""
    fired = as_asked = case["reply"].get("rules", [])
    if lower_amount and version and case["request"]:
        column = version.schema.amount or (champion.schema.amount if champion else None)
        fired = _fired_at(
            lower_amount, column or "", case["request"]["features"], version, as_asked
        )
    bars = list(_by_rules(fired, version, champion))
    bars += bars_of_earlier_rules([code for code in as_asked if code not in fired], version)
    if amount_limit is not None and case["request"]:
        limit = f"the limit of {number(amount_limit)}"
        if (
            amount := lower_amount or asked_amount(case["request"]["features"], version, champion)
        ) is None:
            bars.append(Bar("amount", f"The model names no amount to compare with {limit}."))
        elif amount > amount_limit:
            bars.append(Bar("amount", f"The amount is over {limit}.", up_to=amount_limit))
        elif not amount > 0:
            bars.append(Bar("amount", f"The amount is not known to be within {limit}."))
    return bars


def bars_of_earlier_rules(fired: list[str], version: Outline | None) -> list[Bar]:
    """Sending it again without the field that a rule reads is no way round the rule.

    It is not final, since the new application may well correct a mistake.
    """
    referring = version.layer.credit_policy.codes("refer") if version else set()
    return [
        Bar("rule", f"The rule {code} declined this application before.")
        for code in fired
        if code not in referring
    ]


def _fired_at(
    amount: float, column: str, features: Features, version: Outline, as_asked: list[str]
) -> list[str]:
    """The rules that fire at another amount. One that fired stays so unless it clearly does not."""
    schema, policy = version.schema, version.layer.credit_policy
    if column not in schema.positions or not policy.rules:
        return as_asked
    row = np.array([code_features(schema, features)])
    row[0, schema.positions[column]] = amount
    row = Formulas(schema).fill(row)
    # A derived amount has been worked out anew, and what rests on it cannot follow the lower one.
    row[0, schema.positions[column]] = amount
    checks = Rulebook(policy, schema).check(row)
    is_unsure = checks.unsettled[0] | (column in schema.formulas)
    return [
        rule.code
        for rule, fires, unsure in zip(policy.rules, checks.fired[0], is_unsure, strict=True)
        if fires or (unsure and rule.code in as_asked)
    ]


def _by_rules(fired: list[str], version: Outline | None, champion: Outline | None) -> Iterator[Bar]:
    """A rule that the champion has made final binds the cases of earlier versions too."""
    then, now = (
        {rule.code: rule for rule in outline.layer.credit_policy.rules} if outline else {}
        for outline in (version, champion)
    )
    for code in fired:
        rule, latest = then.get(code), now.get(code)
        if (rule and rule.final) or (latest and latest.final):
            yield Bar("rule", f"The rule {code} declines this application, and is final.", True)
        elif rule is None and latest is None:
            text = (
                f"The rule {code} fired, and may be final. The version that has it cannot be read."
            )
            yield Bar("rule", text, True)
        elif rule is None or rule.action == "decline":
            yield Bar("rule", f"The rule {code} declines this application.")
