"""Scores one fitted model under every regime, set of costs and limit."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from scarf_core import causes
from scarf_core.arrays import Floats, Ints
from scarf_core.assessment import CalibratedScores, RawScores, assess, calibrated_scores
from scarf_core.certification.limits import Limits
from scarf_core.costs import Costs
from scarf_core.metrics.performance import auc
from scarf_core.model import Model
from training.settings import PAPER_COSTS
from training.study.design import ALPHAS
from training.study.models.rules import DecisionRule, LabelledScores

Record = dict[str, Any]

CURVE_POINTS = 20


class Scored(NamedTuple):
    """Some rows' raw scores and labels, which no change of costs alters."""

    raw_scores: RawScores
    labels: Ints

    @classmethod
    def of(cls, model: Model, rows: Floats, labels: Ints) -> Self:
        return cls(assess(model, rows).raw_scores, labels)

    def under(self, model: Model) -> LabelledScores:
        return LabelledScores(calibrated_scores(model, self.raw_scores), self.labels)

    def ungated(self) -> "Scored":
        gate = self.raw_scores.gate & causes.INVALID_AMOUNT
        return Scored(replace(self.raw_scores, gate=gate), self.labels)


@dataclass(frozen=True, eq=False)
class ScoredModel:
    """A model, and its scores for every part. `tests` is by regime."""

    model: Model
    tuning: Scored
    held: Scored
    tests: Mapping[str, Scored]

    def ungated(self) -> "ScoredModel":
        tests = {regime: scored.ungated() for regime, scored in self.tests.items()}
        return ScoredModel(self.model, self.tuning.ungated(), self.held.ungated(), tests)

    def results(self, rule: DecisionRule, confidence: float) -> Iterator[Record]:
        bases = {"own": self.model.layer.costs}
        if self.model.schema.is_binary:
            bases["paper"] = replace(PAPER_COSTS, typical_amount=bases["own"].typical_amount)
        areas = {}
        for basis, costs in bases.items():
            model = self.model.with_layer(costs=costs)
            tuning, held = self.tuning.under(model), self.held.under(model)
            tests = {regime: scored.under(model) for regime, scored in self.tests.items()}
            for alpha in (None, *ALPHAS):
                ruling = rule(tuning, held, Limits(max_error=alpha, confidence=confidence))
                for regime, (rows, labels) in tests.items():
                    if regime not in areas:
                        areas[regime] = auc(rows.expected.probabilities, labels)
                    yield {
                        "costs": basis,
                        "limit": "none" if alpha is None else f"{alpha:.2f}",
                        "regime": regime,
                        "certified": None if alpha is None else float(ruling.certified),
                        "auc": areas[regime],
                        **_figures(costs, rows, labels, ruling.act(rows)),
                    }

    def curves(self) -> Iterator[Record]:
        """The error of the likeliest class among the most confident rows, with no gate."""
        for regime, (raw_scores, labels) in self.tests.items():
            probabilities = self.model.layer.calibrator.apply(raw_scores.raw)
            # The test rows' order follows their dates and classes, and must not break ties.
            lots = np.random.default_rng(0).random(len(labels))
            order = np.lexsort((lots, -probabilities.max(axis=1)))
            errors = np.cumsum((probabilities.argmax(axis=1) != labels)[order])
            for point in range(1, CURVE_POINTS + 1):
                kept = max(1, len(labels) * point // CURVE_POINTS)
                error = float(errors[kept - 1] / kept)
                yield {"regime": regime, "coverage": point / CURVE_POINTS, "kept_error": error}


def _figures(costs: Costs, rows: CalibratedScores, labels: Ints, actions: Ints) -> Record:
    classes = rows.raw.shape[1]
    counts = np.bincount(labels * (classes + 1) + actions, minlength=classes * (classes + 1))
    table = counts.reshape(classes, classes + 1)  # truth by action
    kept = table[:, :-1].sum(axis=1)
    return {
        "cost": float(costs.incurred(labels, actions, rows.amounts).mean()),
        "coverage": _share(kept.sum(), len(labels)),
        "kept_error": _share(kept.sum() - table.trace(), kept.sum()),
        "gated": _share(np.count_nonzero(rows.gate), len(labels)),
        **{f"coverage_class_{k}": _share(kept[k], table[k].sum()) for k in range(classes)},
    }


def _share(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None
