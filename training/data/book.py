"""Which of a table's loans may be learnt from, and how they represent the lender's book."""

from dataclasses import replace
from datetime import date

import numpy as np

from scarf_core.arrays import Floats, Ints
from scarf_core.certification.maturity import export_day
from scarf_core.certification.trial import loan_losses
from scarf_core.errors import DataError, SettingsError
from scarf_core.features.fingerprints import copies, model_part
from scarf_core.schema import BAD, Schema
from training.data.loan_table import LoanTable

FEWEST_ROWS, FEWEST_OF_A_CLASS = 100, 10
_EPOCH = date(1970, 1, 1)


def without_copies(table: LoanTable) -> LoanTable:
    repeats = copies(model_part(table.schema, table.rows), table.labels)
    if not repeats.any():
        return table
    warning = (
        f"{repeats.sum():,} rows repeat an earlier one in every feature and in the outcome, and "
        "were left out: copies would flatter the test figures and void a certificate."
    )
    return replace(table.take(~repeats), warnings=(*table.warnings, warning))


def matured(table: LoanTable, horizon_days: float | None, as_of: date | None) -> LoanTable:
    """Without the loans that are undated, or too young for their outcome to be known."""
    if horizon_days is None:
        return table
    if table.dates is None:
        raise SettingsError(
            "horizon_days needs the date of each loan, and the table has no column that was taken "
            "for it. Name one with --date."
        )
    drawn = drawn_on(table.dates, as_of, horizon_days)
    old = table.dates <= drawn - horizon_days
    cut_off = np.datetime64(int(np.floor(drawn - horizon_days)), "D")
    counts = np.sort(np.bincount(table.labels[old], minlength=2))
    if counts.sum() < FEWEST_ROWS or counts[-2] < FEWEST_OF_A_CLASS:
        raise DataError(
            f"A horizon of {horizon_days:g} days leaves {counts.sum():,} of {len(old):,} loans, "
            f"those made by {cut_off}. Training needs {FEWEST_ROWS}, with {FEWEST_OF_A_CLASS} of "
            "each of two outcomes. Add older loans, or give --as-of if the table was drawn after "
            "its latest loan."
        )
    if old.all():
        return table
    warning = (
        f"Left out {np.sum(~old):,} loan(s) that are undated or were made after {cut_off}, whose "
        f"outcomes have not had {horizon_days:g} days to show."
    )
    return replace(table.take(old), warnings=(*table.warnings, warning))


def drawn_on(days: Floats, as_of: date | None, horizon_days: float) -> float:
    return export_day(days, None if as_of is None else day_number(as_of), horizon_days)


def day_number(day: date) -> int:
    return (day - _EPOCH).days


def with_losses(table: LoanTable, loss_given_default: float | None) -> LoanTable:
    """With a loss for every loan, if the table or the share gives any."""
    schema = table.schema
    if table.losses is None and loss_given_default is None:
        return table
    if schema.amount is None or not schema.is_binary:
        raise SettingsError(
            "A loss needs two classes, and the column of what was lent in --amount."
        )
    amounts = table.rows[:, schema.positions[schema.amount]]
    losses = loan_losses(amounts, table.labels == BAD, table.losses, loss_given_default)
    if unknown := np.isnan(losses).sum():
        raise DataError(
            f"{unknown:,} bad loan(s) have no loss in {schema.loss!r}. Fill them in, or give "
            "loss_given_default, the share of the amount to take for them."
        )
    return replace(table, losses=losses)


def sampling_factor(schema: Schema, labels: Ints, population_bad_rate: float | None) -> float:
    """The book's default odds over the table's."""
    if population_bad_rate is None:
        return 1.0
    if not schema.is_binary:
        raise SettingsError("population_bad_rate needs two classes.")
    if (bad := np.sum(labels == BAD)) in (0, len(labels)):
        raise DataError("A population bad rate needs both good and bad loans in the file.")
    return float(population_bad_rate / (1 - population_bad_rate) * (len(labels) - bad) / bad)


def like_the_book(labels: Ints, sampling: float) -> Ints:
    """The rows that are left when the class of which the table has too many is thinned."""
    chances: Floats = np.where(labels == BAD, sampling, 1.0) / max(sampling, 1.0)
    kept = np.zeros(len(labels), np.bool_)
    for label in np.unique(labels):
        members = np.random.default_rng(0).permutation(np.flatnonzero(labels == label))
        kept[members[: int(np.ceil(chances[members].sum() - 1e-6))]] = True
    return np.flatnonzero(kept)
