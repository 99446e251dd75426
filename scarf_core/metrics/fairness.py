"""Approval and referral rates by protected group, and the adverse impact ratio."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.metrics.diagnostics import FEWEST_ROWS, Z_95
from scarf_core.metrics.performance import Rate, rate
from scarf_core.schema import GOOD, Schema
from scarf_core.traits import names_an_age

FOUR_FIFTHS = 0.8
MOST_GROUPS = 12
FEWEST_REFERENCE_ROWS = 100  # a smaller group may lead by luck, and make the rest look wronged
POOLED, UNKNOWN = "Smaller groups, pooled", "Not given"


def compare_groups(
    column: str, values: NDArray[Any], actions: Ints, schema: Schema
) -> dict[str, Any]:
    approved = actions == GOOD if schema.is_binary else None
    return compare_counts(
        column, values, np.ones(len(values), np.int64), approved, actions == len(schema.classes)
    )


def compare_counts(
    column: str,
    values: NDArray[Any],
    rows: Ints,
    approved: Ints | Bools | None,
    referred: Ints | Bools,
) -> dict[str, Any]:
    """Each value stands for so many `rows`. With over two classes none is `approved`."""
    kind, groups = shown_groups(column, values, rows)

    def rates(events: Ints | Bools) -> list[Rate]:
        return [rate(int(events[mask].sum()), int(rows[mask].sum())) for _, mask in groups]

    approvals, referrals = [] if approved is None else rates(approved), rates(referred)
    reference = reference_group([label for label, _ in groups], approvals)
    return {
        "column": column,
        "kind": kind,
        "rows": int(rows.sum()),
        "left_out": int(rows.sum()) - sum(referral.rows for referral in referrals),
        "reference": None if reference is None else groups[reference][0],
        "groups": [
            {
                "label": label,
                "approval": asdict(approvals[at]) if approvals else None,
                "referral": asdict(referrals[at]),
                "impact": None
                if reference is None or at == reference
                else impact_ratio(approvals[at], approvals[reference]),
            }
            for at, (label, _) in enumerate(groups)
        ],
    }


def shown_groups(
    column: str, values: NDArray[Any], rows: Ints
) -> tuple[str, list[tuple[str, Bools]]]:
    """Small groups are pooled and never named. A pool that is itself small is left out."""
    kind, labels, members = group(column, values, rows)
    unknown = members == NOT_GIVEN
    sizes = np.bincount(members[~unknown], rows[~unknown], minlength=len(labels))
    largest = np.argsort(-sizes, kind="stable")[:MOST_GROUPS]
    shown = sorted(at for at in largest if sizes[at] >= FEWEST_ROWS and labels[at] != POOLED)
    groups: list[tuple[str, Bools]] = [(labels[at], members == at) for at in shown]
    rest = ~np.isin(members, shown)
    if rows[unknown].sum() >= FEWEST_ROWS:
        groups.append((UNKNOWN, unknown))
        rest &= ~unknown
    if rows[rest].sum() >= FEWEST_ROWS:
        groups.append((POOLED, rest))
    return kind, groups


def impact_ratio(compared: Rate, reference: Rate) -> dict[str, float]:
    """With Katz's 95% interval. Half a row in each count keeps it finite at 0% and 100%."""
    estimate = compared.events * reference.rows / (compared.rows * reference.events)
    (a, m), (b, n) = ((side.events + 0.5, side.rows + 0.5) for side in (compared, reference))
    centre, factor = a * n / (m * b), math.exp(Z_95 * math.sqrt(1 / a - 1 / m + 1 / b - 1 / n))
    # Katz's interval has no width where both groups are approved in full.
    if compared.events == compared.rows and reference.events == reference.rows:
        return {"estimate": estimate, "low": compared.low, "high": 1 / reference.low}
    return {
        "estimate": estimate,
        "low": min(centre / factor, estimate),
        "high": max(centre * factor, estimate),
    }


def impact_reading(impact: dict[str, float]) -> str:
    """Where the interval of an adverse impact ratio lies, against four fifths."""
    if impact["high"] < FOUR_FIFTHS:
        return "below"
    return "above" if impact["low"] >= FOUR_FIFTHS else "unclear"


def reference_group(labels: list[str], approvals: list[Rate]) -> int | None:
    """The group approved most often, among the large ones if any of those has an approval."""
    named = approvals[: sum(label not in (POOLED, UNKNOWN) for label in labels)]
    return max(
        (at for at, seen in enumerate(named) if seen.events and seen.rows >= FEWEST_ROWS),
        key=lambda at: (approvals[at].rows >= FEWEST_REFERENCE_ROWS, approvals[at].estimate),
        default=None,
    )


NOT_GIVEN = -1
FEW_VALUES = 12
BANDS = 5
AGE_EDGES = (25, 35, 45, 55, 62)  # United States credit law sets apart those of 62 and over
YOUNGEST_MEDIAN, OLDEST = 16, 120
LONGEST_LABEL = 60


class Grouping(NamedTuple):
    """`members` gives each row's index into `labels`, or `NOT_GIVEN`."""

    kind: Literal["values", "ages", "bands"]
    labels: list[str]
    members: Ints


def group(name: str, values: NDArray[Any], rows: Ints | None = None) -> Grouping:
    """`values` are numbers with NaN for a gap, or text with an empty string."""
    rows = np.ones(len(values), np.int64) if rows is None else rows
    is_text = values.dtype == object
    given = values != "" if is_text else ~np.isnan(values)
    distinct, places = np.unique(values[given], return_inverse=True)
    members = np.full(len(values), NOT_GIVEN)
    if not is_text and _is_age(name, values[given], rows[given]):
        return _banded("ages", np.where((values >= 0) & (values <= OLDEST), values, np.nan), rows)
    if not is_text and len(distinct) > FEW_VALUES:
        return _banded("bands", values, rows)
    members[given] = places
    labels = [value[:LONGEST_LABEL] if is_text else f"{value:.15g}" for value in distinct]
    return Grouping("values", labels, members)


def _is_age(name: str, numbers: Floats, rows: Ints) -> bool:
    named = names_an_age(name) and len(numbers) > 0
    return named and bool(YOUNGEST_MEDIAN <= _quantiles(numbers, rows, 2)[0] <= OLDEST)


def _quantiles(numbers: Floats, rows: Ints, parts: int) -> Floats:
    """The lower cuts between equal parts, as if each number were repeated for its rows."""
    order = np.argsort(numbers)
    places = np.arange(1, parts) * (rows.sum() - 1) // parts
    return np.asarray(numbers[order][np.searchsorted(rows[order].cumsum(), places, "right")])


def _banded(kind: Literal["ages", "bands"], values: Floats, rows: Ints) -> Grouping:
    given = ~np.isnan(values)
    edges: Sequence[float] = AGE_EDGES
    if kind == "bands":
        cuts = _quantiles(values[given], rows[given], BANDS)
        # Rounded, so that an edge is no applicant's exact figure.
        edges = sorted({float(f"{cut:.4g}") for cut in cuts})
    labels = [
        f"under {edges[0]:.10g}",
        *(
            f"{low:g} to {high - 1:g}" if kind == "ages" else f"{low:.10g} to under {high:.10g}"
            for low, high in pairwise(edges)
        ),
        f"{edges[-1]:.10g} and over",
    ]
    return Grouping(
        kind, labels, np.where(given, np.searchsorted(edges, values, "right"), NOT_GIVEN)
    )
