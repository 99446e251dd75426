"""Approval and referral rates by protected group, and the adverse impact ratio."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scarf_core.arrays import Bools, Ints
from scarf_core.diagnostics import FEWEST_ROWS, Z_95
from scarf_core.evaluation import rate
from scarf_core.performance import Rate
from scarf_core.schema import GOOD, Schema
from training.validation.grouping import NOT_GIVEN, group

MOST_GROUPS = 12
FEWEST_REFERENCE_ROWS = 100  # a smaller group may lead by luck, and make the rest look wronged
POOLED, UNKNOWN = "Smaller groups, pooled", "Not given"


def compare_groups(
    column: str, values: NDArray[Any], actions: Ints, schema: Schema
) -> dict[str, Any]:
    """Small groups are pooled and never named. A pool that is itself small is left out."""
    kind, labels, members = group(column, values)
    sizes = np.bincount(members[members != NOT_GIVEN], minlength=len(labels))
    largest = np.argsort(-sizes, kind="stable")[:MOST_GROUPS]
    shown = sorted(at for at in largest if sizes[at] >= FEWEST_ROWS)
    groups: list[tuple[str, Bools]] = [(labels[at], members == at) for at in shown]
    rest, unknown = ~np.isin(members, shown), members == NOT_GIVEN
    if unknown.sum() >= FEWEST_ROWS:
        groups.append((UNKNOWN, unknown))
        rest &= ~unknown
    if rest.sum() >= FEWEST_ROWS:
        groups.append((POOLED, rest))

    def rates(action: int) -> list[Rate]:
        return [rate(int((actions[own] == action).sum()), int(own.sum())) for _, own in groups]

    approvals, referrals = rates(GOOD), rates(len(schema.classes))
    reference = _reference(approvals[: len(shown)]) if schema.is_binary else None
    return {
        "column": column,
        "kind": kind,
        "rows": len(values),
        "left_out": len(values) - sum(own.rows for own in referrals),
        "reference": None if reference is None else groups[reference][0],
        "groups": [
            {
                "label": label,
                "approval": asdict(approvals[at]) if schema.is_binary else None,
                "referral": asdict(referrals[at]),
                "impact": None
                if reference is None or at == reference
                else impact_ratio(approvals[at], approvals[reference]),
            }
            for at, (label, _) in enumerate(groups)
        ],
    }


def impact_ratio(own: Rate, reference: Rate) -> dict[str, float]:
    """With Katz's 95% interval. Half a row in each count keeps it finite at 0% and 100%."""
    estimate = own.events * reference.rows / (own.rows * reference.events)
    (a, m), (b, n) = ((side.events + 0.5, side.rows + 0.5) for side in (own, reference))
    centre, factor = a * n / (m * b), math.exp(Z_95 * math.sqrt(1 / a - 1 / m + 1 / b - 1 / n))
    if own.events == own.rows and reference.events == reference.rows:  # Katz's has no width here
        return {"estimate": estimate, "low": own.low, "high": 1 / reference.low}
    return {
        "estimate": estimate,
        "low": min(centre / factor, estimate),
        "high": max(centre * factor, estimate),
    }


def _reference(approvals: list[Rate]) -> int | None:
    """The group approved most often, among the large ones if any of those has an approval."""
    return max(
        (at for at, own in enumerate(approvals) if own.events),
        key=lambda at: (approvals[at].rows >= FEWEST_REFERENCE_ROWS, approvals[at].estimate),
        default=None,
    )
