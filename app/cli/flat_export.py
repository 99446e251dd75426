"""Writes the ledger's booked loans as a table that `scarf train` reads."""

import math
import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from app.cli.console import warn
from app.cli.models import store_flag
from app.ledger import timestamps
from app.loans.applicants import booked_loans, label_of_loan
from app.loans.export import Exported
from app.loans.maturity import horizon_of
from app.loans.versions import DecidingVersions
from model_store.version import Outline
from scarf_core.errors import FeatureError, SettingsError
from scarf_core.labels import UNDECIDED
from scarf_core.schema import BAD, Feature, Schema
from training.data import TableWriter, flat


def write_flat(
    pages: Iterator[list[Exported]],
    superseded: set[int],
    versions: DecidingVersions,
    version: Outline,
    out: Path,
) -> None:
    """In the columns of the table that trained `version`."""
    schema, counts = version.schema, Counter[str]()
    if not schema.is_binary:
        raise SettingsError("--flat writes booked loans, which need a model of two classes.")
    with TableWriter(out, list(_columns(schema, []))) as writer:
        for page in pages:
            loans = booked_loans(page, superseded)
            kept = [row for row in loans if row.record.features is not None]
            writer.write(_columns(schema, kept))
            counts.update(written=len(kept), erased=len(loans) - len(kept))
            unlabelled = (row for row in kept if label_of_loan(row) == UNDECIDED)
            counts.update("young" if row.matured is False else "unknown" for row in unlabelled)
    horizon = horizon_of(version.summary, versions.chosen_days)
    print(
        f"Exported {counts['written']:,} booked loan(s), and left out {counts['erased']:,} erased. "
        f"The outcome is blank for {counts['young']:,} younger than the horizon, and for "
        f"{counts['unknown']:,} that have none. To train on them, add your limits and costs to:\n"
        f"  {_command(schema, out, horizon)}{store_flag(versions.store.root)}"
    )
    if horizon is None:
        warn(["No horizon is known, so young loans keep their outcomes. Give --horizon-days."])


def _columns(schema: Schema, loans: list[Exported]) -> dict[str, Any]:
    """A column that was set aside stays empty: it cannot leak, and callers may still send it."""
    records = [row.record for row in loans]
    sent = [row.features_as_lent for row in loans]
    labels = list(map(label_of_loan, loans))
    columns: dict[str, Any] = {name: [getattr(r, name) for r in records] for name in flat.IDS}
    for name in schema.columns:
        feature = schema.sent.get(name)
        if feature and feature.kind == "number" and not feature.is_flag:
            columns[name] = np.array([_number(feature, one.get(name)) for one in sent], float)
        elif feature or (name in schema.protected and name not in schema.formulas):
            columns[name] = [_text(one.get(name)) for one in sent]
        elif name not in schema.formulas:
            columns.setdefault(name, [None] * len(loans))
    if group := schema.group:
        borrowers = zip(sent, records, strict=True)
        columns[group] = [_text(one.get(group)) or r.customer_id for one, r in borrowers]
    columns[schema.date or flat.DATE] = [_day(record.decided_at) for record in records]
    columns[schema.target] = [None if at == UNDECIDED else schema.classes[at] for at in labels]
    columns[flat.VERSION] = [record.model_version for record in records]
    losses = (None if at == UNDECIDED else r.loss for at, r in zip(labels, records, strict=True))
    return columns | {flat.LOSS: np.array(list(losses), float)}


def _number(feature: Feature, value: object) -> float:
    try:
        return feature.code(value)
    except FeatureError:  # an earlier version took the column for a category
        return math.nan


def _text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else orjson.dumps(value).decode()


def _day(moment: int) -> str:
    return str(timestamps.to_text(moment))[:10]


def _command(schema: Schema, out: Path, horizon: float | None) -> str:
    features = {feature.name for feature in schema.features}
    unseen = (name for name in schema.sent if name not in {*features, *schema.protected})
    flags = [
        ("--target", schema.target),
        ("--bad", schema.classes[BAD]),
        ("--date", schema.date or flat.DATE),
        ("--horizon-days", None if horizon is None else f"{horizon:g}"),
        ("--as-of", None if horizon is None else _day(timestamps.now())),
        ("--amount", schema.amount),
        ("--loss", schema.loss and flat.LOSS),
        ("--group", schema.group),
        *(("--protected", name) for name in schema.protected if name in schema.columns),
        *(("--allow-trait", name) for name in schema.allowed_traits),
        *(("--drop", name) for name in unseen),
    ]
    words = (word for pair in flags if pair[1] and pair[1] not in schema.formulas for word in pair)
    return shlex.join(["scarf", "train", str(out), "--with-ledger", *map(str, words)])
