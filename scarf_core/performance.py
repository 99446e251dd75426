"""How a model's decisions turned out on labelled rows: estimates, not guarantees."""

from dataclasses import dataclass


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
    """

    rows: int
    cost: float
    coverage: float
    auc: float | None
    shares: dict[str, float]
    gated_share: float
    cost_if_all: dict[str, float]
    rates: dict[str, Rate]
