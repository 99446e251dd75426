"""Chooses the brake's cut-offs on the tuning rows, and checks them on the certification rows."""

from dataclasses import replace

import numpy as np

from scarf_core.arrays import Floats, Ints
from scarf_core.assessment import CalibratedScores
from scarf_core.certification.binomial import scale_odds
from scarf_core.certification.certify import rate_in_book
from scarf_core.certification.forecast import Forecaster
from scarf_core.certification.limits import LIMITS, Limits
from scarf_core.certification.plan import Plan, levels_to_test
from scarf_core.decision import apply_policy
from scarf_core.model import Policy
from scarf_core.policy.ladder import STRESSES, Rung, cut_off_alone
from scarf_core.schema import BAD, GOOD

CUT_OFFS = 100
MARGIN = 1.0  # standard errors by which a rung clears its limits on the tuning rows
Labelled = tuple[CalibratedScores, Ints, Floats | None]  # with labels and losses


def fit_ladder(plan: Plan, policy: Policy, tuning: Labelled, held: Labelled) -> tuple[Rung, ...]:
    """Each rung keeps the limits on defaults and losses at its stress. Without them there is none.

    Few of the safest applicants default, so an exact test would leave most high rungs empty.
    """
    given = {name: plan.limits.given[name] for name in plan.levels if LIMITS[name].is_observable}
    if not given:
        return ()
    tuning, held = _within(policy, tuning), _within(policy, held)
    risks = tuning[0].expected.probabilities[tuning[0].may_approve, BAD]
    approved = int(held[0].may_approve.sum())
    if not (len(risks) and approved):
        return tuple(Rung(stress, 0.0, 0.0) for stress in STRESSES)
    cut_offs = [1.0, *np.quantile(risks, np.arange(CUT_OFFS - 1, 0, -1) / CUT_OFFS).tolist()]
    pool = list(map(cut_off_alone, cut_offs))
    rows = round(len(tuning[1]) * plan.terms.independent_share)
    forecaster = Forecaster(tuning[0], tuning[1], rows, plan.terms, tuning[2])
    outlook = forecaster.outlook(np.array([candidate.settings for candidate in pool]))
    rungs, first = [], 0
    for stress in STRESSES:
        levels = levels_to_test(Limits(**given, stress=stress), plan.terms)
        is_safe = forecaster.margins(levels, outlook) >= MARGIN
        is_safe[0] |= stress <= plan.limits.stress  # the certificate itself covers it
        rung, looser, first = Rung(stress, 0.0, 0.0), first, len(pool)
        for place in looser + np.flatnonzero(is_safe[looser:]):
            trial = plan.trial(pool[place], *held)
            if all(scale_odds(rate_in_book(n, trial)[1], stress) <= given[n] for n in given):
                kept = int(trial.counts.taken[GOOD]) / approved
                rung, first = Rung(stress, cut_offs[place], kept), place
                break
        rungs.append(rung)
    return tuple(rungs)


def _within(policy: Policy, rows: Labelled) -> Labelled:
    approved = apply_policy(policy, rows[0]).actions == GOOD
    return replace(rows[0], may_approve=approved), rows[1], rows[2]
