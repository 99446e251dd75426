"""Which limits would probably certify, by the forecast with which training plans its tests."""

import math
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from scarf_core.arrays import Floats
from scarf_core.certification.advice import advise, advise_on_cutoffs
from scarf_core.certification.betting import with_money
from scarf_core.certification.binomial import scale_odds
from scarf_core.certification.forecast import Forecaster, angle
from scarf_core.certification.limits import LIMITS, Limits
from scarf_core.certification.plan import levels_to_test
from scarf_core.certification.pools import frontier
from scarf_core.model import Model
from scarf_core.policy.cheapest import CheapestPolicy
from scarf_core.policy.cutoffs import Cutoffs
from scarf_core.schema import BAD
from training.whatif.figures import scored
from training.whatif.sample import Planning

PROBABLY, UNLIKELY = 0.8, 0.2
Likelihood = Literal["probably", "uncertain", "unlikely", "untested"]


class Prospect(NamedTuple):
    """`policy` is the one that a typical run of the tests would end on."""

    likelihood: Likelihood
    policy: CheapestPolicy | None


class Prospects:
    """For one set of costs. A limit on money brings a cap on amounts, which `model` then has."""

    def __init__(
        self, model: Model, planning: Planning, limits: Limits, loss_given_default: float | None
    ) -> None:
        scores, labels, losses = planning.loans
        assert labels is not None
        terms, losses = planning.terms, losses if limits.max_loss_rate else None
        if losses is not None:
            worst = 1.0 if model.schema.loss else loss_given_default or 1.0
            terms = with_money(terms, scores.amounts, worst, bool(losses[labels != BAD].any()))
        self.model = model.with_layer(amount_cap=terms.amount_cap)
        self._terms, rows = terms, planning.certification_rows
        self._forecaster = Forecaster(
            scored(self.model, planning.loans), labels, rows, terms, losses
        )
        self._passing = float(ndtri(limits.confidence))
        # The tested rows are one sample, and the forecast is another.
        self._spread = math.sqrt(1 + rows / (len(labels) * terms.independent_share) / 2)

    def of(self, limits: Limits) -> Prospect:
        levels, base = levels_to_test(limits, self._terms), CheapestPolicy()
        if not levels:
            return Prospect("untested", base)
        best = frontier(self._forecaster, levels, base.settings)
        chance = ndtr((best.margins[0] - self._passing) / self._spread)
        if chance < UNLIKELY:
            return Prospect("unlikely", None)
        last = max(int(np.sum(np.minimum.accumulate(best.margins) >= self._passing)) - 1, 0)
        likelihood: Likelihood = "probably" if chance >= PROBABLY else "uncertain"
        return Prospect(likelihood, base.with_settings(best.settings[last]))

    def of_cutoffs(self, limits: Limits, cutoffs: Cutoffs) -> tuple[Likelihood, list[str]]:
        """With advice on each limit that may fail."""
        levels, forecaster = levels_to_test(limits, self._terms), self._forecaster
        outlook, chances = forecaster.outlook(cutoffs.policy.settings[None, :]), {}
        for name, level in levels.items():
            margin = forecaster.margins({name: level}, outlook)[0]
            chances[name] = ndtr((margin - self._passing) / self._spread)
        risk = 1 - limits.confidence
        advice = [
            f"{LIMITS[n].title}: {advise_on_cutoffs(forecaster, n, levels[n], cutoffs, risk)}"
            for n, chance in chances.items()
            if chance < PROBABLY
        ]
        if not chances:
            return "untested", advice
        least = min(chances.values())
        return "unlikely" if least < UNLIKELY else "uncertain" if advice else "probably", advice

    def advice(self, limits: Limits, likelihood: Likelihood) -> list[str]:
        """On each limit that cannot be tested, and on those that may fail."""
        levels, base = levels_to_test(limits, self._terms), CheapestPolicy().settings
        said = {name: LIMITS[name].obstacle(self._terms) for name in limits.given}
        if likelihood != "probably":
            failing = [n for n in levels if self.of(_alone(limits, n)).likelihood != "probably"]
            for name in failing or list(levels)[-1:]:
                shift = LIMITS[name].shift(limits.stress, self._terms.sampling)
                said[name] = advise(self._forecaster, name, levels, base, shift)
        return [f"{LIMITS[n].title}: {text}" for n, text in said.items() if text]

    def lowest_limits(self, name: str, pool: Floats, stress: float) -> list[float | None]:
        """For each policy, the lowest limit that it would probably pass, rounded up."""
        rates, rows = self._forecaster.rates(name, self._forecaster.outlook(pool))
        rows = np.maximum(rows, 1e-9)
        margin = self._passing + ndtri(PROBABLY) * self._spread
        angles = angle(np.minimum(rates + 0.5 / rows, 1)) + margin / np.sqrt(rows)
        levels = np.sin(np.minimum(angles, math.pi) / 2) ** 2
        shift = LIMITS[name].shift(stress, self._terms.sampling)
        found = np.ceil(1000 * scale_odds(levels, shift)) / 1000
        return [limit if limit < 1 else None for limit in found.tolist()]


def _alone(limits: Limits, name: str) -> Limits:
    return Limits(**{name: limits.given[name]}, confidence=limits.confidence, stress=limits.stress)
