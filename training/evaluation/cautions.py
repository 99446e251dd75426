"""What training should tell its user about the table and the result."""

from collections.abc import Iterator

import numpy as np

from scarf_core import causes
from scarf_core.assessment import CalibratedScores
from scarf_core.certification.certificate import Certificate, Doubt
from scarf_core.certification.limits import LIMITS
from scarf_core.decision import PolicyResult, apply_policy
from scarf_core.formats import share
from scarf_core.metrics.performance import Performance
from scarf_core.model import Model
from scarf_core.policy.cheapest import CheapestPolicy
from scarf_core.reasons.phrasebook import Phrasebook
from scarf_core.schema import GOOD
from scarf_core.spelling import listed
from training.data import LoanTable
from training.data.inference.kinds import names_a_date
from training.data.inference.loan_date import likely_loan_dates, names_a_start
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


def contradictions(certificate: Certificate, test: Performance) -> Iterator[Doubt]:
    """A doubt only ever withdraws a promise, so it cannot make a false certificate likelier.

    A limit that truly holds meets this at most one time in forty, and then only at its very edge.
    """
    for name, result in certificate.limits.items():
        if result.passed and (rate := test.rates[LIMITS[name].rate_name]).low > result.limit:
            yield Doubt(
                "contradicted",
                f"The test rows contradict {name}: they show {share(rate.estimate)} against a "
                f"limit of {share(result.limit)}. Train on more loans, or with a looser limit.",
            )


def undated_doubts(table: LoanTable) -> Iterator[Doubt]:
    """For a table that seems to date its loans, though no column was taken for their date."""
    if table.dates is not None:
        return
    dates = [note.name for note in table.columns if note.kind == "date"]
    unread = [f.name for f in table.schema.features if names_a_date(f.name) and not f.is_flag]
    names = [*(likely_loan_dates(dates) if len(dates) > 1 else ()), *filter(names_a_start, unread)]
    if names:
        yield Doubt(
            "immature",
            f"No column orders the loans, though {listed(names)} might, so nothing checked for "
            "immature loans or rising defaults. Name the loans' date with --date, written as "
            "year-month-day, or --drop what is not it.",
        )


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
