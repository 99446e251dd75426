"""What a user could change when a limit cannot be certified. It reads tuning rows only."""

import math
from collections.abc import Mapping

import numpy as np
from scipy.special import ndtri

from scarf_core.arrays import Floats
from scarf_core.certification.binomial import scale_odds
from scarf_core.certification.forecast import PASSING, Forecaster, angle
from scarf_core.certification.limits import LIMITS
from scarf_core.certification.pools import joint_pool, single_pool
from scarf_core.formats import percent, share
from scarf_core.policy.cutoffs import Cutoffs
from scarf_core.schema import BAD, GOOD

LIKELY = 2.5  # the margin at which a test at 95% passes four times in five


def likely_at(risk: float) -> float:
    """The same margin for a test that allows only this chance of a false pass."""
    return float(LIKELY - PASSING - ndtri(risk))


def advise(
    forecaster: Forecaster,
    name: str,
    limits: Mapping[str, float],
    base: Floats,
    shift: float,
    likely: float = LIKELY,
) -> str | None:
    """None if the limit looks feasible, with the others too.

    `limits` are the levels that were tested, and `shift` takes one back to a limit. `likely` is the
    margin that the next test would need.
    """
    limit = limits[name]
    outlook = forecaster.outlook(single_pool(forecaster, name, limit, base))
    rates, rows = forecaster.rates(name, outlook)
    if not (rows >= 1).any():
        return (
            "At these costs almost no case gets this decision automatically, "
            "so there is nothing to test. Check the costs, or drop the limit."
        )
    if forecaster.margins({name: limit}, outlook).max() >= likely:
        return _advise_on_conflict(forecaster, name, limits, base, shift, likely)
    advice = (
        f"A limit of about {_reachable(rates, rows, shift, likely)} could probably be certified."
    )
    if not LIMITS[name].is_risk:
        return f"{advice} The gate, guard and rules refer {share(rates.min())} under any policy."
    if forecaster.good_ruled_out > limit * forecaster.ruled_out and not LIMITS[name].is_observable:
        advice += (
            f" The rules' declines count too: they are {share(forecaster.ruled_out)} of "
            "applicants, of whom about "
            f"{share(forecaster.good_ruled_out / forecaster.ruled_out, 0)} are good."
        )
    under = (rates < limit) & (rows >= 1)
    if not under.any():
        return f"{advice} More rows are unlikely to help: no group of cases is that safe."
    growth = ((likely / (angle(limit) - angle(rates[under]))) ** 2 + 1 / limit) / rows[under]
    needed = max(growth.min(), 1.1) * forecaster.certification_rows
    return (
        f"{advice} This one would need about {float(f'{needed:.2g}'):,.0f} certification rows, "
        f"and there were {forecaster.certification_rows:,}."
    )


def advise_on_cutoffs(
    forecaster: Forecaster, name: str, level: float, cutoffs: Cutoffs, risk: float
) -> str:
    """Names the nearest cut-offs that would probably pass a test at this `risk`."""
    risks = forecaster.probabilities[:, BAD]
    steps = sorted({float(f"{value:.2g}") for value in risks[:: 1 + len(risks) // 100].tolist()})
    moved = getattr(LIMITS[name], "action", None)  # a limit on one action moves only its cut-off
    lows = [cutoffs.approve_up_to, *steps * (moved != BAD)]
    highs = [cutoffs.decline_from, *steps * (moved != GOOD)]
    options = [
        Cutoffs(low, high) for low in lows for high in highs if high is None or (low or 0) <= high
    ]
    outlook = forecaster.outlook(np.array([option.policy.settings for option in options]))
    margins = forecaster.margins({name: level}, outlook)
    # The lender's own come first. They failed, so the next need more room than they seemed to have.
    needed = max(likely_at(risk), min(margins[0] + 1, margins.max()))
    changed = np.abs(outlook.shares.taken - outlook.shares.taken[0]).sum(axis=1)
    likely = np.flatnonzero((margins >= needed) & (changed > 0))
    if not len(likely):
        return "No other cut-off is likely to pass. Use a looser limit, or more loans."
    nearest = options[likely[changed[likely].argmin()]]
    return f"By the tuning rows, {nearest} would probably pass."


def _advise_on_conflict(
    forecaster: Forecaster,
    name: str,
    limits: Mapping[str, float],
    base: Floats,
    shift: float,
    likely: float,
) -> str | None:
    """For a limit that looks feasible alone, but may conflict with the others."""
    others = {other: limit for other, limit in limits.items() if other != name}
    outlook = forecaster.outlook(joint_pool(forecaster, limits, base))
    if forecaster.margins(limits, outlook).max() >= likely:
        return None
    conflict = f"This limit and {' and '.join(others)} cannot both be met."
    rates, rows = forecaster.rates(name, outlook)
    held = (forecaster.margins(others, outlook) >= likely) & (rows >= 1)
    if not held.any():
        return f"{conflict} It could probably be certified alone."
    priority = "" if LIMITS[name].is_risk else " Risk limits come first."
    reachable = _reachable(rates[held], rows[held], shift, likely)
    return f"{conflict}{priority} Together, about {reachable} could probably be certified."


def _reachable(rates: Floats, rows: Floats, shift: float, likely: float) -> str:
    rows = np.maximum(rows, 1e-9)
    angles = angle(np.minimum(rates + 0.5 / rows, 1)) + likely / np.sqrt(rows)
    lowest = math.sin(min(float(angles.min()), math.pi) / 2) ** 2
    return percent(math.ceil(scale_odds(lowest, shift) * 1000) / 1000)
