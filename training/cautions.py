"""What training should tell its user about the table and the result."""

from collections.abc import Iterator
from dataclasses import replace

from scarf_core.certification.certificate import Certificate
from scarf_core.fingerprints import copies
from scarf_core.performance import Performance
from training.settings import Settings
from training.tables import LoanTable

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
