"""Decisions in the words and fields that callers see, the same in replies and scored files."""

from dataclasses import dataclass, is_dataclass
from math import isnan
from typing import Any

import numpy as np

from scarf_core.arrays import Floats
from scarf_core.assessment import robust_radii
from scarf_core.causes import cause_names
from scarf_core.decision import Decisions, decide
from scarf_core.families.scorecard import Scorecard
from scarf_core.features.encoding import OUT_OF_RANGE, UNSEEN_LEVEL
from scarf_core.features.severity import PARTS
from scarf_core.grades import grade_places
from scarf_core.model import Model
from scarf_core.offers import find_offers
from scarf_core.reasons.explainer import Explainer
from scarf_core.rule_reasons import RuleReasons
from scarf_core.schema import BAD

Answer = dict[str, Any]

_WARNINGS = {
    UNSEEN_LEVEL: "Feature {!r} has a category that training never saw.",
    OUT_OF_RANGE: "Feature {!r} is far outside the range that training saw.",
}


@dataclass(slots=True)
class Keyed:
    """A field that holds an object of numbers: a column of `values` for each key."""

    keys: tuple[str, ...]
    values: Floats

    def __getitem__(self, key: str) -> Floats:
        return self.values[:, self.keys.index(key)]

    def tolist(self) -> list[dict[str, float]]:
        return [dict(zip(self.keys, row, strict=False)) for row in self.values.tolist()]


class Scorer:
    """Decides and explains with one model. Building it compiles or loads every kernel."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._explainer = Explainer(model)
        self._rule_reasons = model.rulebook and RuleReasons(model, model.rulebook)
        self.answer(np.full((1, len(model.schema.inputs)), np.nan), halted=True)

    def __sizeof__(self) -> int:
        """Dask sends a large argument to the cluster once, but must be told that it is large."""
        return _bytes_in(self.model.family)

    def answer(
        self, rows: Floats, halted: bool = False, brake: float | None = None, offers: bool = True
    ) -> list[Answer]:
        """One answer for each coded row, without ids or the version. Reasons are `Reason`s."""
        decisions = decide(self.model, rows, halted, brake)
        answers = self.describe(decisions, self.offers(rows, decisions, brake) if offers else None)
        if self.model.offers and not offers:
            for answer in answers:
                withhold_offer(answer, "stopped")
        # First, so that the ledger can read it without parsing the reply.
        return [{"brake": brake} | answer for answer in answers] if brake else answers

    def offers(
        self, rows: Floats, decisions: Decisions, brake: float | None = None
    ) -> list[Answer | None] | None:
        """Each row's, or None if no row can have one."""
        if not (found := self.model.offers and find_offers(self.model, rows, decisions, brake)):
            return None
        fields = found.amounts.tolist(), found.probabilities.tolist()
        names = "amount", "probability_of_default", "grade", "terms"
        offers = zip(*fields, *self._graded(found.probabilities), strict=True)
        return [None if isnan(o[0]) else dict(zip(names, o, strict=True)) for o in offers]

    def describe(
        self, decisions: Decisions, offers: list[Answer | None] | None = None
    ) -> list[Answer]:
        columns = self.columns(decisions)
        columns["offer"] = offers or [None] * len(decisions.assessment)
        cells = [
            column.tolist() if isinstance(column, np.ndarray | Keyed) else column
            for column in columns.values()
        ]
        return [dict(zip(columns, row, strict=False)) for row in zip(*cells, strict=True)]

    def columns(self, decisions: Decisions) -> dict[str, Any]:
        """Each field of an answer, for all the rows."""
        schema, assessment, result = self.model.schema, decisions.assessment, decisions.result
        probabilities, costs = assessment.expected
        columns: dict[str, Any] = {
            "decision": [schema.actions[action] for action in result.actions.tolist()],
            "expected_costs": Keyed(schema.actions, costs),
            "score": result.scores,
            "severity": assessment.severity.rank,
            "abstained": result.causes != 0,
            **(
                {"probability_of_default": probabilities[:, BAD]}
                if schema.is_binary
                else {"probabilities": Keyed(schema.classes, probabilities)}
            ),
            "referral_causes": list(map(cause_names, result.causes.tolist())),
            "severity_parts": Keyed(PARTS, assessment.severity.parts),
            "reasons": self._explainer.explain(decisions),
            "warnings": [[] for _ in range(len(assessment))],
            "rules": [()] * len(assessment),
        }
        columns["grade"], columns["terms"] = self._graded(probabilities[:, BAD])
        if self._rule_reasons:
            self._rule_reasons.lead(decisions, columns["reasons"], columns["rules"])
        if isinstance(self.model.family, Scorecard):
            columns["points"] = self.model.family.totals(assessment.encoded)
        if assessment.reach is not None:
            columns["robust_radius"] = robust_radii(self.model, assessment, assessment.reach)
        if np.count_nonzero(assessment.states):
            for state, template in _WARNINGS.items():
                for row, feature in np.argwhere(assessment.states == state).tolist():
                    columns["warnings"][row].append(template.format(schema.inputs[feature].name))
        return columns

    def _graded(self, risks: Floats) -> tuple[list[str | None], list[dict[str, Any] | None]]:
        if not (grades := self.model.grades):
            return [None] * len(risks), [None] * len(risks)
        found = [grades[place] for place in grade_places(grades, risks).tolist()]
        return [grade.name for grade in found], [grade.terms for grade in found]


def withhold_offer(answer: Answer, why: str) -> None:
    """The reply says why, so that it can be replayed."""
    if answer["decision"] != "approve":
        answer["offer"], answer["offer_withheld"] = None, why


def flat_numbers(model: Model) -> dict[str, tuple[str, str | None]]:
    """The numbers of an answer as a table names them, each with its field and its key there."""
    schema = model.schema
    numbers: dict[str, tuple[str, str | None]] = {n: (n, None) for n in ("score", "severity")}
    if schema.is_binary:
        numbers["probability_of_default"] = ("probability_of_default", None)
    else:
        numbers |= {f"probability_{name}": ("probabilities", name) for name in schema.classes}
    numbers |= {f"cost_{name}": ("expected_costs", name) for name in schema.actions}
    if isinstance(model.family, Scorecard):
        numbers["points"] = ("points", None)
    return numbers | ({"robust_radius": ("robust_radius", None)} if model.robustness else {})


def _bytes_in(part: Any) -> int:
    inner = vars(part).values() if is_dataclass(part) else ()
    return getattr(part, "nbytes", 0) + sum(map(_bytes_in, inner))
