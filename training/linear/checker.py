"""Checks on a grid whether a margin loss is calibrated for referral under small changes.

These are the conditions of Theorem 2.7 for f = g(w . x) + b. With eta the chance of the label +1,
the margin t that minimises eta * loss(t) + (1 - eta) * loss(-t) must give the cheapest decision,
and keep it under every change of length gamma.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.errors import SettingsError
from training.linear.losses import Curve

CONDITIONS = ("negative classification", "rejection", "positive classification")
ETA_STEP = 0.001
MARGIN_POINTS = 601  # at each of three magnifications
TIE = 1e-13  # risks that differ by a smaller share are equal but for rounding
LARGEST_SETTING = 1e6


@dataclass(frozen=True)
class Premises:
    """The referral cost, the band's half-width, the budget, the largest |b|, and g."""

    c: float
    rho: float
    gamma: float
    bias_limit: float
    link: Curve

    def __post_init__(self) -> None:
        if not 0 < self.c < 0.5:
            raise SettingsError("c, the cost of a referral, must lie between 0 and 1/2.")
        for name, value in (("rho", self.rho), ("gamma", self.gamma), ("G", self.bias_limit)):
            if not 0 <= value <= LARGEST_SETTING:
                raise SettingsError(f"{name} must be a number from 0 to {LARGEST_SETTING:,.0f}.")
        curve = self.link(np.linspace(-1 - self.gamma, 1 + self.gamma, 2001))
        if not np.isfinite(curve).all() or (np.diff(curve) < 0).any():
            raise SettingsError("The link g must be finite, and must never fall.")
        # At equality no margin is safely inside the band, so no loss could pass.
        if self.rho <= (least := (self.fall + self.rise) / 2) * (1 + 1e-9):
            raise SettingsError(
                f"rho ({self.rho:.4g}) must be above {least:.4g}, which is how far a change of "
                "length gamma can move the score. Widen the band, or lower the budget."
            )
        if self.bias_limit <= (least := self.rho + max(curve[-1], -curve[0])):
            raise SettingsError(
                f"G, the limit on the bias ({self.bias_limit:.4g}), must be above {least:.4g}, "
                "so that the bias alone can carry any score out of the band."
            )

    @cached_property
    def fall(self) -> float:
        """The most that a change can lower f."""
        inner = np.linspace(-1, 1, 2001)
        return float(np.max(self.link(inner) - self.link(inner - self.gamma)))

    @cached_property
    def rise(self) -> float:
        inner = np.linspace(-1, 1, 2001)
        return float(np.max(self.link(inner + self.gamma) - self.link(inner)))

    @property
    def allowed(self) -> tuple[tuple[float, float], ...]:
        """The open interval in which the minimiser must lie, under each of `CONDITIONS`."""
        return (
            (-math.inf, -self.rho - self.rise),
            (self.fall - self.rho, self.rho - self.rise),
            (self.rho + self.fall, math.inf),
        )


class Failure(NamedTuple):
    """A run of neighbouring values of eta at which one condition fails."""

    condition: str
    first_eta: float
    last_eta: float
    points: int


@dataclass(frozen=True, eq=False)
class LossCheck:
    """For each eta: its index into `CONDITIONS`, the minimiser, and whether the condition holds.

    Of tied minimisers it gives one that breaks the condition, or else the nearest to 0.
    """

    premises: Premises
    etas: Floats
    conditions: Ints
    minimisers: Floats
    holds: Bools

    @property
    def calibrated(self) -> bool:
        return bool(self.holds.all())

    @property
    def failures(self) -> list[Failure]:
        breaks = np.flatnonzero(np.diff(2 * self.conditions + self.holds)) + 1
        etas = self.etas.tolist()
        return [
            Failure(CONDITIONS[self.conditions[run[0]]], etas[run[0]], etas[run[-1]], len(run))
            for run in np.split(np.arange(len(self.etas)), breaks)
            if not self.holds[run[0]]
        ]


def check_loss(loss: Curve, premises: Premises) -> LossCheck:
    """`loss` maps an array of margins to their losses. A pass is evidence, and no proof."""
    margins = _margins(premises)
    sides = np.array([loss(margins), loss(-margins)], float)
    if sides.shape != (2, len(margins)) or not np.isfinite(sides).all():
        raise SettingsError("The loss must give one finite number for each margin.")
    parts = []
    for condition, etas in enumerate(_etas(premises.c)):
        low, high = premises.allowed[condition]
        inside = (low < margins) & (margins < high)
        chances = np.column_stack([etas, 1 - etas])
        right, wrong = chances @ sides[:, inside], chances @ sides[:, ~inside]
        least = right.min(axis=1)
        tied = least + TIE * np.abs(least)
        holds = wrong.min(axis=1) > tied
        nearest = np.where(right <= tied[:, None], np.abs(margins[inside]), np.inf).argmin(axis=1)
        minimisers = np.where(
            holds, margins[inside][nearest], margins[~inside][wrong.argmin(axis=1)]
        )
        parts.append((etas, np.full(len(etas), condition), minimisers, holds))
    return LossCheck(premises, *map(np.concatenate, zip(*parts, strict=True)))


def _etas(c: float) -> tuple[Floats, Floats, Floats]:
    """Under each condition. No continuous loss can pass at c or 1 - c, so they are left out."""

    def steps(length: float) -> int:
        return max(1, round(length / ETA_STEP))

    low = np.linspace(0, c, steps(c) + 1)[:-1]
    return low, np.linspace(c, 1 - c, 2 * steps(0.5 - c) + 1)[1:-1], 1 - low[::-1]


def _margins(premises: Premises) -> Floats:
    """Every value that f can take, most finely in and around the band, with the edges exact."""
    lowest, highest = premises.link(np.array([-1.0, 1.0])) + np.array([-1, 1]) * premises.bias_limit
    (_, below), band, (above, _) = premises.allowed
    spans = ((lowest, highest), (2 * below, 2 * above), band)
    grids = [np.linspace(low, high, MARGIN_POINTS) for low, high in spans]
    return np.unique(np.concatenate([*grids, [below, above]]).clip(lowest, highest))
