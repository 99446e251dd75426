"""What training should tell its user about the table and the result."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from scarf_core import causes
from scarf_core.assessment import CalibratedScores
from scarf_core.certification.certificate import Certificate
from scarf_core.decision import apply_policy
from scarf_core.features.fingerprints import copies
from scarf_core.metrics.performance import Performance
from scarf_core.model import Model
from scarf_core.policy.cheapest import CheapestPolicy
from scarf_core.schema import GOOD
from training.data import LoanTable
from training.settings import Settings

USUAL_GATED_SHARE = 0.03


def without_copies(table: LoanTable) -> LoanTable:
    repeats = copies(table.rows, table.labels)
    if not repeats.any():
        return table
    warning = (
        f"{repeats.sum():,} rows repeat an earlier one in every feature and in the outcome, and "
        "were left out: copies would flatter the test figures and void a certificate."
    )
    return replace(table.take(~repeats), warnings=(*table.warnings, warning))


def cautions(settings: Settings, certificate: Certificate, test: Performance) -> Iterator[str]:
    for name, result in certificate.limits.items():
        rate = test.rates[name.removeprefix("max_")]
        if result.status == "certified" and rate.low > result.limit:
            yield (
                f"The test rows contradict {name}: they show {rate.estimate:.1%} against a limit "
                f"of {result.limit:.1%}. If they are the latest loans, the applicants have changed "
                "since the certified ones. Do not rely on the certificate: train on recent loans."
            )
    if certificate.status != "infeasible" and test.shares.get("approve") == 0:
        yield (
            "No test row was approved: under these settings, no applicant looks safe enough. "
            "Check the costs, and that the table has the columns that tell good loans from bad."
        )
    if (test.gated_share - USUAL_GATED_SHARE) * test.rows > 5:
        yield (
            f"The gate referred {test.gated_share:.0%} of the test rows as unfamiliar, where 1% is "
            "usual. Look for columns that are mostly empty, or that change over time."
        )
    if settings.preset:
        yield "The paper preset has no gate, so it decides even absurd input. Do not lend on it."


FEW_SURVIVORS = 0.05


def budget_warnings(model: Model, tuning: CalibratedScores) -> list[str]:
    if model.robustness is None:
        return []
    verdicts = apply_policy(CheapestPolicy(), tuning)
    upheld = int(np.sum(verdicts.actions == GOOD))
    overturned = int(np.sum(verdicts.causes == causes.NOT_ROBUST))
    if upheld >= FEW_SURVIVORS * (upheld + overturned):
        return []
    return [
        f"A robust_budget of {model.robustness.budget:g} is so large that "
        f"{'every approval is' if not upheld else 'nearly all approvals are'} referred "
        f"({overturned:,} of {upheld + overturned:,} on the tuning rows). "
        "Use a smaller one, or name fewer robust_features."
    ]
