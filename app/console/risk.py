"""A default probability, on a scale with figures to judge it by."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from app.review.version_details import VersionDetails
from scarf_core.errors import FeatureError

_SCALES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)


class Risk(NamedTuple):
    """`usual` is the bad rate of automatic approvals on test rows. The scale ends at `top`."""

    probability: float
    usual: float | None
    break_even: float | None

    @property
    def top(self) -> float:
        highest = max(risk or 0 for risk in self)
        return next((scale for scale in _SCALES if 1.1 * highest <= scale), 1.0)


def risk_of(
    reply: Mapping[str, Any], values: Mapping[str, Any], details: VersionDetails | None
) -> Risk | None:
    """None with more than two classes."""
    if (probability := reply.get("probability_of_default")) is None:
        return None
    if details is None:
        return Risk(probability, None, None)
    return Risk(probability, details.approvals_bad_rate, _break_even(values, details))


def _break_even(values: Mapping[str, Any], details: VersionDetails) -> float | None:
    """The probability at which approving and declining this loan cost the same."""
    schema, amount = details.schema, details.costs.typical_amount
    if schema.amount:
        with suppress(FeatureError):
            given = schema.inputs[schema.positions[schema.amount]].code(values.get(schema.amount))
            amount = given if given > 0 else amount
    good, bad = ([cost.fixed + cost.share * amount for cost in row] for row in details.costs.matrix)
    forgone, lost = good[1] - good[0], bad[0] - bad[1]
    return forgone / (forgone + lost) if forgone + lost > 0 else None
