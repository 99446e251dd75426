"""The policies worth considering for a set of limits, and the best of them in testing order."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from scarf_core.arrays import Floats, Ints
from scarf_core.certification.forecast import Forecaster, Outlook
from scarf_core.certification.limits import LIMITS
from scarf_core.policy import cheapest

LONG_SHOT = -2.0  # margins below this are not worth a test
MARGIN_STEP = 0.05
LARGEST_POOL = 20_000
MOST_PER_LIMIT = 100


class Frontier(NamedTuple):
    """Policies from the likeliest to pass to the cheapest, with their margins and costs."""

    settings: Floats
    margins: Floats
    costs: Floats


def frontier(forecaster: Forecaster, limits: Mapping[str, float], base: Floats) -> Frontier:
    pool = joint_pool(forecaster, limits, base)
    outlook = forecaster.outlook(pool)
    margins = forecaster.margins(limits, outlook)
    best = _pareto(forecaster, limits, outlook)
    return Frontier(pool[best], margins[best], outlook.cost[best])


def joint_pool(forecaster: Forecaster, limits: Mapping[str, float], base: Floats) -> Floats:
    """Every combination of the ways to hold each limit."""
    if len(limits) == 1:
        return single_pool(forecaster, *next(iter(limits.items())), base)
    per_limit = min(int(LARGEST_POOL ** (1 / len(limits))), MOST_PER_LIMIT)
    pool, has_capacity = base[None, :], not all(LIMITS[name].is_risk for name in limits)
    for name, limit in limits.items():
        options = single_pool(forecaster, name, limit, base)
        if LIMITS[name].is_risk:  # the best referral premium depends on the other limits
            options = options[_worth_trying(forecaster, name, limit, options, has_capacity)]
        spread = np.unique(np.linspace(0, len(options) - 1, per_limit).round().astype(int))
        options = np.vstack([base, options[spread]])
        pool = np.vstack([np.where(options != base, options, settings) for settings in pool])
    return pool


def single_pool(forecaster: Forecaster, name: str, limit: float, base: Floats) -> Floats:
    """`base`, and its variations in the settings that bear on one limit."""
    if not len(forecaster.costs):
        return base[None, :]
    changes = LIMITS[name].restraints(limit, forecaster.probabilities, forecaster.costs)
    pool = np.tile(base, (1 + len(next(iter(changes.values()))), 1))
    for setting, values in changes.items():
        pool[1:, cheapest.SETTINGS.index(setting)] = values
    return pool


def _worth_trying(
    forecaster: Forecaster, name: str, limit: float, pool: Floats, has_capacity: bool
) -> Ints:
    """The best policies for one limit on risk.

    A cut-off that does not bind while reviews are cheap may bind once referrals are limited.
    """
    best = _pareto(forecaster, {name: limit}, forecaster.outlook(pool))
    if has_capacity and LIMITS[name].covers_one_action:
        unreviewed = pool.copy()
        unreviewed[:, cheapest.REFERRAL_PREMIUM] = np.inf
        best = np.union1d(best, _pareto(forecaster, {name: limit}, forecaster.outlook(unreviewed)))
    return best


def _pareto(forecaster: Forecaster, limits: Mapping[str, float], outlook: Outlook) -> Ints:
    """From the safest down in steps, each policy that is cheaper than all before it."""
    safety, costs = forecaster.safety(limits, outlook), outlook.cost
    order = np.lexsort((-safety, costs.round(12), -np.floor(safety / MARGIN_STEP)))
    hopeful = forecaster.margins(limits, outlook)[order] >= LONG_SHOT
    order = order[hopeful] if hopeful.any() else order[:1]
    cheapest_before = np.minimum.accumulate(np.append(np.inf, costs[order]))[:-1]
    return order[costs[order] < cheapest_before - 1e-12]
