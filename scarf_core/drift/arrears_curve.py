"""What a calm book's first arrears lead one to expect, by month on book and by season."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from scarf_core.arrays import Floats
from scarf_core.drift.arrears import RISK_UNIT, ArrearsCounts

YEAR = 12
AGE_BANDS = np.array([*range(1, 14), 16, 19, 25, 37])  # where each band after the first begins
FEWEST_MONTHS, FEWEST_ARREARS = 3, 20
_LEAST_CREDIBLE = 0.3
CARRIED_MONTHS, _USUALLY_ABSENT = 3, 0.1
SEASON = 0.12  # the spread of the yearly wave's two terms, before a book has shown its own
# Variances of the log level: of each month alone, until months show it, and of what lasts.
ASSUMED_WOBBLE, ASSUMED_MONTHS, LEAST_WOBBLE, SWELL = 0.005, 6, 0.002, 0.002


class Month(NamedTuple):
    """By band of age. In a month that lacks most loans, `risk` counts the absent ones too."""

    number: int
    arrears: Floats
    risk: Floats
    mean_risk: float
    is_whole: bool

    def __str__(self) -> str:
        return str(np.datetime64(self.number, "M"))


class Excess(NamedTuple):
    """First arrears in some months. `error` is the standard error of the log of their ratio."""

    months: Sequence[Month]
    observed: float
    expected: float
    error: float

    @property
    def ratio(self) -> float:
        return self.observed / self.expected

    @property
    def is_too_good(self) -> bool:
        """As when late loans move to collections, and leave the file."""
        return self.expected >= FEWEST_ARREARS and self.ratio < _LEAST_CREDIBLE

    @property
    def score(self) -> float:
        return math.log(self.ratio) / self.error if self.observed else -math.inf


@dataclass(frozen=True, eq=False)
class Curve:
    """`rates` are first arrears for each unit of predicted risk, and rest on `counted` of them.

    `season` has the terms of a yearly wave about `centre`, with the covariance `doubt`.
    """

    rates: Floats
    counted: Floats
    season: Floats
    centre: Floats
    doubt: Floats
    wobble: float
    weight: float  # how many equal months the calm ones are worth

    @classmethod
    def fit(cls, months: Sequence[Month]) -> Self | None:
        """None while they are too few."""
        arrears, risk = np.array([m.arrears for m in months]), np.array([m.risk for m in months])
        if len(months) < FEWEST_MONTHS or arrears[:, risk.any(axis=0)].sum() < FEWEST_ARREARS:
            return None
        is_known = risk.any(axis=0) & arrears.any(axis=0)
        counted, observed, waves = arrears.sum(axis=0), arrears @ is_known, _waves(months)
        centre = observed @ waves / observed.sum()
        waves, season = waves - centre, np.zeros(2)
        for _ in range(3):  # in a young book, age and season are entangled
            levels = np.exp(waves @ season)
            rates = np.divide(counted, levels @ risk, np.zeros(len(counted)), where=is_known)
            expected = levels * (risk @ rates)
            weights = 1 / (1 + ASSUMED_WOBBLE * expected)
            doubt = np.linalg.inv((waves.T * expected * weights) @ waves + np.eye(2) / SEASON**2)
            season = season + doubt @ (
                waves.T @ ((observed - expected) * weights) - season / SEASON**2
            )
        weight = expected.sum() ** 2 / (expected @ expected)
        seen = max(((observed - expected) ** 2 - expected).sum() / (expected @ expected), 0)
        wobble = (ASSUMED_MONTHS * ASSUMED_WOBBLE + weight * seen) / (ASSUMED_MONTHS + weight)
        return cls(rates, counted, season, centre, doubt, max(wobble, LEAST_WOBBLE), weight)

    def excess(self, months: Sequence[Month]) -> Excess | None:
        """Ages that the curve lacks are left out, and it is None if those are all."""
        waves = _waves(months) - self.centre
        cells = np.exp(waves @ self.season)[:, None] * self.rates * [m.risk for m in months]
        if (expected := float(cells.sum())) <= 0:
            return None
        observed = float(sum(month.arrears @ (self.rates > 0) for month in months))
        by_month, by_age = cells.sum(axis=1) / expected, cells.sum(axis=0) / expected
        wave = by_month @ waves
        # Errors of the curve and of the season are the same in each month, and do not average out.
        variance = 2 / (observed + expected) + by_age**2 @ (1 / np.maximum(self.counted, 1))
        variance += self.wobble * (by_month @ by_month + 1 / self.weight)
        return Excess(
            months, observed, expected, math.sqrt(variance + wave @ self.doubt @ wave + SWELL)
        )


def months_of(counts: ArrearsCounts) -> Iterator[Month]:
    """A list of arrears, or a part of a month's file, must not raise an alarm.

    So absent loans count as exposed where they are most, and in the latest month.
    """
    ages = int(counts.age.max(initial=0)) + 2
    bands = np.eye(len(AGE_BANDS) + 1)[np.searchsorted(AGE_BANDS, np.arange(ages), side="right")]
    left, left_in, whole_in = np.zeros(ages), 0, 0
    for number in np.unique(counts.month).tolist():
        rows = counts.month == number
        loans, arrears, risk, staying = (
            np.bincount(counts.age[rows], column[rows], ages).astype(float)
            for column in (counts.loans, counts.arrears, counts.risk, counts.staying_risk)
        )
        # After a few months, loans that stay absent have been sold or closed without a word.
        due = np.append(np.zeros(min(number - left_in, ages)), left)[:ages]
        due *= number - whole_in <= CARRIED_MONTHS
        absent = np.maximum(due - risk, 0)
        is_whole = absent.sum() <= due.sum() / 2 and arrears.sum() <= loans.sum() / 2
        if is_whole:
            is_part = number == counts.month[-1] and absent.sum() > _USUALLY_ABSENT * due.sum()
            whole_in, absent = number, is_part * absent
        elif not due.any():
            continue
        left, left_in = staying + absent, number
        mean_risk = min(float(risk.sum() / max(loans.sum(), 1)) / RISK_UNIT, 1 - 1e-9)
        yield Month(
            number, arrears @ bands, (risk + absent) @ bands / RISK_UNIT, mean_risk, bool(is_whole)
        )


def _waves(months: Sequence[Month]) -> Floats:
    angles = 2 * np.pi * np.array([month.number for month in months]) / YEAR
    return np.column_stack([np.cos(angles), np.sin(angles)])
