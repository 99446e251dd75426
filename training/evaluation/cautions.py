"""What training should tell its user about the table and the result."""

from collections.abc import Iterator

import numpy as np

from scarf_core import causes
from scarf_core.assessment import CalibratedScores
from scarf_core.certification.certificate import Certificate
from scarf_core.certification.limits import LIMITS
from scarf_core.decision import PolicyResult, apply_policy
from scarf_core.formats import share
from scarf_core.metrics.performance import Performance
from scarf_core.model import Model
from scarf_core.policy.cheapest import CheapestPolicy
from scarf_core.reasons.phrasebook import Phrasebook
from scarf_core.schema import GOOD
from training.settings import Settings

USUAL_GATED_SHARE = 0.03
FEW_SURVIVORS = 0.05


def cautions(settings: Settings, certificate: Certificate, test: Performance) -> Iterator[str]:
    if settings.limits.stress > 1 and not any(LIMITS[n].is_observable for n in certificate.limits):
        yield "stress changed nothing: it bears only on max_bad_rate and max_loss_rate."
    if certificate.status != "infeasible" and test.shares.get("approve") == 0:
        yield (
            "No test row was approved: under these settings, no applicant looks safe enough. "
            "Check the costs, and that the table has the columns that tell good loans from bad."
        )
    if (test.gated_share - USUAL_GATED_SHARE) * test.rows > 5:
        yield (
            f"The gate referred {share(test.gated_share, 0)} of the test rows as unfamiliar, where "
            "1% is usual. Look for columns that are mostly empty, or that change over time."
        )
    if settings.preset:
        yield "The paper preset has no gate, so it decides even absurd input. Do not lend on it."


def review_warnings(model: Model, settings: Settings, test: PolicyResult) -> list[str]:
    """For cheap reviews that `check_reviews` lets pass, unless the lender gave their rates."""
    given = settings.costs
    is_assumed = given.review_catches is None and given.review_turns_away is None
    referred = float(np.mean(test.causes != 0))
    by_choice = float(np.mean(test.causes == causes.REVIEW_IS_CHEAPEST))
    if not (model.schema.is_binary and is_assumed and referred > 0.5 and by_choice > referred / 2):
        return []
    return [
        f"{share(referred)} of the test rows are referred, mostly because a review is taken to be "
        "always right, which makes it look cheap. Give the shares of bad loans and of good ones "
        "that your underwriters decline, such as --review-catches 0.6 --review-turns-away 0.15."
    ]


def reason_warnings(model: Model) -> list[str]:
    return [
        f"The text of reason {reason.code} will not be given for {reason.feature!r}, which has no "
        "clear adverse direction, or is blank for a typical applicant. A default text stands in. "
        "If you know the direction, declare it with riskier_when_higher or safer_when_higher."
        for reason, side in Phrasebook(model).lender_texts()
        if not side
    ]


def budget_warnings(model: Model, tuning: CalibratedScores) -> list[str]:
    if model.robustness is None:
        return []
    result = apply_policy(CheapestPolicy(), tuning)
    upheld = int(np.sum(result.actions == GOOD))
    overturned = int(np.sum(result.causes == causes.NOT_ROBUST))
    if upheld >= FEW_SURVIVORS * (upheld + overturned):
        return []
    return [
        f"A robust_budget of {model.robustness.budget:g} is so large that "
        f"{'every approval is' if not upheld else 'nearly all approvals are'} referred "
        f"({overturned:,} of {upheld + overturned:,} on the tuning rows). "
        "Use a smaller one, or name fewer robust_features."
    ]
