"""What a recalibration's rows say of time, borrowers and losses, and which doubts carry over."""

from collections.abc import Iterator

import numpy as np

from app.errors import RequestError
from app.ledger.timestamps import DAY
from app.recalibration.evidence import RECORDED, Evidence
from model_store import Version
from scarf_core.arrays import Floats, Ints
from scarf_core.certification.certificate import Doubt
from scarf_core.certification.maturity import export_day
from scarf_core.certification.trial import loan_losses
from scarf_core.decision import decide
from scarf_core.drift.turn import time_doubts
from scarf_core.recalibration.refit import Child
from scarf_core.recalibration.rules import slips_in
from scarf_core.recalibration.sample import LEAST_ROWS, History
from scarf_core.schema import BAD, Schema


def matured(evidence: Evidence, horizon_days: float | None, as_of: int | None) -> Evidence:
    """Of dated rows, those that had had the horizon to default when they were drawn."""
    if horizon_days is None or evidence.days is None or not len(evidence.days):
        return evidence
    drawn = export_day(evidence.days, None if as_of is None else as_of / DAY, horizon_days)
    old = evidence.days <= drawn - horizon_days
    if as_of is None and old.sum() < min(LEAST_ROWS, len(old)):
        raise RequestError(
            f"Only {old.sum():,} of {len(old):,} loans were made {horizon_days:g} days before the "
            "latest one, so their outcomes may not be known yet. If the rows were exported later "
            "than that, give the day as as_of (as a flag, --as-of).",
            "as_of",
        )
    return evidence.only(old, "immature")


def new_to_the_model(evidence: Evidence, parent: Version) -> Evidence:
    """Of dated rows, those that cannot have fitted a lender's own model."""
    if not (until := _fitted_until(parent)) or evidence.days is None:
        return evidence
    is_new = evidence.days >= np.datetime64(until, "D").astype(int) + 1
    if is_new.sum() < min(LEAST_ROWS, len(is_new)):
        raise RequestError(
            f"Only {is_new.sum():,} of {len(is_new):,} loans were made after {until}, and the "
            "model may have been fitted on the others. Give later loans."
        )
    return evidence.only(is_new, "fitted")


def _fitted_until(parent: Version) -> str | None:
    until: str | None = (parent.validation.get("imported") or {}).get("fitted_until")
    return until


def history_of(
    evidence: Evidence, schema: Schema, loss_given_default: float | None, follows_breach: bool
) -> History:
    times = None if evidence.days is None else np.nan_to_num(evidence.days, nan=-np.inf)
    has_losses = evidence.losses is not None and not np.isnan(evidence.losses).all()
    return History(
        times,
        _groups(evidence),
        _losses(evidence, schema, loss_given_default),
        1.0 if has_losses else loss_given_default or 1.0,
        follows_breach,
    )


def doubts_of(
    parent: Version, child: Child, evidence: Evidence, breach: str | None, horizon: float | None
) -> Iterator[Doubt]:
    """`breach` says why the parent is taken for breached, or still follows a breach.

    `horizon` is the one that the request gives.
    """
    old, group = parent.summary.certificate, parent.model.schema.group
    before, after = parent.model.layer.credit_policy, child.model.layer.credit_policy
    rewritten = before.without(after).rules
    # Only dated rows can show that a doubt about time no longer holds.
    is_undated = evidence.days is None
    inherited = {
        "immature": is_undated,
        "drift": is_undated,
        # Rows of the parent's own table would only be a second draw from it.
        "contradicted": bool(child.set_aside.get("seen_before")),
        "misspelt_rule": not rewritten,
        "booked_only": child.certificate.sample == "approved_only" and evidence.source != RECORDED,
        # The ledger holds applications as they arrived, so no leak can flatter its outcomes.
        "leak": evidence.source != RECORDED,
        # If the parent's rows only lacked the borrower's column, these rows are checked below.
        "repeated_borrowers": old.group == group,
    }
    yield from (doubt for doubt in old.doubts if inherited.get(doubt.kind))
    is_imported = parent.validation.get("imported") and evidence.source != RECORDED
    if is_imported and (is_undated or not _fitted_until(parent)):
        yield Doubt(
            "fitted_rows",
            "Nothing shows that your model was not fitted on these loans. That needs each row's "
            "date, and a version that was trained with --fitted-until.",
        )
    if group and _groups(evidence) is None:
        yield Doubt(
            "repeated_borrowers",
            f"The model was trained with the borrower in {group!r}, and these rows do not give "
            "it, so one borrower may have counted many times. Send it with each application.",
        )
    slips = slips_in(
        after if rewritten else after.without(before), child.model.schema, evidence.rows
    )
    yield from (Doubt("misspelt_rule", text) for text in slips)
    if (horizon := old.horizon_days if horizon is None else horizon) and evidence.days is None:
        yield Doubt(
            "immature",
            f"An outcome takes {horizon:g} days, and these rows have no dates to show "
            "that they are so old. Give each row's date, in a file with --date.",
        )
    if breach:
        yield Doubt("follows_breach", breach)
    if evidence.days is not None and parent.model.schema.is_binary:
        risks = decide(child.model, evidence.rows[child.held]).assessment.expected.probabilities
        bad, limits = evidence.labels[child.held] == BAD, child.certificate.asked
        flag = "--outcome-horizon-days"
        yield from time_doubts(risks[:, BAD], bad, len(child.tuning), limits, True, flag)


def _groups(evidence: Evidence) -> Ints | None:
    """A loan with no borrower gets a group to itself."""
    if evidence.borrowers is None or not (named := evidence.borrowers != "").any():
        return None
    groups = np.unique(evidence.borrowers, return_inverse=True)[1]
    return np.where(named, groups, -1 - np.arange(len(groups)))


def _losses(evidence: Evidence, schema: Schema, share: float | None) -> Floats | None:
    if schema.amount is None or not schema.is_binary:
        return None
    amounts, given = evidence.rows[:, schema.positions[schema.amount]], evidence.losses
    if given is not None and (excessive := np.sum((given > amounts) & (amounts >= 0))):
        raise RequestError(
            f"In {excessive:,} row(s) the loss is above the amount. Give it in the amount's "
            "currency, with any costs of collection left out.",
            "loss",
        )
    return loan_losses(amounts, evidence.labels == BAD, given, share)
