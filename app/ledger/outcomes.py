"""What became of each decision. Reports are only ever added, so corrections keep their past."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sqlalchemy as sa

from app.errors import RequestError
from app.ledger import timestamps
from app.ledger.database import Database
from app.ledger.tables import decisions, outcomes
from model_store import ModelStore
from scarf_core.schema import Schema
from scarf_core.spelling import text_key

NOT_BOOKED = "not_booked"
_STEP = 500


class Report(NamedTuple):
    decision_id: str
    outcome: str | float | bool
    observed_at: int | None = None


class _Claim(NamedTuple):
    outcome: str
    observed_at: int | None


class _Maker(NamedTuple):
    name: str
    checksum: str | None


@dataclass
class Receipt:
    """Each report is counted once. `outdated` ones are kept, but a later observation stands.

    `unknown` lists the decision ids that the ledger does not hold. `pending` reports have a label
    that the version's definition of default leaves out, and are not kept.
    """

    recorded: int = 0
    corrected: int = 0
    repeated: int = 0
    outdated: int = 0
    unknown: list[str] = field(default_factory=list)
    pending: int = 0


class OutcomeRepository:
    def __init__(self, database: Database, store: ModelStore) -> None:
        self._database, self._store = database, store
        self._schemas: dict[_Maker, Schema] = {}

    def record(self, reports: Sequence[Report], by: str) -> Receipt:
        """An unknown label raises before anything is written. Unknown ids are only listed."""
        receipt = Receipt()
        known = self._find_decisions(reports)
        claims: dict[int, list[_Claim]] = defaultdict(list)
        for index, report in enumerate(reports):
            if (found := known.get(report.decision_id.lower())) is None:
                receipt.unknown.append(report.decision_id)
                continue
            sequence, version = found
            if (label := self._label(report, version, index)) is None:
                receipt.pending += 1
            else:
                claims[sequence].append(_Claim(label, report.observed_at))
        sequences = sorted(claims)
        for start in range(0, len(sequences), _STEP):
            self._write({key: claims[key] for key in sequences[start : start + _STEP]}, by, receipt)
        return receipt

    def history(self, sequence: int) -> list[dict[str, Any]]:
        """Every report on one decision, in the order received."""
        query = sa.select(outcomes).where(outcomes.c.decision_sequence == sequence)
        with self._database.connection() as connection:
            rows = connection.execute(query.order_by(outcomes.c.sequence)).all()
        return [
            {
                "outcome": row.outcome,
                "observed_at": timestamps.to_text(row.observed_at),
                "recorded_at": timestamps.to_text(row.recorded_at),
                "recorded_by": row.recorded_by,
                "outdated": row.outdated,
            }
            for row in rows
        ]

    def _find_decisions(self, reports: Sequence[Report]) -> dict[str, tuple[int, _Maker]]:
        given = {report.decision_id.lower() for report in reports}
        ids = sorted(filter(timestamps.DECISION_ID.fullmatch, given))
        column = decisions.c
        version = column.model_version, column.model_checksum
        query = sa.select(column.decision_id, column.sequence, *version)
        known = {}
        with self._database.connection() as connection:
            for start in range(0, len(ids), _STEP):
                some = query.where(column.decision_id.in_(ids[start : start + _STEP]))
                for decision_id, sequence, name, checksum in connection.execute(some).all():
                    known[decision_id] = (sequence, _Maker(name, checksum))
        return known

    def _label(self, report: Report, version: _Maker, index: int) -> str | None:
        if version not in self._schemas:
            # Outcomes outlive a retired version's folder.
            self._schemas[version] = (self._store.find(*version) or self._store.load()).model.schema
        schema = self._schemas[version]
        if (found := schema.class_index(report.outcome)) is not None:
            return schema.classes[found]
        if text_key(report.outcome) == NOT_BOOKED:
            return NOT_BOOKED
        if schema.is_undecided(report.outcome):
            return None
        raise RequestError(
            f"The outcome is not a label of {version.name}, which made the decision. Send one of "
            f"{', '.join(map(repr, (*schema.classes, NOT_BOOKED)))}. Nothing was recorded.",
            f"outcomes[{index}].outcome",
            index,
        )

    def _write(self, claims: dict[int, list[_Claim]], by: str, receipt: Receipt) -> None:
        column = outcomes.c
        with self._database.bulk_step() as connection:
            histories: dict[int, list[tuple[_Claim, bool]]] = defaultdict(list)
            query = sa.select(outcomes).where(column.decision_sequence.in_(claims))
            for row in connection.execute(query.order_by(column.sequence)).all():
                claim = _Claim(row.outcome, row.observed_at)
                histories[row.decision_sequence].append((claim, row.outdated))
            stamp = {"recorded_at": timestamps.now(), "recorded_by": by}
            rows = [
                {"decision_sequence": key, "outdated": outdated, **claim._asdict(), **stamp}
                for key, new in claims.items()
                for claim, outdated in _additions(histories[key], new, receipt)
            ]
            if rows:
                connection.execute(outcomes.insert(), rows)


def _additions(
    history: list[tuple[_Claim, bool]], claims: list[_Claim], receipt: Receipt
) -> list[tuple[_Claim, bool]]:
    """The claims on one decision that say something new, each with whether it is outdated."""
    seen = [claim for claim, _ in history]
    if seen[-len(claims) :] == claims:  # the same call again, corrections and all
        receipt.repeated += len(claims)
        return []
    standing = next((claim for claim, outdated in reversed(history) if not outdated), None)
    dated = {claim for claim in seen if claim.observed_at is not None}
    newest = max((when for _, when in seen if when is not None), default=None)
    added = []
    for claim in claims:
        when = claim.observed_at
        agrees = standing is not None and standing.outcome == claim.outcome
        if claim in dated or (when is None and agrees):
            receipt.repeated += 1
            continue
        outdated = when is not None and newest is not None and when < newest
        added.append((claim, outdated))
        if when is not None:
            dated.add(claim)
        if outdated:
            receipt.outdated += 1
            continue
        if standing is None or agrees:
            receipt.recorded += 1
        else:
            receipt.corrected += 1
        standing, newest = claim, newest if when is None else when
    return added
