"""Puts what the credit policy found ahead of the model's own reasons."""

from itertools import compress

import numpy as np

from scarf_core import causes
from scarf_core.decision import Decisions
from scarf_core.model import Model
from scarf_core.reasons import wording
from scarf_core.reasons.phrasebook import Reason
from scarf_core.reasons.search import MOST_REASONS
from scarf_core.rules.rulebook import Rulebook
from scarf_core.schema import BAD

UNSETTLED_TEXT = "The rule {code} could not be checked, because a value that it needs is missing"
REQUIRED_TEXT = "{name} is required, and is missing"
_FILLER = (None, "policy")  # the reason that the explainer gives when it finds no other


class RuleReasons:
    """A reason's `feature` is only ever one that the model sees."""

    def __init__(self, model: Model, book: Rulebook) -> None:
        self._order = np.argsort([rule.action != "decline" for rule in book.rules], kind="stable")
        rules = [book.rules[at] for at in self._order]
        self._fired = [Reason(None, rule.code, rule.text) for rule in rules]
        self._unsettled = [Reason(None, r.code, UNSETTLED_TEXT.format(code=r.code)) for r in rules]
        codes = {name: group.code for group in model.reasons.groups for name in group.features}
        labels = {
            label.feature: label.text for label in model.reasons.labels if label.level is None
        }
        self._missing = [
            Reason(
                name if name in codes else None,
                codes.get(name, name),
                REQUIRED_TEXT.format(name=labels.get(name) or wording.readable(name)),
            )
            for name in book.required
        ]

    def every_reason(self) -> list[Reason]:
        return [*self._fired, *self._unsettled, *self._missing]

    def lead(
        self, decisions: Decisions, reasons: list[list[Reason]], codes: list[tuple[str, ...]]
    ) -> None:
        """Changes `reasons`, and the `codes` of the rules that fired, in place."""
        checks, result = decisions.assessment.checks, decisions.result
        assert checks is not None
        stopped = decisions.assessment.gate & (causes.POLICY_RULE | causes.REQUIRED_MISSING)
        for row in stopped.nonzero()[0].tolist():
            leading = list(compress(self._fired, checks.fired[row, self._order]))
            codes[row] = tuple(reason.code for reason in leading)
            others = [reason for reason in reasons[row] if (reason.feature, reason.code) != _FILLER]
            if result.causes[row]:
                leading += compress(self._unsettled, checks.unsettled[row, self._order])
                leading += compress(self._missing, checks.missing[row])
            elif result.proposed[row] != BAD:  # the model would not have declined
                others = []
            taken = {reason.code for reason in leading}
            reasons[row] = [*leading, *(r for r in others if r.code not in taken)][:MOST_REASONS]
