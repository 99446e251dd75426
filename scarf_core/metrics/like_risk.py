"""Compares a group's verdicts with those of other cases of the same kind and predicted risk."""

import math
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtri

from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.metrics.diagnostics import FEWEST_ROWS
from scarf_core.policy.calibration import finite_log_odds

STRATUM = 25  # cases of one kind, which are neighbours in risk
FEWEST_INFORMATION = 2.0  # the variance of a group's count of events, for a normal test to hold
FALSE_FLAGS = 0.05  # the chance of any on one page
HIDDEN_RISK_Z = 0.25  # low, or a small book whose reviewers see real risk is flagged too often

Reading = Literal["alike", "explained", "lower", "higher"]


class Contrast(NamedTuple):
    """The change in an event's rate for a unit of something else, and its standard error."""

    estimate: float
    error: float
    log_odds: float
    log_odds_error: float


class LikeCases:
    """Cochran-Mantel-Haenszel strata, inside which risk is also taken out as a straight line."""

    def __init__(self, kinds: Ints, risks: Floats, events: Bools) -> None:
        order = np.lexsort((risks, kinds))
        ranks = np.arange(len(order)) - kinds[order].searchsorted(kinds[order])
        self._strata = np.empty(len(order), np.int64)
        self._strata[order] = np.cumsum(ranks % STRATUM == 0) - 1
        self._sizes, self._kinds, self._risks = np.bincount(self._strata), kinds, risks
        self._risk = _centred(finite_log_odds(risks), self._strata)
        self._events, self._residuals = events, self._unexplained(events)
        self._spread = np.bincount(self._strata, self._residuals**2) / (self._sizes - 1).clip(1)

    def contrast(self, inside: Bools) -> Contrast | None:
        """Of a group against the rest. None where too few are alike to tell."""
        if min(inside.sum(), (~inside).sum()) < FEWEST_ROWS:
            return None
        members = self._unexplained(inside)
        weights = np.bincount(self._strata, members**2)
        excess, variance = float(members @ self._residuals), float(weights @ self._spread)
        if variance < FEWEST_INFORMATION:
            return None
        weight, error = float(weights.sum()), math.sqrt(variance)
        return Contrast(excess / weight, error / weight, excess / variance, 1 / error)

    def response_to_risk(self) -> float:
        """The fall in the rate for a unit of log odds. It is at least what equal odds would give,
        since referrals may span too little risk to show it.
        """
        risk = _centred(finite_log_odds(self._risks), self._kinds)
        slope = -float(risk @ self._events) / max(float(risk @ risk), 1.0)
        return max(slope, float(self._residuals.var()))

    def _unexplained(self, flags: Bools) -> Floats:
        values = _centred(flags.astype(float), self._strata)
        slope = float(values @ self._risk) / max(float(self._risk @ self._risk), 1e-9)
        return np.asarray(values - slope * self._risk)


def _centred(values: Floats, strata: Ints) -> Floats:
    return np.asarray(values - (np.bincount(strata, values) / np.bincount(strata).clip(1))[strata])


def read_gap(gap: Contrast, defaults: Contrast | None, response: float, tests: int) -> Reading:
    """`gap` is in approvals, and `defaults` compares the same group's loans with the others'.

    Reviewers may see risk that the model lacks. The group's loans would then default more than
    predicted, so the part of the gap that this accounts for is not held against them.
    """
    needed = -float(ndtri(FALSE_FLAGS / 2 / tests))
    size, side = abs(gap.estimate), math.copysign(1, gap.estimate)
    if size < needed * gap.error:
        return "alike"
    if defaults and (hidden := -side * defaults.log_odds) > HIDDEN_RISK_Z * defaults.log_odds_error:
        error = math.hypot(gap.error, response * defaults.log_odds_error)
        if size - response * hidden < needed * error:
            return "explained"
    return "lower" if side < 0 else "higher"
