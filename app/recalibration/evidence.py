"""The labelled rows that a recalibration learns from: uploaded, or recorded in the ledger."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from app import limits
from app.errors import RequestError
from app.ledger.decisions import Ledger
from app.ledger.outcomes import NOT_BOOKED
from app.recalibration.schemas import LabelledRow
from model_store import ModelStore, Version
from scarf_core.arrays import Floats, Ints
from scarf_core.errors import DataError, FeatureError
from scarf_core.schema import Schema, text_key

MOST_WITHOUT_OUTCOME = 0.05


class Evidence(NamedTuple):
    source: str
    rows: Floats
    labels: Ints
    left_out: dict[str, int]


def label_of(schema: Schema, outcome: str | float | bool) -> int | None:
    """The class of an outcome, or None for a loan that was not booked."""
    label = schema.class_index(outcome)
    if label is None and text_key(outcome) != NOT_BOOKED:
        known = ", ".join(map(repr, (*schema.classes, NOT_BOOKED)))
        raise DataError(f"The outcome is not a label of this model. Use one of {known}.")
    return label


def uploaded(schema: Schema, given: Sequence[LabelledRow]) -> Evidence:
    rows, labels = np.empty((len(given), len(schema.inputs))), np.full(len(given), -1)
    for index, row in enumerate(given):
        try:
            rows[index] = schema.code_row(row.features.model_extra or {})
            if (label := label_of(schema, row.outcome)) is not None:
                labels[index] = label
        except DataError as error:
            part = f"features.{error.feature}" if isinstance(error, FeatureError) else "outcome"
            raise RequestError(f"Row {index}: {error}", f"rows[{index}].{part}", index) from None
    return booked("uploaded rows", rows, labels)


def booked(source: str, rows: Floats, labels: Ints) -> Evidence:
    """Without the rows whose label is -1, which were not booked."""
    kept = labels >= 0
    return Evidence(source, rows[kept], labels[kept], {NOT_BOOKED: int((~kept).sum())})


def recorded(store: ModelStore, ledger: Ledger, parent: Version, horizon_days: float) -> Evidence:
    """The latest automatic approvals that are old enough for a default to have shown.

    Defaults are reported sooner than repayments, so the outcomes must be all but complete.
    """
    schema, before = parent.model.schema, datetime.now(UTC) - timedelta(days=horizon_days)
    found: deque[Floats] = deque(maxlen=limits.UPLOAD_ROWS)
    left_out: Counter[str] = Counter()
    matured = 0
    for name in reversed(list(_versions_that_cover(store, parent))):
        for approval in ledger.approvals(name, before):
            matured += 1
            if approval.outcome is None:
                left_out["no_outcome"] += 1
            elif approval.features is None:
                left_out["erased"] += 1
            elif (label := label_of(schema, approval.outcome)) is None:
                left_out[NOT_BOOKED] += 1
            else:
                found.append(np.array([*schema.code_row(approval.features), label]))
    scope = f"automatic approvals by {parent.name} older than {horizon_days:g} days"
    if not matured:
        raise DataError(f"The ledger has no {scope}. Wait for some to mature, or give rows.")
    if left_out["no_outcome"] > MOST_WITHOUT_OUTCOME * matured:
        raise DataError(
            f"{left_out['no_outcome']:,} of the {matured:,} {scope} have no outcome, and at most "
            f"{MOST_WITHOUT_OUTCOME:.0%} may. Record them ({NOT_BOOKED!r} counts as an outcome), "
            "or use a longer horizon."
        )
    table = np.array(found).reshape(-1, len(schema.inputs) + 1)
    return Evidence("recorded outcomes", table[:, :-1], table[:, -1].astype(int), dict(left_out))


def _versions_that_cover(store: ModelStore, version: Version) -> Iterator[str]:
    """The version, and each ancestor that approved everyone whom it approves."""
    summary = version.summary
    yield summary.name
    while summary.certificate.sample == "approved_only" and summary.parent in store.names():
        if int(summary.parent[1:]) >= int(summary.name[1:]):  # copied in from another store
            return
        summary = store.summary(summary.parent)
        yield summary.name
