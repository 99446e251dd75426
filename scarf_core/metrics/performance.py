"""How a model's decisions turned out on labelled rows: estimates, not guarantees."""

from dataclasses import dataclass

import numpy as np

from scarf_core import causes
from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.certification.binomial import interval
from scarf_core.certification.limits import LIMITS
from scarf_core.certification.limits.base import Limit, Terms
from scarf_core.certification.trial import Trial
from scarf_core.decision import Decisions
from scarf_core.model import Model
from scarf_core.schema import BAD

_NOT_SEVERITY = causes.INVALID_AMOUNT | causes.RISK_LIMIT | causes.OF_RULES


@dataclass(frozen=True)
class Rate:
    """A share with its exact 95% interval. `estimate` is None without rows."""

    events: int
    rows: int
    estimate: float | None
    low: float
    high: float


@dataclass(frozen=True)
class Performance:
    """Costs are means per application. `cost_if_all` is the cost of always taking one action.

    `rates` has `error`, `referral_rate` and, with two classes, `bad_rate` and `good_decline_rate`.
    Where losses are known it has `loss_rate`, whose interval is approximate.
    """

    rows: int
    cost: float
    coverage: float
    auc: float | None
    shares: dict[str, float]
    gated_share: float
    cost_if_all: dict[str, float]
    rates: dict[str, Rate]


def rate(events: int, rows: int) -> Rate:
    return Rate(events, rows, events / rows if rows else None, *interval(events, rows))


def measure(
    model: Model, decisions: Decisions, labels: Ints, losses: Floats | None = None
) -> Performance:
    assessment, actions = decisions.assessment, decisions.result.actions
    names, costs = model.schema.actions, model.layer.costs
    trial = Trial(actions, labels, len(model.schema.classes), assessment.amounts, losses)
    counts, terms = trial.counts, Terms(worst_loss=None if losses is None else 1.0)

    def rate_of(limit: Limit) -> Rate:
        shown, (events, rows) = limit.tally(trial), map(float, limit.events_and_rows(counts))
        return Rate(*shown, events / rows if rows else None, *interval(events, rows))

    def mean_cost(chosen: Ints) -> float:
        return float(costs.incurred(labels, chosen, assessment.amounts).mean())

    return Performance(
        rows=len(labels),
        cost=mean_cost(actions),
        coverage=float(1 - counts.taken[-1] / len(labels)),
        auc=auc(assessment.expected.probabilities, labels),
        shares=dict(zip(names, (counts.taken / len(labels)).tolist(), strict=True)),
        gated_share=float(np.mean(assessment.gate & ~_NOT_SEVERITY != 0)),
        cost_if_all={name: mean_cost(np.full_like(labels, at)) for at, name in enumerate(names)},
        rates={
            limit.rate_name: rate_of(limit)
            for limit in LIMITS.values()
            if (model.schema.is_binary or not limit.covers_one_action) and not limit.obstacle(terms)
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
