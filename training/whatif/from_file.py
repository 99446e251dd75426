"""A sample from the lender's file, less the rows that would flatter a version."""

from pathlib import Path
from typing import Any

import numpy as np

from model_store import Version
from scarf_core.arrays import Bools, Ints
from scarf_core.assessment import assess
from scarf_core.certification.limits.base import Terms
from scarf_core.certification.trial import loan_losses
from scarf_core.errors import DataError
from scarf_core.features.fingerprints import (
    HARMLESS_COPIES,
    copies,
    model_part,
    row_hashes,
    seen_before,
)
from scarf_core.metrics.pooled_scores import ScoredLoans
from scarf_core.offers import count_offers
from scarf_core.recalibration.refit import TUNING_SHARE
from scarf_core.schema import BAD
from training.data.applications import open_for
from training.data.book import drawn_on, like_the_book, sampling_factor
from training.data.files.source import Layout
from training.data.labelled import read_beside, read_labelled
from training.data.named_labels import NamedLabels
from training.data.names import NameIndex
from training.data.split import CERTIFICATION_SHARE
from training.settings import Settings
from training.whatif.sample import LoanSample, Planning, stored_planning

FEWEST_ROWS = 50


def file_sample(
    version: Version, path: Path, terms: dict[str, Any], reading: dict[str, Any]
) -> LoanSample:
    """`terms` and `reading` are named like the flags that describe the loans and their file."""
    book = Settings(**{name: value for name, value in terms.items() if name != "group"})
    layout, named = Layout.of(reading), NamedLabels.of(reading["good"], reading["bad"])
    schema, group, decimal = version.model.schema, terms["group"], reading["decimal"]
    if group != schema.group:
        with open_for(schema, path, layout) as source:
            group = NameIndex(source.names).require(group or "", "--group")
    rows, labels, notes = read_labelled(path, schema, decimal, layout, named, may_be_blank=True)
    loans, has_outcomes = model_part(schema, rows), bool((labels >= 0).any())
    kept, left_out = np.ones(len(rows), np.bool_), {}

    def leave_out(why: str, these: Bools) -> None:
        if count := int((kept & these).sum()):
            left_out[why], kept[these] = count, False

    used = np.append(version.fitted_rows, version.certification_rows)
    seen = seen_before(loans, used)
    leave_out("fitted_or_certified", seen)
    if (alike := np.isin(row_hashes(loans[kept]), used).sum()) > HARMLESS_COPIES * len(rows):
        notes.append(
            f"{alike:,} rows match one that fitted or certified {version.name}, but have such "
            "common values that this may be chance. They are kept, and flatter it if they are "
            "the same loans."
        )
    given = None
    if has_outcomes:
        days, borrowers, given, more = read_beside(
            path, schema, decimal, layout, reading["date"], group
        )
        notes += more
        leave_out("no_outcome", labels < 0)
        leave_out("repeated", copies(loans, labels))
        if book.horizon_days and days is not None:
            drawn = drawn_on(days, book.as_of, book.horizon_days)
            leave_out("immature", ~(days <= drawn - book.horizon_days))
        elif book.horizon_days:
            notes.append(
                f"An outcome takes {book.horizon_days:g} days, and the file has no dates to show "
                "that its loans are so old. Young loans make bad rates too low. Give --date."
            )
        if borrowers is not None:
            groups = np.unique(borrowers, return_inverse=True)[1]
            groups = np.where(borrowers == "", -1 - np.arange(len(rows)), groups)
            leave_out("same_borrower", np.isin(groups, groups[seen]) | _further(groups, kept))
        elif schema.group:
            notes.append(
                f"The file has no {schema.group!r}, so a borrower may count many times, "
                "and the intervals may be too narrow."
            )
    if kept.sum() < FEWEST_ROWS:
        counted = "".join(f", {n:,} {why.replace('_', ' ')}" for why, n in left_out.items())
        raise DataError(
            f"{path.name} has {kept.sum():,} usable row(s){counted}. "
            f"Give at least {FEWEST_ROWS} that {version.name} has not seen."
        )
    scores = assess(version.model, rows[kept]).raw_scores
    if not has_outcomes:
        offers = count_offers(version.model, rows[kept])
        if book.population_bad_rate != version.summary.certificate.population_bad_rate:
            raise DataError(f"A population bad rate weights outcomes, and {path.name} has none.")
        planning = stored_planning(version, book.loss_given_default)
        unknown = ScoredLoans(scores, None, None)
        return LoanSample(unknown, 1.0, planning, str(path), False, left_out, tuple(notes), offers)
    bad, losses = labels[kept] == BAD, None
    if schema.amount and (given is not None or book.loss_given_default):
        given = None if given is None else given[kept]
        losses = loan_losses(scores.amounts, bad, given, book.loss_given_default)
        if np.isnan(losses).any():
            notes.append("Some defaults have no loss, so none is shown. Give --loss-given-default.")
            losses = None
    sampling = sampling_factor(schema, labels[kept], book.population_bad_rate)
    is_new = seen.mean() < 0.5
    parts = version.summary.provenance.parts
    tested = parts.get("certification") or CERTIFICATION_SHARE * sum(parts.values())
    if is_new:
        tested = (1 - TUNING_SHARE if sampling == 1 else CERTIFICATION_SHARE) * len(bad)
    found = ScoredLoans(scores, labels[kept], losses)
    planning = Planning(found, round(tested), Terms(sampling))
    offers = count_offers(version.model, rows[kept][like_the_book(labels[kept], sampling)])
    about = str(path), bool(is_new), left_out, tuple(notes)
    return LoanSample(found, sampling, planning, *about, offers)


def _further(groups: Ints, kept: Bools) -> Bools:
    """All but one random loan of each borrower."""
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(kept))
    further = np.ones(len(groups), np.bool_)
    further[shuffled[np.unique(groups[shuffled], return_index=True)[1]]] = False
    return further
