"""Puts what the credit policy found ahead of the model's own reasons."""

from itertools import compress

import numpy as np

from scarf_core import causes
from scarf_core.decision import Decisions
from scarf_core.model import Model
from scarf_core.reasons import wording
from scarf_core.reasons.phrasebook import Reason
from scarf_core.reasons.search import MOST_REASONS
from scarf_core.rules import program
from scarf_core.rules.rulebook import Rulebook
from scarf_core.schema import BAD

OBSTACLES = {
    program.MISSING_VALUE: "a value that it needs is missing",
    program.UNKNOWN_VALUE: "it does not recognise a value that it reads",
    program.DIVISION_BY_ZERO: "it would divide by zero",
    program.OVERFLOW: "its numbers are too large",
}
REQUIRED_TEXT = "{name} is required, and is missing"
_STOPPED = causes.POLICY_RULE | causes.REQUIRED_MISSING | causes.UNKNOWN_VALUE | causes.OUT_OF_RANGE
_FILLER = (None, "policy")  # the reason that the explainer gives when it finds no other


class RuleReasons:
    """A reason's `feature` is only ever one that the model sees."""

    def __init__(self, model: Model, book: Rulebook) -> None:
        self._order = np.argsort([rule.action != "decline" for rule in book.rules], kind="stable")
        rules = [book.rules[at] for at in self._order]
        self._fired = [Reason(None, rule.code, rule.text) for rule in rules]
        self._unsettled = [
            {
                obstacle: Reason(
                    None, rule.code, wording.UNSETTLED_TEXT.format(code=rule.code, why=why)
                )
                for obstacle, why in OBSTACLES.items()
            }
            for rule in rules
        ]
        codes = {name: group.code for group in model.reasons.groups for name in group.features}
        labels = {
            label.feature: label.text for label in model.reasons.labels if label.level is None
        }

        def about(name: str, template: str) -> Reason:
            text = template.format(name=labels.get(name) or wording.readable(name))
            return Reason(name if name in codes else None, codes.get(name, name), text)

        self._missing = [about(name, REQUIRED_TEXT) for name in book.required]
        texts = dict.fromkeys(model.schema.formulas, wording.UNDERIVED_TEXT)
        self._outside = [about(n, texts.get(n, wording.OUT_OF_RANGE_TEXT)) for n in book.spanned]
        self._unknown = [about(name, wording.UNDERIVED_TEXT) for name in book.derived]

    def every_reason(self) -> list[Reason]:
        unsettled = (reason for reasons in self._unsettled for reason in reasons.values())
        return [*self._fired, *unsettled, *self._missing, *self._outside, *self._unknown]

    def lead(
        self, decisions: Decisions, reasons: list[list[Reason]], codes: list[tuple[str, ...]]
    ) -> None:
        """Changes `reasons`, and the `codes` of the rules that fired, in place."""
        checks, result = decisions.assessment.checks, decisions.result
        assert checks is not None
        for row in np.flatnonzero(decisions.assessment.gate & _STOPPED).tolist():
            leading = list(compress(self._fired, checks.fired[row, self._order]))
            codes[row] = tuple(reason.code for reason in leading)
            others = [reason for reason in reasons[row] if (reason.feature, reason.code) != _FILLER]
            if result.causes[row]:
                obstacles = zip(self._unsettled, checks.obstacles[row, self._order], strict=True)
                leading += [by[found & -found] for by, found in obstacles if found]  # the first
                leading += compress(self._missing, checks.missing[row])
                leading += compress(self._outside, checks.outside[row])
                leading += compress(self._unknown, checks.unknown[row])
            elif result.proposed[row] != BAD:  # the model would not have declined
                others = []
            if leading:
                taken = {reason.code for reason in leading}
                reasons[row] = [*leading, *(r for r in others if r.code not in taken)][
                    :MOST_REASONS
                ]
