"""What became of each decision. Reports are only ever added, so corrections keep their past."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import sqlalchemy as sa

from app.errors import RequestError
from app.ledger import timestamps
from app.ledger.booking import MOST_CANDIDATES, Candidate, booked, find_candidates
from app.ledger.database import Database
from app.ledger.tables import NOT_BOOKED as NOT_BOOKED
from app.ledger.tables import decisions, outcomes
from model_store import ModelStore
from scarf_core.schema import Schema
from scarf_core.spelling import text_key

_STEP = 500


class Report(NamedTuple):
    """`application_id` is used only where there is no `decision_id`."""

    decision_id: str | None
    outcome: str | float | bool
    observed_at: int | None = None
    loss: float | None = None
    application_id: str | None = None


class _Claim(NamedTuple):
    outcome: str
    observed_at: int | None
    loss: float | None = None

    def agrees_with(self, known: "_Claim") -> bool:
        return self.outcome == known.outcome and self.loss in (None, known.loss)

    def repeats(self, known: "_Claim") -> bool:
        return self.agrees_with(known) and self.observed_at == known.observed_at


class _Maker(NamedTuple):
    name: str
    checksum: str | None


class _Target(NamedTuple):
    """`retries` are the sequences of identical approvals that have no outcome."""

    sequence: int
    version: _Maker
    retries: Sequence[int] = ()


@dataclass
class Ambiguity:
    application_id: str
    decision_ids: list[str]


@dataclass
class Receipt:
    """Each report is counted once. `outdated` ones are kept, but a later observation stands.

    `unknown` lists the ids that the ledger does not hold. `pending` reports have a label that the
    version's definition of default leaves out, and are not kept. Nor are the `ambiguous` ones,
    a list that only a call with an application id gets.
    """

    recorded: int = 0
    corrected: int = 0
    repeated: int = 0
    outdated: int = 0
    unknown: list[str] = field(default_factory=list)
    pending: int = 0
    ambiguous: list[Ambiguity] | None = None

    def describe(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


class OutcomeRepository:
    def __init__(self, database: Database, store: ModelStore) -> None:
        self._database, self._store = database, store
        self._schemas: dict[_Maker, Schema] = {}

    def record(self, reports: Sequence[Report], by: str, zeros_lost: bool = False) -> Receipt:
        """An unknown label raises before anything is written. Unknown ids are only listed.

        `zeros_lost` says that application ids may have lost their leading zeros in a spreadsheet.
        """
        receipt = Receipt()
        claims: dict[int, list[_Claim]] = defaultdict(list)
        retries: set[int] = set()
        for index, target in self._match(reports, zeros_lost, receipt):
            report = reports[index]
            if (label := self._label(report, target.version, index)) is None:
                receipt.pending += 1
            else:
                claims[target.sequence].append(_Claim(label, report.observed_at, report.loss))
                retries.update(target.retries)
        # One loan counts once. Left open, its retries would pass for loans with no outcome.
        unbooked = {key: [_Claim(NOT_BOOKED, None)] for key in retries - claims.keys()}
        for part, counted in ((claims, receipt), (unbooked, Receipt())):
            keys = sorted(part)
            for start in range(0, len(keys), _STEP):
                self._write({key: part[key] for key in keys[start : start + _STEP]}, by, counted)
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
                "loss": row.loss,
            }
            for row in rows
        ]

    def _match(
        self, reports: Sequence[Report], zeros_lost: bool, receipt: Receipt
    ) -> Iterator[tuple[int, _Target]]:
        """Each report's place and its decision. The receipt lists those that have none."""
        known, ambiguous = self._find_decisions(reports), list[Ambiguity]()
        for start in range(0, len(reports), _STEP):  # which bounds the features that are held
            some = reports[start : start + _STEP]
            named = [own.application_id or "" for own in some if own.decision_id is None]
            candidates = find_candidates(self._database, named, zeros_lost)
            for index, report in enumerate(some, start):
                if report.decision_id is not None:
                    if target := known.get(report.decision_id.lower()):
                        yield index, target
                    else:
                        receipt.unknown.append(report.decision_id)
                    continue
                given, receipt.ambiguous = report.application_id or "", ambiguous
                if not (every := candidates.get(given)):
                    receipt.unknown.append(given)
                elif target := _booked_target(every, report):
                    yield index, target
                else:
                    ambiguous.append(
                        Ambiguity(given, [own.decision_id for own in every[-MOST_CANDIDATES:]])
                    )

    def _find_decisions(self, reports: Sequence[Report]) -> dict[str, _Target]:
        given = {report.decision_id.lower() for report in reports if report.decision_id}
        ids = sorted(filter(timestamps.DECISION_ID.fullmatch, given))
        column = decisions.c
        version = column.model_version, column.model_checksum
        query = sa.select(column.decision_id, column.sequence, *version)
        known = {}
        with self._database.connection() as connection:
            for start in range(0, len(ids), _STEP):
                some = query.where(column.decision_id.in_(ids[start : start + _STEP]))
                for decision_id, sequence, name, checksum in connection.execute(some).all():
                    known[decision_id] = _Target(sequence, _Maker(name, checksum))
        return known

    def _label(self, report: Report, version: _Maker, index: int) -> str | None:
        if version not in self._schemas:
            # Outcomes outlive a retired version's folder.
            self._schemas[version] = (self._store.find(*version) or self._store.load()).model.schema
        schema = self._schemas[version]
        if (found := schema.class_index(report.outcome)) is not None:
            return schema.classes[found]
        if text_key(report.outcome) == NOT_BOOKED:
            if report.loss:
                raise RequestError(
                    "A loan that was not booked cannot have a loss. Nothing was recorded.",
                    f"outcomes[{index}].loss",
                    index,
                )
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
                claim = _Claim(row.outcome, row.observed_at, row.loss)
                histories[row.decision_sequence].append((claim, row.outdated))
            is_erased = decisions.c.sequence.in_(claims) & decisions.c.erased_at.is_not(None)
            for key in connection.scalars(sa.select(decisions.c.sequence).where(is_erased)).all():
                claims[key] = [claim._replace(loss=None) for claim in claims[key]]
            stamp = {"recorded_at": timestamps.now(), "recorded_by": by}
            rows = [
                {"decision_sequence": key, "outdated": outdated, **claim._asdict(), **stamp}
                for key, new in claims.items()
                for claim, outdated in _additions(histories[key], new, receipt)
            ]
            if rows:
                connection.execute(outcomes.insert(), rows)


def _booked_target(every: Sequence[Candidate], report: Report) -> _Target | None:
    # 7 is not the same application as 007.
    if len(every) > MOST_CANDIDATES or len({own.application_id for own in every}) > 1:
        return None
    if not (found := booked(every, report.observed_at, text_key(report.outcome) != NOT_BOOKED)):
        return None
    others = (own for own in every if own is not found and own.books and own.outcome is None)
    retries = [own.sequence for own in others if own.is_retry_of(found)]
    return _Target(found.sequence, _Maker(found.model_version, found.model_checksum), retries)


def _additions(
    history: list[tuple[_Claim, bool]], claims: list[_Claim], receipt: Receipt
) -> list[tuple[_Claim, bool]]:
    """The claims on one decision that say something new, each with whether it is outdated."""
    seen = [claim for claim, _ in history]
    # The same call again, corrections and all.
    if len(seen) >= len(claims) and all(map(_Claim.repeats, claims, seen[-len(claims) :])):
        receipt.repeated += len(claims)
        return []
    standing = next((claim for claim, outdated in reversed(history) if not outdated), None)
    # By outcome and date, the losses that would say nothing new.
    dated: dict[tuple[str, int | None], set[float | None]] = defaultdict(set)
    for claim in seen:
        dated[claim[:2]] |= {None, claim.loss}
    newest = max((own.observed_at for own in seen if own.observed_at is not None), default=None)
    added = []
    for claim in claims:
        when = claim.observed_at
        agrees = standing is not None and claim.agrees_with(standing)
        if agrees if when is None else claim.loss in dated[claim[:2]]:
            receipt.repeated += 1
            continue
        outdated = when is not None and newest is not None and when < newest
        if standing and agrees and not outdated:  # a loss stands until another is given
            claim = claim._replace(loss=standing.loss)
        added.append((claim, outdated))
        dated[claim[:2]] |= {None, claim.loss}
        if outdated:
            receipt.outdated += 1
            continue
        if standing is None or agrees:
            receipt.recorded += 1
        else:
            receipt.corrected += 1
        standing, newest = claim, newest if when is None else when
    return added
