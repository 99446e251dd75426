"""The policies worth considering for a set of limits, and the best of them in testing order."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from scarf_core.arrays import Floats, Ints
from scarf_core.certification.forecast import Forecaster
from scarf_core.certification.limits import LIMITS
from scarf_core.policy import cheapest

LONG_SHOT = -2.0  # margins below this are not worth a test
MARGIN_STEP = 0.05
LARGEST_POOL = 20_000


class Frontier(NamedTuple):
    """Policies from the likeliest to pass to the cheapest, with their margins and costs."""

    settings: Floats
    margins: Floats
    costs: Floats


def frontier(forecaster: Forecaster, limits: Mapping[str, float], base: Floats) -> Frontier:
    pool = joint_pool(forecaster, limits, base)
    outlook = forecaster.outlook(pool)
    margins = forecaster.margins(limits, outlook)
    best = _pareto(margins, outlook.cost)
    return Frontier(pool[best], margins[best], outlook.cost[best])


def joint_pool(forecaster: Forecaster, limits: Mapping[str, float], base: Floats) -> Floats:
    """Every combination of the ways to hold each limit."""
    if len(limits) == 1:
        return single_pool(forecaster, *next(iter(limits.items())), base)
    per_limit = int(LARGEST_POOL ** (1 / len(limits)))
    pool = base[None, :]
    for name, limit in limits.items():
        own = single_pool(forecaster, name, limit, base)
        if LIMITS[name].is_risk:  # what capacity needs depends on the other limits
            outlook = forecaster.outlook(own)
            own = own[_pareto(forecaster.margins({name: limit}, outlook), outlook.cost)]
        spread = np.unique(np.linspace(0, len(own) - 1, per_limit).round().astype(int))
        own = np.vstack([base, own[spread]])
        pool = np.vstack([np.where(own != base, own, settings) for settings in pool])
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


def _pareto(margins: Floats, costs: Floats) -> Ints:
    """Down the margins in steps, each policy that is cheaper than all before it."""
    order = np.lexsort((-margins, costs.round(12), -np.floor(margins / MARGIN_STEP)))
    cheapest_before = np.minimum.accumulate(np.append(np.inf, costs[order]))[:-1]
    best = order[costs[order] < cheapest_before - 1e-12]
    return np.append(best[0], best[1:][margins[best[1:]] >= LONG_SHOT])
