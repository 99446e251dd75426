"""How far outcomes have moved from what their scores predict."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import xlogy

from scarf_core.arrays import Bools, Floats
from scarf_core.certification.binomial import scale_odds
from scarf_core.certification.certificate import Doubt
from scarf_core.certification.limits import Limits
from scarf_core.formats import share

WIDEST_LOG_RATIO = 5.0
LIKE_THE_BEST = 2.0
LEAST_RATIO, LEAST_Z = 1.2, 3.0  # of the latest loans' odds, either way, for a doubt


def odds_ratio(risks: Floats, bad: Bools) -> tuple[float, float]:
    """The factor on every loan's odds that explains the defaults, and their excess as a z-score."""
    low, high, defaults = -WIDEST_LOG_RATIO, WIDEST_LOG_RATIO, int(bad.sum())
    while high - low > 1e-4:
        middle = (low + high) / 2
        is_low = scale_odds(risks, math.exp(middle)).sum() < defaults
        low, high = (middle, high) if is_low else (low, middle)
    spread = math.sqrt(max(float(np.sum(risks * (1 - risks))), 1e-12))
    return math.exp(low), (defaults - float(risks.sum())) / spread


def find_turn(risks: Floats, bad: Bools, least_evidence: float) -> int | None:
    """Where, among loans in time order, default odds rose and stayed high. None if they did not.

    The evidence is twice the log likelihood ratio. Of the places that fit about equally well it
    gives the latest, since one loan from before the turn misleads more than one lost after it.
    """
    sums = np.column_stack([bad, risks]).cumsum(axis=0)
    before, after = sums[:-1], sums[-1] - sums[:-1]
    if not len(before):
        return None
    evidence = 2 * (_fit(before) + _fit(after) - _fit(sums[-1:]))
    evidence[after[:, 0] * before[:, 1] <= before[:, 0] * after[:, 1]] = 0
    if evidence.max() < least_evidence:
        return None
    return int(np.flatnonzero(evidence >= evidence.max() - LIKE_THE_BEST)[-1]) + 1


def _fit(sums: Floats) -> Floats:
    """The log likelihood of a period's defaults, as Poisson counts of its scaled risks."""
    return np.asarray(xlogy(sums[:, 0], sums[:, 0] / np.maximum(sums[:, 1], 1e-12)))


def time_doubts(
    risks: Floats, bad: Bools, earlier_rows: int, limits: Limits, certified: bool, flag: str
) -> Iterator[Doubt]:
    """Compares the latest loans' defaults with the `risks` that earlier loans predict for them.

    `certified` says whether these loans tested the limits. `flag` names the horizon's flag.
    """
    ratio, z = odds_ratio(risks, bad)
    z /= math.sqrt(1 + len(bad) / earlier_rows)  # the prediction has sampling error too
    evidence = (
        f"Of the latest {len(bad):,} loans, {share(bad.mean())} went bad, where earlier loans with "
        f"their scores predict {share(risks.mean())}."
    )
    if ratio <= 1 / LEAST_RATIO and z <= -LEAST_Z:
        yield Doubt(
            "immature",
            f"{evidence} Loans that have not had time to default make every rate look too low. "
            f"Give {'a longer ' * certified}{flag}, the days that an outcome takes.",
        )
    # A certificate on the latest loans already reflects part of the rise, so it needs less stress.
    needed = math.ceil(10 * (math.sqrt(ratio) if certified else ratio)) / 10
    is_covered = limits.stress >= needed and limits.max_error is None
    if ratio >= LEAST_RATIO and z >= LEAST_Z and not is_covered:
        instead = " No stress covers max_error, so limit the bad rate instead."
        yield Doubt(
            "drift",
            f"{evidence} Default odds have risen {ratio:.1f}-fold, so the next loans may do worse "
            f"than those that certified. Allow for it with --stress {needed:g}."
            + instead
            * (limits.max_error is not None),
        )
