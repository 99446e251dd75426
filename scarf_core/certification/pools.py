"""The policies worth considering for a set of limits, and the best of them in testing order."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from scarf_core.arrays import Floats, Ints
from scarf_core.certification.forecast import Forecaster
from scarf_core.certification.limits import MAX_BAD_RATE, MAX_ERROR, MAX_REFERRAL_RATE
from scarf_core.policies import cheapest
from scarf_core.schema import BAD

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
        if name != MAX_REFERRAL_RATE:  # the premium it needs depends on the other limits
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
    scale = float(forecaster.costs.mean())
    if name == MAX_ERROR:
        # Targets under the limit buy margin, and ones far over it show what could be certified.
        targets = np.append(limit * np.linspace(0.1, 1.2, 34), np.linspace(limit, 0.7, 10))
        grid = np.meshgrid(scale * np.geomspace(0.03, 1000, 60), targets)
        changes = {cheapest.ERROR_PRICE: grid[0].ravel(), cheapest.ERROR_TARGET: grid[1].ravel()}
    elif name == MAX_REFERRAL_RATE:
        # A premium of just these sizes automates each further row, or one displaced by a limit.
        excess = forecaster.costs[:, :-1] - forecaster.costs[:, -1:]
        needed = np.append(np.quantile(excess.min(axis=1), np.linspace(0, 1, 400)), excess)
        spaced = np.quantile(np.append(needed[needed > 0], 0), np.linspace(0, 1, 200))
        premiums = np.concatenate([needed[:400], spaced, scale * np.geomspace(1, 1000, 10)])
        changes = {cheapest.REFERRAL_PREMIUM: np.unique(premiums[premiums > 0])}
    else:
        risks = np.unique(forecaster.probabilities[:, BAD])
        setting = cheapest.APPROVE_UP_TO if name == MAX_BAD_RATE else cheapest.DECLINE_FROM
        changes = {setting: risks[:: 1 + len(risks) // 1001]}
    pool = np.tile(base, (1 + len(next(iter(changes.values()))), 1))
    for setting, values in changes.items():
        pool[1:, setting] = values
    return pool


def _pareto(margins: Floats, costs: Floats) -> Ints:
    """Down the margins in steps, each policy that is cheaper than all before it."""
    order = np.lexsort((-margins, costs.round(12), -np.floor(margins / MARGIN_STEP)))
    cheapest_before = np.minimum.accumulate(np.append(np.inf, costs[order]))[:-1]
    best = order[costs[order] < cheapest_before - 1e-12]
    return np.append(best[0], best[1:][margins[best[1:]] >= LONG_SHOT])
