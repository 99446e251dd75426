"""Accepts a lender's model only if it gives the lender's own scores, on loans new to it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date

import numpy as np
from numpy.polynomial import Polynomial
from scipy.special import expit, logit

from scarf_core.arrays import Bools, Floats
from scarf_core.certification.certificate import Doubt
from scarf_core.errors import DataError, SettingsError
from scarf_core.features.fingerprints import model_part, row_hashes
from training.data.book import FEWEST_OF_A_CLASS, FEWEST_ROWS, day_number
from training.data.cells.column import Places
from training.data.loan_table import LoanTable
from training.data.models.base import ImportedModel, Input, Reading
from training.data.models.opening import OpenModel
from training.data.rules import ColumnRules

TOLERANCE = 1e-6
COARSEST = 0.25  # of the scores' spread. Rounded more than this, they would let any model pass.
FITTED_ROWS = Doubt(
    "fitted_rows",
    "The model may have been fitted on these loans, and would then look safer than it is. Give the "
    "date of the last loan that fitted or tuned it with --fitted-until.",
)


def with_model(
    table: LoanTable,
    model: OpenModel,
    inputs: Mapping[int, Input],
    scores: Floats,
    places: Places,
    rules: ColumnRules,
) -> LoanTable:
    """`scores` are the lender's, for each row."""
    if not table.schema.is_binary:
        raise DataError("A model's score is one of default, so the target needs two classes.")
    is_new = _is_new(table, fitted_until := rules.fitted_until)
    # An old loan's score may be from an older model, and that loan is left out anyway.
    scores = np.where(is_new, scores, np.nan)
    if (scored := int(np.sum(~np.isnan(scores)))) < is_new.sum() / 2:
        raise DataError(
            f"Only {scored:,} of {is_new.sum():,} loans have a score in --model-score. Score them "
            "all with your model, so that its import can be checked."
        )
    by_name = {given.name: place for place, given in inputs.items()}
    features = {by_name[feature.name]: feature for feature in table.schema.features}
    reading, largest = _reproducing(model.file.readings(features), table.rows, scores, places)
    evidence: dict[str, str | int | float] = {
        "description": model.file.description,
        "source": model.source,
        "sha256": model.sha256,
        "column": rules.model_score or "",
        "checked_rows": scored,
        "largest_difference": largest,
    }
    old = np.unique(row_hashes(model_part(table.schema, table.rows[~is_new])))
    table = replace(table, imported=ImportedModel(reading, evidence, old))
    if fitted_until is None:
        return replace(table, doubts=(*table.doubts, FITTED_ROWS))
    evidence["fitted_until"] = fitted_until.isoformat()
    warning = (
        f"Left out {np.sum(~is_new):,} loan(s) that are undated or were made by {fitted_until}, "
        "since the model may have been fitted on them."
    )
    return replace(table.take(is_new), warnings=(*table.warnings, *[warning] * (len(old) > 0)))


def _is_new(table: LoanTable, fitted_until: date | None) -> Bools:
    if fitted_until is None:
        return np.ones(len(table.labels), np.bool_)
    if table.dates is None:
        raise SettingsError(
            "fitted_until needs the date of each loan. Name its column with --date. If the model "
            "saw none of these loans, leave it out, and say so as fitted_rows in [accepted_doubts]."
        )
    is_new = table.dates >= day_number(fitted_until) + 1
    counts = np.bincount(table.labels[is_new], minlength=2)
    if counts.sum() < FEWEST_ROWS or counts.min() < FEWEST_OF_A_CLASS:
        raise DataError(
            f"{counts.sum():,} of {len(is_new):,} loans were made after {fitted_until}. Certifying "
            f"needs {FEWEST_ROWS}, with {FEWEST_OF_A_CLASS} of each outcome. Add later loans."
        )
    return is_new


def _reproducing(
    readings: Iterator[Reading], rows: Floats, scores: Floats, places: Places
) -> tuple[Reading, float]:
    """The first reading that gives every score as closely as it was written, and how closely."""
    given = ~np.isnan(scores)
    theirs, closest = scores[given], np.ones(int(given.sum()), np.bool_)
    step = _rounding(theirs)
    if not np.median(step) < COARSEST * theirs.std():
        raise DataError(
            "The scores in --model-score are all alike, or rounded too much to check the model by. "
            "Give the probabilities or points as the model gave them."
        )
    for reading in readings:
        for ours, slack in _scales(reading, reading.scores(reading.bins.of(rows[given])), theirs):
            gaps = np.abs(ours - theirs)
            if not (wrong := ~(gaps <= step * slack + TOLERANCE * max(1, abs(theirs).max()))).any():
                return reading, float(gaps.max())
            closest = min(closest, wrong, key=np.count_nonzero)
    given[given] = closest
    raise DataError(
        f"The model does not give the scores in --model-score for {closest.sum():,} of "
        f"{len(closest):,} loans: {places.describe(given)}. Check that this is the model that gave "
        "them, and that the table has its columns as it got them: unrounded, in the same units, "
        "with the same gaps and the same categories."
    )


def _scales(reading: Reading, ours: Floats, theirs: Floats) -> Iterator[tuple[Floats, float]]:
    """Our scores on each scale that a lender may keep, with the steps by which they may differ."""
    yield ours, 0.5
    if reading.unit == "log odds":
        for chances in (expit(ours), expit(-ours)):
            yield from ((chances, 0.5), (100 * chances, 0.5))
        if theirs.max() > 1 and np.ptp(ours):  # points, by a line that is itself a little off
            yield Polynomial.fit(ours, theirs, 1)(ours), 0.75
    elif (is_chance := (theirs > 0) & (theirs < 1)).mean() > 0.5 and np.ptp(ours[is_chance]):
        chances = theirs[is_chance]  # whose log odds are a line in the points
        line = Polynomial.fit(ours[is_chance], logit(chances), 1, w=chances * (1 - chances))
        yield expit(line(ours)), 0.75


def _rounding(scores: Floats) -> Floats:
    """The last place that each was written to, as decimals or as significant digits."""
    sizes = 10.0 ** np.ceil(np.log10(np.abs(scores).clip(TOLERANCE)))
    found = np.zeros(len(scores))
    for unit in (1.0, sizes):
        for digits in range(7):
            steps = scores / (step := unit * 10.0**-digits)
            if np.allclose(steps, steps.round(), rtol=1e-12, atol=1e-9):
                found = np.maximum(found, step)
                break
    return found.clip(max=1)
