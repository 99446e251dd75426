"""Adds the ledger's applicants to a table, and holds the latest of them out."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from scarf_core.arrays import AnyArray, Floats, Ints
from scarf_core.certification.applicants import UNPROVEN, Applicant
from scarf_core.errors import DataError, FeatureError, SettingsError
from scarf_core.features.fingerprints import model_part, row_hashes
from scarf_core.rules.formulas import Formulas
from scarf_core.schema import BAD, Feature, Schema
from scarf_core.spelling import text_key
from training.data.arrival import as_they_arrive
from training.data.book import FEWEST_ROWS, drawn_on, with_losses, without_copies
from training.data.files.typed import open_frame
from training.data.flat import BOOKED_ONLY
from training.data.loan_table import LoanTable
from training.data.rule_inputs import with_rule_inputs
from training.data.split import Split, split_rows
from training.settings import Settings

ALWAYS_FITTING = 0.3  # of every period, so that training sees who was booked while others certify
ARRIVALS = 5000
MOST_UNREADABLE = 0.05


@dataclass(frozen=True, eq=False)
class LedgerRows:
    """Every applicant, booked or not, with the labels of `Applicant`."""

    table: LoanTable
    split: Split

    @property
    def held_out(self) -> Ints:
        return np.append(self.split.test, self.split.certification)

    def unproven(self, worst_loss: float) -> LoanTable:
        """The certification rows that have no outcome, each taken for the worst of defaults."""
        rows = self.table.take(self.split.certification)
        rows = rows.take(np.isin(rows.labels, UNPROVEN))
        losses = None
        if rows.losses is not None:
            losses = worst_loss * np.nan_to_num(_amounts(rows.schema, rows.rows)).clip(0)
        return replace(rows, labels=np.full(len(rows.labels), BAD), losses=losses)


class Joined(NamedTuple):
    """`loans` are the table's and the ledger's that have an outcome, and `split` numbers them."""

    loans: LoanTable
    split: Split
    ledger: LedgerRows


def join_ledger(table: LoanTable, applicants: Sequence[Applicant], settings: Settings) -> Joined:
    """The table's loans only fit the model, since nothing says whom their lender turned away."""
    _check(table, applicants, settings)
    recent = pd.DataFrame([one.features for one in applicants[-ARRIVALS:]], dtype=object)
    # Booked loans differ from all applicants, which must not be taken for a leak.
    table = replace(as_they_arrive(table, open_frame(recent), "."), applications=None)
    table = without_copies(with_rule_inputs(table, settings.credit_policy))
    if table.dates is None:
        table = replace(table, dates=np.full(len(table.labels), np.nan))
    everyone = with_losses(without_copies(_coded(table, applicants)), settings.loss_given_default)
    assert everyone.dates is not None
    draws = np.random.default_rng([settings.seed, 2]).random(len(everyone.labels))
    order = np.where(draws < ALWAYS_FITTING, np.nan, everyone.dates)  # the undated come first
    certifying = bool(settings.limits.given)
    split = split_rows(everyone.labels, order, settings.seed, certifying, everyone.groups, True)
    fitting, certification, test = (part[everyone.labels[part] >= 0] for part in split)
    if not len(test):
        raise DataError("None of the ledger's latest applicants has an outcome to test on.")
    ledger = LedgerRows(everyone, split)
    earlier = _only_earlier(table, everyone, ledger.held_out, settings)
    earlier = with_losses(earlier, settings.loss_given_default)
    booked = everyone.take(np.concatenate([fitting, certification, test]))
    digest = hashlib.sha256(table.sha256.encode() + everyone.rows.tobytes())
    digest.update(everyone.labels.tobytes())
    loans = replace(
        earlier.followed_by(booked),
        sha256=digest.hexdigest(),
        warnings=tuple(dict.fromkeys((*everyone.warnings, *earlier.warnings))),
        doubts=tuple(doubt for doubt in table.doubts if doubt != BOOKED_ONLY),
    )
    ends = len(earlier.labels) + len(fitting) + np.array([0, len(certification)])
    first, *held = np.split(np.arange(len(loans.labels)), ends)
    first = np.random.default_rng([settings.seed, 3]).permutation(first)
    return Joined(loans, Split(first, *held), ledger)


def _check(table: LoanTable, applicants: Sequence[Applicant], settings: Settings) -> None:
    if not table.schema.is_binary or settings.preset or settings.population_bad_rate:
        raise SettingsError(
            "--with-ledger needs two classes, and takes no preset and no population_bad_rate."
        )
    if (loans := sum(one.label >= 0 for one in applicants)) < FEWEST_ROWS:
        raise DataError(
            f"The ledger has {loans:,} loan(s) that are as old as the horizon and have an outcome. "
            f"Training with it needs {FEWEST_ROWS}. Record their outcomes, or wait for more."
        )


def _coded(table: LoanTable, applicants: Sequence[Applicant]) -> LoanTable:
    """As the new version would read them. It would refuse those that are left out here."""
    schema, coded, kept, refusal = table.schema, [], [], ""
    for one in applicants:
        try:
            sent = {name: value for name, value in one.features.items() if name in schema.sent}
            coded.append(schema.code_row(sent))
            kept.append(one)
        except FeatureError as error:
            refusal = str(error)
    warnings = table.warnings
    if unread := len(applicants) - len(kept):
        problem = f"{unread:,} of the ledger's applications do not fit the table. {refusal}"
        if unread > MOST_UNREADABLE * len(applicants):
            raise DataError(f"{problem} Give that column a kind in [kinds], or --drop it.")
        warnings += (f"{problem} They were left out.",)
    rows, losses = Formulas(schema).fill(np.array(coded)), None
    if schema.loss:  # as in the live test, since a limit on losses needs them bounded
        losses = np.minimum(np.array([one.loss for one in kept], float), _amounts(schema, rows))
    old = table.incumbent
    return replace(
        table,
        rows=rows,
        labels=np.array([one.label for one in kept]),
        dates=np.array([one.day for one in kept]),
        protected={name: _audited(table, name, kept, rows) for name in table.protected},
        groups=None if schema.group is None else _groups(table, schema.group, kept),
        losses=losses,
        incumbent=old and replace(old, values=np.full(len(kept), np.nan)),
        for_rules={},
        warnings=warnings,
    )


def _amounts(schema: Schema, rows: Floats) -> Floats:
    return rows[:, schema.positions[schema.amount or ""]]


def _key(features: Mapping[str, Any], name: str) -> str:
    return "" if (value := features.get(name)) is None else text_key(value)


def _audited(table: LoanTable, name: str, kept: list[Applicant], rows: Floats) -> AnyArray:
    if table.protected[name].dtype == object:
        return np.array([_key(one.features, name) for one in kept], object)
    if name in table.schema.positions:
        return rows[:, table.schema.positions[name]]
    values, number = np.full(len(kept), math.nan), Feature(name, "number")
    for at, one in enumerate(kept):
        with suppress(FeatureError):
            values[at] = number.code(one.features.get(name))
    return values


def _groups(table: LoanTable, column: str, kept: list[Applicant]) -> Ints:
    """A borrower whom the table has keeps that number."""
    keys = [_key(one.features, column) or text_key(one.customer_id or "") for one in kept]
    if keys.count("") > len(keys) / 2:
        raise DataError(
            f"Most of the ledger's applications have neither {column!r} nor a customer_id, so a "
            "borrower's loans cannot be kept together. Train without --group."
        )
    numbers: dict[object, int] = {name: at for at, name in enumerate(table.borrowers)}
    unused = len(table.borrowers)
    return np.array([numbers.setdefault(key or at, unused + at) for at, key in enumerate(keys)])


def _only_earlier(table: LoanTable, ledger: LoanTable, held: Ints, settings: Settings) -> LoanTable:
    """Without the table's loans that are too young, or may be among the ledger's."""
    assert table.dates is not None
    assert ledger.dates is not None
    ours, theirs = (row_hashes(model_part(t.schema, t.rows)) for t in (table, ledger))
    horizon, is_dated = settings.horizon_days or 0.0, not np.isnan(table.dates).all()
    drawn = drawn_on(table.dates, settings.as_of, horizon) if is_dated else math.inf
    causes = {
        "are in the ledger too": np.isin(ours, theirs[ledger.labels >= 0]),
        "are too young for the horizon": table.dates > drawn - horizon,
        "are as late as the held-out applicants": table.dates >= ledger.dates[held].min() // 1,
    }
    if table.groups is not None and ledger.groups is not None:
        causes["belong to a held-out borrower"] = np.isin(table.groups, ledger.groups[held])
    kept, warnings = np.ones(len(ours), np.bool_), table.warnings
    for cause, rows in causes.items():
        if count := np.sum(rows & kept):
            warnings += (f"Left out {count:,} of the table's loans, which {cause}.",)
        kept &= ~rows
    return replace(table.take(kept), warnings=warnings)
