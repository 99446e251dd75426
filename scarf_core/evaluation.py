"""Measures decisions against what really happened."""

import numpy as np

from scarf_core import causes
from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.certification.binomial import interval
from scarf_core.certification.limits import ACTION_OF, MEANINGS, count_actions, events_and_rows
from scarf_core.decision import Decisions
from scarf_core.model import Model
from scarf_core.performance import Performance, Rate
from scarf_core.schema import BAD


def rate(events: int, rows: int) -> Rate:
    return Rate(events, rows, events / rows if rows else None, *interval(events, rows))


def measure(model: Model, decisions: Decisions, labels: Ints) -> Performance:
    assessment, actions = decisions.assessment, decisions.verdicts.actions
    names, costs = model.schema.actions, model.rule.costs
    taken, wrong = count_actions(actions, labels, len(model.schema.classes))

    def mean_cost(chosen: Ints) -> float:
        return float(costs.incurred(labels, chosen, assessment.amounts).mean())

    return Performance(
        rows=len(labels),
        cost=mean_cost(actions),
        coverage=float(1 - taken[-1] / len(labels)),
        auc=auc(assessment.prospects.probabilities, labels),
        shares=dict(zip(names, (taken / len(labels)).tolist(), strict=True)),
        gated_share=float(np.mean(assessment.gate & ~causes.INVALID_AMOUNT != 0)),
        cost_if_all={name: mean_cost(np.full_like(labels, at)) for at, name in enumerate(names)},
        rates={
            limit.removeprefix("max_"): rate(*map(int, events_and_rows(limit, taken, wrong)))
            for limit in MEANINGS
            if model.schema.is_binary or limit not in ACTION_OF
        },
    )


def auc(probabilities: Floats, labels: Ints) -> float | None:
    """With more than two classes, the mean of one against the rest, weighted by class size."""
    present, counts = np.unique(labels, return_counts=True)
    if len(present) < 2:
        return None
    if probabilities.shape[1] == 2:
        return _area(probabilities[:, BAD], labels == BAD)
    areas = [_area(probabilities[:, label], labels == label) for label in present]
    return float(np.average(areas, weights=counts))


def _area(scores: Floats, hits: Bools) -> float:
    others = np.sort(scores[~hits])
    beaten = np.searchsorted(others, scores[hits]) + np.searchsorted(others, scores[hits], "right")
    return float(beaten.mean() / (2 * len(others)))
