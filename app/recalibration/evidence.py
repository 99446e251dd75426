"""The labelled rows that a recalibration learns from: uploaded, or recorded in the ledger."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from app import limits
from app.errors import RequestError
from app.ledger import timestamps
from app.ledger.decisions import Ledger
from app.ledger.loan_queries import count_approvals_after
from app.loans.features import code_features
from app.loans.reading import matured_approvals
from app.loans.status import BOOKED, MOST_UNKNOWN
from app.loans.versions import DecidingVersions
from app.recalibration.schemas import LabelledRow
from model_store import ModelStore, Version
from model_store.version import Summary
from scarf_core.arrays import AnyArray, Bools, Floats, Ints
from scarf_core.errors import DataError, FeatureError
from scarf_core.formats import share
from scarf_core.labels import NOT_BOOKED, UNBOOKED, UNDECIDED, label_of
from scarf_core.model import DecisionLayer
from scarf_core.policy.ladder import cut_off_alone, rung_at
from scarf_core.rules.formulas import Formulas
from scarf_core.schema import BAD, GOOD, Schema
from scarf_core.spelling import text_key

RECORDED = "recorded outcomes"


class Evidence(NamedTuple):
    """`days` count from 1970. For recorded outcomes they only give the order.

    `rungs` are the strictest of the brake's under which any of them were approved.
    """

    source: str
    rows: Floats
    labels: Ints
    left_out: dict[str, int]
    days: Floats | None = None
    borrowers: AnyArray | None = None
    losses: Floats | None = None
    rungs: tuple[DecisionLayer, ...] = ()

    def only(self, kept: Bools, why: str) -> "Evidence":
        arrays: dict[str, Any] = {
            name: a[kept] for name, a in self._asdict().items() if isinstance(a, np.ndarray)
        }
        left_out = self.left_out | {why: self.left_out.get(why, 0) + int(np.sum(~kept))}
        return self._replace(left_out=left_out, **arrays)

    def booked(self) -> "Evidence":
        """Without the rows that have no class."""
        decided = self.labels != UNDECIDED
        rows = self if decided.all() else self.only(decided, "other_label")
        return rows.only(rows.labels != UNBOOKED, NOT_BOOKED)


def uploaded(schema: Schema, given: Sequence[LabelledRow]) -> Evidence:
    rows, labels = np.empty((len(given), len(schema.inputs))), np.full(len(given), -1)
    borrowers = np.empty(len(given), object)
    for index, row in enumerate(given):
        try:
            features = schema.flatten(row.features.model_extra or {})
            rows[index], borrowers[index] = schema.code_row(features), _borrower(schema, features)
            labels[index] = label_of(schema, row.outcome)
        except DataError as error:
            part = f"features.{error.feature}" if isinstance(error, FeatureError) else "outcome"
            raise RequestError(f"Row {index}: {error}", f"rows[{index}].{part}", index) from None
    days = np.array([np.nan if row.date is None else row.date / timestamps.DAY for row in given])
    return Evidence(
        "uploaded rows",
        Formulas(schema).fill(rows),
        labels,
        {},
        None if np.isnan(days).all() else days,
        borrowers,
        np.array([np.nan if row.loss is None else row.loss for row in given]),
    ).booked()


def _borrower(schema: Schema, features: Mapping[str, Any]) -> str:
    given = features.get(schema.group) if schema.group else None
    return "" if given is None else text_key(given)


def recorded(store: ModelStore, ledger: Ledger, parent: Version, horizon_days: float) -> Evidence:
    """The latest automatic approvals that are old enough for a default to have shown.

    Defaults are reported sooner than repayments, so the outcomes must be all but complete.
    """
    schema, database, now = parent.model.schema, ledger.database, timestamps.now()
    versions = DecidingVersions(store, now, horizon_days)
    found: list[tuple[int, Floats, str]] = []
    left_out: Counter[str] = Counter()
    matured, rungs = 0, []
    for version in reversed(list(_versions_that_cover(store, parent))):
        latest: deque[tuple[int, Floats, str]] = deque(maxlen=limits.UPLOAD_ROWS)
        stress = 0.0
        for loan in matured_approvals(database, versions, version, horizon_days):
            matured += 1
            if loan.status not in BOOKED:
                left_out[NOT_BOOKED] += 1
            elif loan.status == "unknown":
                left_out["no_outcome"] += 1
            elif loan.features is None:
                left_out["erased"] += 1
            else:
                label = BAD if loan.status == "defaulted" else GOOD
                row = np.array([*code_features(schema, loan.features), loan.loss, label], float)
                latest.append((loan.sequence, row, _borrower(schema, loan.features)))
                stress = max(stress, loan.reply.get("brake", 0))
        if stress:
            layer = store.outline(version.name).layer
            policy = cut_off_alone(rung_at(layer.ladder, stress).approve_up_to)
            rungs.append(DecisionLayer(layer.calibrator, layer.costs, policy))
        ahead = count_approvals_after(database, version, now + timestamps.SKEW)
        left_out += Counter(stamped_ahead=ahead)
        # After a rollback, an ancestor's approvals are later than its child's.
        found = sorted([*found, *latest], key=itemgetter(0))[-limits.UPLOAD_ROWS :]
    scope = f"automatic approvals by {parent.name} older than {horizon_days:g} days"
    if not matured:
        raise DataError(f"The ledger has no {scope}. Wait for some to mature, or give rows.")
    if left_out["no_outcome"] > MOST_UNKNOWN * matured:
        raise DataError(
            f"{left_out['no_outcome']:,} of the {matured:,} {scope} have no outcome, and at most "
            f"{share(MOST_UNKNOWN, 0)} may. Record them ({NOT_BOOKED!r} counts as an "
            "outcome), or use a longer horizon."
        )
    table = np.array([row for _, row, _ in found]).reshape(-1, len(schema.inputs) + 2)
    borrowers = np.array([name for *_, name in found], object)
    labels, order = table[:, -1].astype(int), np.arange(len(found), dtype=float)
    rows, losses = Formulas(schema).fill(table[:, :-2]), table[:, -2]
    if schema.amount:  # as in the live test, since a limit on losses needs them bounded
        losses = np.minimum(losses, rows[:, schema.positions[schema.amount]])
    return Evidence(RECORDED, rows, labels, dict(left_out), order, borrowers, losses, tuple(rungs))


def _versions_that_cover(store: ModelStore, version: Version) -> Iterator[Summary]:
    """Those that decide as it does, and each ancestor that approved everyone whom it approves."""
    summary = version.summary
    while True:
        alike = [
            other for other in store.relatives(summary) if other.policy_id == summary.policy_id
        ]
        yield from reversed(alike)
        first = alike[0]
        is_narrower = first.certificate.sample == "approved_only" and not first.is_revision
        if not (is_narrower and first.parent in store.names()):
            return
        if int(first.parent[1:]) >= int(first.name[1:]):  # copied in from another store
            return
        summary = store.summary(first.parent)
