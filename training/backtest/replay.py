"""One period, decided by the model that could have been trained at its start."""

from dataclasses import replace
from functools import cache

import numpy as np

from scarf_core.certification.binomial import scale_odds
from scarf_core.certification.certificate import Certificate
from scarf_core.certification.certify import rate_in_book
from scarf_core.certification.limits import LIMITS
from scarf_core.certification.limits.base import Terms
from scarf_core.certification.limits.rates import BadRate
from scarf_core.certification.trial import Trial
from scarf_core.decision import decide
from scarf_core.errors import DataError
from scarf_core.schema import BAD, GOOD
from training import pipeline
from training.backtest.findings import ObservedRate, PeriodResult
from training.backtest.periods import Period
from training.data import LoanTable
from training.data.book import FEWEST_OF_A_CLASS, FEWEST_ROWS
from training.settings import Settings


class PeriodReplay:
    """Fits once, and certifies under any stress. A `DataError` says why the period is unfit."""

    def __init__(
        self, table: LoanTable, period: Period, settings: Settings, sampling: float
    ) -> None:
        known = table.take(period.known)
        self.settings = _at_the_start(settings, period, known, sampling)
        self.fitted = pipeline.fit(known, self.settings)
        self.loans = _judged(table.take(period.loans), self.fitted, settings.seed)
        self._sampling = sampling
        self.under = cache(self._decide)

    def _decide(self, stress: float) -> PeriodResult:
        settings = replace(self.settings, limits=replace(self.settings.limits, stress=stress))
        model, certificate = self.fitted.certified(settings)
        certificate = replace(certificate, doubts=pipeline.doubts_of(self.fitted, settings))
        labels, decisions = self.loans.labels, decide(model, self.loans.rows)
        actions, amounts = decisions.result.actions, decisions.assessment.amounts
        trial = Trial(actions, labels, 2, amounts, self.loans.losses, Terms(self._sampling))
        share = np.average(actions == GOOD, weights=np.where(labels == BAD, self._sampling, 1.0))
        tested = (
            name for name, result in certificate.limits.items() if result.status != "untested"
        )
        rates = {
            name: seen
            for name in (BadRate.name, *tested)
            if (seen := _seen(name, trial, certificate))
        }
        return PeriodResult(certificate, int(np.sum(actions == GOOD)), float(share), rates)


def _at_the_start(
    settings: Settings, period: Period, known: LoanTable, sampling: float
) -> Settings:
    counts = np.bincount(known.labels, minlength=2)
    if counts.sum() < FEWEST_ROWS or counts.min() < FEWEST_OF_A_CLASS:
        raise DataError(
            f"By {period.start}, {counts.sum():,} loan(s) had matured, {counts[BAD]:,} bad. "
            f"Training needs {FEWEST_ROWS}, with {FEWEST_OF_A_CLASS} of each outcome."
        )
    if settings.horizon_days is not None:
        settings = replace(settings, as_of=period.start)
    if settings.population_bad_rate is not None:
        # The given rate is the whole table's. What carries over to a part is how it was sampled.
        then = scale_odds(float(counts[BAD] / counts.sum()), sampling)
        settings = replace(settings, population_bad_rate=then)
    return settings


def _judged(loans: LoanTable, fitted: pipeline.Fitted, seed: int) -> LoanTable:
    """As in certification: one random loan of each borrower whom the model was not fitted on."""
    if loans.groups is None or fitted.data.groups is None:
        return loans
    unseen = np.flatnonzero(~np.isin(loans.groups, fitted.data.groups))
    if not len(unseen):
        raise DataError("The model was fitted on all of its borrowers, so none can judge it.")
    shuffled = np.random.default_rng([seed, 2]).permutation(unseen)
    return loans.take(shuffled[np.unique(loans.groups[shuffled], return_index=True)[1]])


def _seen(name: str, trial: Trial, certificate: Certificate) -> ObservedRate | None:
    if not LIMITS[name].events_and_rows(trial.counts)[1]:
        return None
    estimate, low, high = rate_in_book(name, trial)
    result = certificate.limits.get(name)
    return ObservedRate(estimate, low, high, result.limit if result and result.passed else None)
