"""The loans on which choices are tried."""

import hashlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from model_store import Version
from scarf_core.arrays import Floats
from scarf_core.certification.limits.base import Terms
from scarf_core.certification.trial import loan_losses
from scarf_core.errors import DataError
from scarf_core.metrics.pooled_scores import ScoredLoans
from scarf_core.schema import BAD


@dataclass(frozen=True, eq=False)
class Planning:
    """The loans from which a policy would be planned, and how many rows would then test it."""

    loans: ScoredLoans
    certification_rows: int
    terms: Terms


@dataclass(frozen=True, eq=False)
class LoanSample:
    """`sampling` is the book's default odds over these loans'.

    `file` is None for a version's own scores. `is_new` says that a file could recalibrate it.
    """

    loans: ScoredLoans
    sampling: float
    planning: Planning | None
    file: str | None = None
    is_new: bool = False
    left_out: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    offers: dict[str, Any] | None = None  # as `count_offers` gives them

    @property
    def weights(self) -> Floats:
        """With which the loans stand for the book."""
        if self.loans.labels is None:
            return np.ones(len(self.loans.scores.raw))
        return np.where(self.loans.labels == BAD, self.sampling, 1.0)


def stored_planning(version: Version, loss_given_default: float | None) -> Planning | None:
    if (kept := version.held_out) is None:
        return None
    terms = Terms(kept.sampling, independent_share=kept.independent_share)
    loans = _with_losses(version, kept.tuning.loans(), loss_given_default)
    return Planning(loans, kept.certification_rows, terms)


def stored_sample(version: Version, loss_given_default: float | None) -> LoanSample:
    if (kept := version.held_out) is None:
        why, table = "was written before versions kept scores", "its training table, or later loans"
        if version.summary.certificate.sample in ("approved_only", "all_applicants"):
            why = f"was recalibrated from {version.summary.parent}, and keeps no scores"
            if version.summary.is_revision:
                why = "revises a recalibrated version, and keeps no scores"
            table = "loans that did not recalibrate it"
        raise DataError(
            f"Version {version.name} {why} to try choices on. Give it {table}, as in "
            f"`scarf whatif loans.csv --version {version.name}`."
        )
    loans = _with_losses(version, kept.test.loans(), loss_given_default)
    planning = stored_planning(version, loss_given_default)
    return LoanSample(loans, kept.sampling, planning, offers=version.validation.get("offers"))


def training_sample(
    version: Version, path: Path, loss_given_default: float | None
) -> LoanSample | None:
    """The stored test scores, if this is the file that trained the version. Otherwise None."""
    provenance = version.summary.provenance
    try:
        if version.held_out is None or not path.is_file():
            return None
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != provenance.data_sha256:
                return None
    except OSError:  # the reader will say why
        return None
    used = provenance.parts["fitting"] + provenance.parts["certification"]
    sample = stored_sample(version, loss_given_default)
    return replace(sample, file=str(path), left_out={"fitted_or_certified": used})


def _with_losses(version: Version, loans: ScoredLoans, share: float | None) -> ScoredLoans:
    """Keeps the losses that the table recorded. Without those, a default loses `share`."""
    if share is None or loans.labels is None or version.model.schema.loss:
        return loans
    losses = loan_losses(loans.scores.amounts, loans.labels == BAD, None, share)
    return loans._replace(losses=losses)
