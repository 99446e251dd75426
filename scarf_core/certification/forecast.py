"""Predicts, from the tuning rows alone, what policies will cost and whether they will pass."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri_exp

from scarf_core import causes
from scarf_core.arrays import Floats, Ints
from scarf_core.assessment import CalibratedScores
from scarf_core.certification.binomial import scale_odds
from scarf_core.certification.limits import LIMITS
from scarf_core.certification.limits.base import Counts, Terms
from scarf_core.certification.trial import money_unit
from scarf_core.families.base import two_class
from scarf_core.policy.cheapest import tally
from scarf_core.schema import BAD, GOOD

CERTAIN = 5.0  # a margin past which a pass is taken for granted
HOPELESS = -50.0
PASSING = 1.645  # the margin at which a test at 95% passes half of the time
SPREAD = 1.5  # of a margin about its forecast, which is noisy and was picked for being the best
DRIFT = 0.1  # allowed for in the referral rate's `angle`: four points at a rate of 20%
FLAT_COST_POINTS = 1000
PER_LOAN_POINTS = 4000
MANY_CLASS_POINTS = 20_000
BETTING_EFFICIENCY = 0.7  # the test of money needs more rows than an exact one would


class Outlook(NamedTuple):
    """For each policy of a pool: mean cost, and shares of all rows by action and by mistake."""

    cost: Floats
    shares: Counts


class Forecaster:
    """Holds the tuning rows, thinned to weighted points so that large pools are quick to try."""

    def __init__(
        self,
        tuning: CalibratedScores,
        labels: Ints,
        certification_rows: int,
        terms: Terms,
        losses: Floats | None,
    ) -> None:
        self.certification_rows = certification_rows
        # The forecast has sampling error too, so fewer tuning rows need a wider margin.
        self._certain = (
            CERTAIN * (1 + certification_rows / (len(tuning) * terms.independent_share)) ** 0.5
        )
        probabilities, costs = tuning.expected
        classes = probabilities.shape[1]
        in_table = probabilities  # as in the table, and not in the book that it samples
        if terms.sampling != 1:
            in_table = two_class(scale_odds(probabilities[:, BAD], 1 / terms.sampling))
        # Labels are noisy and probabilities may be biased, so their average forecasts best.
        trust = terms.independent_share / 2
        truths = trust * np.eye(classes)[labels] + (1 - trust) * in_table
        money = _money(tuning.amounts, labels, losses, in_table[:, BAD], terms.sampling)
        figures = np.column_stack([truths, money])
        rows = np.flatnonzero(tuning.gate & ~causes.STOPPED_BY_ANCESTOR == 0)
        self._gated_share = 1 - len(rows) / len(tuning)
        # Of all rows: those that rules decline under any policy, and the good loans among them.
        declined = tuning.gate & causes.DECLINED_BY_RULE != 0
        self.ruled_out = float(declined.mean())
        self.good_ruled_out = float(truths[declined, GOOD].sum() / len(tuning))
        if classes == 2 and len(rows):
            rows = rows[np.lexsort((probabilities[rows, BAD], ~tuning.may_approve[rows]))]
            points = PER_LOAN_POINTS if np.ptp(tuning.amounts) else FLAT_COST_POINTS
            edges = np.unique(np.linspace(0, len(rows), points + 1).astype(int))
            sizes = np.diff(edges)
            figures = np.add.reduceat(figures[rows], edges[:-1]) / sizes[:, None]
            rows = rows[edges[:-1] + sizes // 2]
        else:
            rows = rows[:: 1 + len(rows) // MANY_CLASS_POINTS]
            figures, sizes = figures[rows], np.ones(len(rows))
        truths, money = map(np.ascontiguousarray, np.hsplit(figures, [classes]))
        weights = sizes * (1 - self._gated_share) / max(sizes.sum(), 1)
        self.probabilities, self.costs = probabilities[rows], costs[rows]
        worst = (tuning if tuning.worst is None else tuning.worst).expected
        guarded = rows[:0] if tuning.worst is None else rows
        self._points = (
            self.probabilities,
            self.costs,
            worst.probabilities[guarded],
            worst.costs[guarded],
            tuning.may_approve[rows],
            truths,
            weights,
            weights * (1 + (terms.sampling - 1) * truths[:, BAD]),
            money,
        )

    def outlook(self, pool: Floats) -> Outlook:
        """`pool` has the settings of one `CheapestPolicy` in each row."""
        cost, taken, wrong, money = tally(pool, *self._points)
        taken[:, -1] += self._gated_share - self.ruled_out
        taken[:, BAD] += self.ruled_out
        wrong[:, BAD] += self.good_ruled_out
        return Outlook(cost, Counts(taken, wrong, money))

    def rates(self, limit: str, outlook: Outlook) -> tuple[Floats, Floats]:
        """Each policy's expected rate, and on how many certification rows it will be tested."""
        events, share = LIMITS[limit].events_and_rows(outlook.shares)
        return (events / np.maximum(share, 1e-12)).clip(0, 1), share * self.certification_rows

    def margins(self, limits: Mapping[str, float], outlook: Outlook) -> Floats:
        """By how many standard errors each policy should clear its tightest limit."""
        margins = np.full(len(outlook.cost), self._certain)
        for name, limit in limits.items():
            margins = np.minimum(margins, self._clearance(name, limit, outlook))
        return np.asarray(np.maximum(margins, HOPELESS))

    def safety(self, limits: Mapping[str, float], outlook: Outlook) -> Floats:
        """The margin of one limit on risk that is as likely to pass as all of `limits` together.

        Ordered by this, policies keep room under each limit where that room is cheap.
        """
        log_chance = np.zeros(len(outlook.cost))
        for name, limit in limits.items():
            if LIMITS[name].is_risk:
                log_chance += log_ndtr((self.margins({name: limit}, outlook) - PASSING) / SPREAD)
            else:
                # Referrals are counted so precisely that a slight drift in scores or amounts is
                # many standard errors. Their forecast's error gets a Cauchy tail to allow for it.
                room = self._clearance(name, limit, outlook) - PASSING
                spread = np.hypot(SPREAD, DRIFT * self.certification_rows**0.5)
                log_chance += np.log(0.5 + np.arctan(room / spread) / np.pi)
        return np.asarray(PASSING + SPREAD * ndtri_exp(log_chance))

    def _clearance(self, name: str, limit: float, outlook: Outlook) -> Floats:
        rates, rows = self.rates(name, outlook)
        # Half an event more allows for the exact test's discreteness.
        gaps = angle(limit) - angle(np.minimum(rates + 0.5 / np.maximum(rows, 1), 1))
        return np.where(rows >= 1, gaps * np.sqrt(rows), HOPELESS)


def chance_to_pass(margin: float) -> float:
    return float(ndtr(margin - PASSING))


def _money(
    amounts: Floats, labels: Ints, losses: Floats | None, risks: Floats, sampling: float
) -> Floats:
    """What approving each row would lose and lend, as `Counts.money` has it."""
    if losses is None:
        return np.zeros((len(labels), 0))
    bad = labels == BAD
    weights = np.where(bad, sampling, 1.0)
    share = losses[bad].sum() / (amounts[bad].sum() or 1.0)
    lost = (weights * losses + sampling * risks * share * amounts) / 2
    unit = money_unit(weights * losses, amounts) / BETTING_EFFICIENCY
    return np.column_stack([lost, weights * amounts]) / unit


def angle(rate: Floats | float) -> Floats:
    """The scale on which a rate over n rows has a standard error of 1 / sqrt(n)."""
    return np.asarray(2 * np.arcsin(np.sqrt(rate)))
