"""How well a model ranks, is calibrated and trades referrals for risk, on held-out rows.

The results are plain JSON aggregates, laid out in docs/reference/report.md.
"""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.assessment import CalibratedScores
from scarf_core.certification.limits.base import count_actions
from scarf_core.certification.limits.rates import BadRate, ErrorRate
from scarf_core.decision import Decisions, apply_policy
from scarf_core.metrics.performance import auc, rate
from scarf_core.model import Model, Policy
from scarf_core.policy.cheapest import CheapestPolicy
from scarf_core.schema import BAD

FEWEST_ROWS = 20  # in a bin or a group: fewer say little, and could give an applicant away
MOST_BINS = 10
CURVE_POINTS = 21
Z_95 = 1.959964


def diagnose(model: Model, decisions: Decisions, labels: Ints) -> dict[str, Any]:
    judged, policy = decisions.assessment, model.layer.policy
    probabilities, unlimited = judged.expected.probabilities, CheapestPolicy()
    return {
        "scores": score_quality(probabilities, labels),
        "reliability": reliability(probabilities, labels),
        "trade_off": {
            "served": outcome(model, judged, decisions.result.actions, labels),
            "curve": _curve(model, policy, judged, labels),
            "unlimited": [] if policy == unlimited else _curve(model, unlimited, judged, labels),
        },
    }


def score_quality(probabilities: Floats, labels: Ints) -> dict[str, float | None]:
    """KS and the AUC's interval need two classes. With more, the Brier score sums over them."""
    classes = probabilities.shape[1]
    truths, per_class = np.eye(classes)[labels], 0.5 if classes == 2 else 1.0
    area = auc(probabilities, labels)
    ks = low = high = None
    if classes == 2 and area is not None:
        bad, good = (np.sort(probabilities[rows, BAD]) for rows in (labels == BAD, labels != BAD))
        cuts = np.append(bad, good)
        ks = float(np.abs(_share_up_to(bad, cuts) - _share_up_to(good, cuts)).max())
        if min(len(bad), len(good)) > 1:
            _, low, high = auc_interval(probabilities[:, BAD], labels == BAD).values()
    return {
        "auc": area,
        "auc_low": low,
        "auc_high": high,
        "gini": None if area is None else 2 * area - 1,
        "ks": ks,
        "brier": float(per_class * ((probabilities - truths) ** 2).sum(axis=1).mean()),
        "brier_of_average": float(per_class * truths.var(axis=0).sum()),
    }


def reliability(probabilities: Floats, labels: Ints) -> list[dict[str, Any]]:
    """Bins of the default probability or, with more classes, of that of the likeliest class."""
    hits: Bools
    if probabilities.shape[1] == 2:
        predicted, hits = probabilities[:, BAD], labels == BAD
    else:
        predicted, hits = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
    rows, order = len(labels), np.argsort(predicted)
    if rows < FEWEST_ROWS:
        return []
    ranked, cuts = predicted[order], [0]
    for step in range(1, MOST_BINS):
        cut = int(np.searchsorted(ranked, ranked[step * rows // MOST_BINS]))  # ties stay together
        if min(cut - cuts[-1], rows - cut) >= FEWEST_ROWS:
            cuts.append(cut)
    return [
        {
            "predicted": float(predicted[members].mean()),
            "observed": asdict(rate(int(hits[members].sum()), len(members))),
        }
        for members in np.split(order, cuts[1:])
    ]


def outcome(model: Model, judged: CalibratedScores, actions: Ints, labels: Ints) -> dict[str, Any]:
    """`risk` is the bad rate or, with more than two classes, the error rate."""
    counts = count_actions(actions, labels, len(model.schema.classes))
    limit = BadRate() if model.schema.is_binary else ErrorRate()
    events, rows = limit.events_and_rows(counts)
    return {
        "referral_rate": float(counts.taken[-1] / len(labels)),
        "risk": float(events / rows) if rows >= FEWEST_ROWS else None,
        "cost": float(model.layer.costs.incurred(labels, actions, judged.amounts).mean()),
    }


def _curve(
    model: Model, policy: Policy, judged: CalibratedScores, labels: Ints
) -> list[dict[str, Any]]:
    """The policy, as the saving that it demands of automating a case is lowered and raised."""
    savings = apply_policy(policy, judged).scores
    demands = np.quantile(savings, np.linspace(0, 1, CURVE_POINTS))
    demands[[0, -1]] += (-1, 1)  # the ends refer as few as possible, and all
    points = {}
    for demand in np.union1d(demands, [0.0]).tolist():
        varied: Policy
        if isinstance(policy, CheapestPolicy):
            varied = replace(policy, referral_premium=policy.referral_premium - demand)
        else:
            varied = replace(policy, threshold=policy.threshold + demand)
        point = outcome(model, judged, apply_policy(varied, judged).actions, labels)
        points[point["referral_rate"]] = point
    return [points[share] for share in sorted(points)]


def _share_up_to(ranked: Floats, cuts: Floats) -> Floats:
    return np.asarray(np.searchsorted(ranked, cuts, "right") / len(ranked))


def auc_interval(scores: Floats, hits: Bools) -> dict[str, float]:
    """With DeLong's 95% interval, which needs two rows of each class."""
    classes, variance = (np.sort(scores[~hits]), np.sort(scores[hits])), 0.0
    for ranked, others in (classes, classes[::-1]):
        beaten = (np.searchsorted(others, ranked) / len(others) + _share_up_to(others, ranked)) / 2
        variance += beaten.var(ddof=1) / len(ranked)
    area, margin = float(beaten.mean()), Z_95 * float(np.sqrt(variance))
    return {"estimate": area, "low": max(area - margin, 0.0), "high": min(area + margin, 1.0)}
