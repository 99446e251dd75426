"""Decisions in the words and fields that callers see, the same in replies and scored files."""

from typing import Any

import numpy as np

from scarf_core.arrays import Floats
from scarf_core.causes import cause_names
from scarf_core.decision import Decisions, decide
from scarf_core.encoding import OUT_OF_RANGE, UNSEEN_LEVEL
from scarf_core.model import Model
from scarf_core.radius import robust_radii
from scarf_core.reasons.explainer import Explainer
from scarf_core.schema import BAD

Answer = dict[str, Any]

_WARNINGS = {
    UNSEEN_LEVEL: "Feature {!r} has a category that training never saw.",
    OUT_OF_RANGE: "Feature {!r} is far outside the range that training saw.",
}


class Answerer:
    """Decides and explains with one model. Building it compiles or loads every kernel."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._explainer = Explainer(model)
        self.answer(np.full((1, len(model.schema.inputs)), np.nan), halted=True)

    def __sizeof__(self) -> int:
        """Dask sends a large argument to the cluster once, but must be told that it is large."""
        return sum(getattr(part, "nbytes", 0) for part in vars(self.model.family).values())

    def answer(self, rows: Floats, halted: bool = False) -> list[Answer]:
        """One answer for each coded row, without ids or the version. Reasons are `Reason`s."""
        return self.describe(decide(self.model, rows, halted))

    def describe(self, decisions: Decisions) -> list[Answer]:
        schema, assessment, verdicts = self.model.schema, decisions.assessment, decisions.verdicts
        actions, binary = schema.actions, schema.is_binary
        odds_field = "probability_of_default" if binary else "probabilities"
        answers: list[Answer] = [
            {
                "decision": actions[action],
                "expected_costs": dict(zip(actions, costs, strict=True)),
                "score": score,
                "severity": severity,
                "abstained": found != 0,
                odds_field: odds[BAD] if binary else dict(zip(schema.classes, odds, strict=True)),
                "referral_causes": cause_names(found),
                "severity_parts": {
                    "missing_fraction": missing,
                    "mahalanobis": distance,
                    "tree_disagreement": disagreement,
                },
                "reasons": reasons,
                "warnings": [],
            }
            for action, costs, score, severity, found, odds, (
                missing,
                distance,
                disagreement,
            ), reasons in zip(
                verdicts.actions.tolist(),
                assessment.prospects.costs.tolist(),
                verdicts.scores.tolist(),
                assessment.severity.rank.tolist(),
                verdicts.causes.tolist(),
                assessment.prospects.probabilities.tolist(),
                assessment.severity.parts.tolist(),
                self._explainer.explain(decisions),
                strict=True,
            )
        ]
        if assessment.reach is not None:
            radii = robust_radii(self.model, assessment, assessment.reach)
            for answer, radius in zip(answers, radii.tolist(), strict=True):
                answer["robust_radius"] = radius
        if assessment.states.any():
            for state, template in _WARNINGS.items():
                for row, feature in np.argwhere(assessment.states == state).tolist():
                    answers[row]["warnings"].append(template.format(schema.inputs[feature].name))
        return answers
