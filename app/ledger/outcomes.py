"""What became of each decision. Reports are only ever added, so corrected ones are kept."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import sqlalchemy as sa

from app.ledger import timestamps
from app.ledger.database import Database
from app.ledger.tables import decisions, outcomes

STEP = 500  # reports


class Claim(NamedTuple):
    outcome: str
    observed_at: int | None
    loss: float | None = None

    def agrees_with(self, known: "Claim") -> bool:
        return self.outcome == known.outcome and self.loss in (None, known.loss)

    def repeats(self, known: "Claim") -> bool:
        return self.agrees_with(known) and self.observed_at == known.observed_at


class Target(NamedTuple):
    """The decision that a report is about."""

    sequence: int
    version: str
    checksum: str | None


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

    @property
    def knows_no_id(self) -> bool:
        """A servicing file may well list other loans too, but not only those."""
        matched = self.recorded + self.corrected + self.repeated + self.outdated + self.pending
        return bool(self.unknown) and not matched

    def describe(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


def find_targets(database: Database, decision_ids: Iterable[str]) -> dict[str, Target]:
    ids = sorted(filter(timestamps.DECISION_ID.fullmatch, set(decision_ids)))
    column, found = decisions.c, dict[str, Target]()
    version = column.model_version, column.model_checksum
    query = sa.select(column.decision_id, column.sequence, *version)
    with database.connection() as connection:
        for start in range(0, len(ids), STEP):
            some = query.where(column.decision_id.in_(ids[start : start + STEP]))
            found |= {given: Target(*rest) for given, *rest in connection.execute(some).all()}
    return found


def add_claims(
    database: Database, claims: Mapping[int, list[Claim]], by: str, receipt: Receipt
) -> None:
    """`claims` are by their decision's sequence. Each is counted in the receipt."""
    keys = sorted(claims)
    for start in range(0, len(keys), STEP):
        with database.bulk_step() as connection:
            _add(connection, {key: claims[key] for key in keys[start : start + STEP]}, by, receipt)


def reports_on(database: Database, sequence: int) -> list[dict[str, Any]]:
    """Every report on one decision, in the order received."""
    query = sa.select(outcomes).where(outcomes.c.decision_sequence == sequence)
    with database.connection() as connection:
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


def _add(
    connection: sa.Connection, claims: dict[int, list[Claim]], by: str, receipt: Receipt
) -> None:
    histories: dict[int, list[tuple[Claim, bool]]] = defaultdict(list)
    query = sa.select(outcomes).where(outcomes.c.decision_sequence.in_(claims))
    for row in connection.execute(query.order_by(outcomes.c.sequence)).all():
        claim = Claim(row.outcome, row.observed_at, row.loss)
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


def _additions(
    history: list[tuple[Claim, bool]], claims: list[Claim], receipt: Receipt
) -> list[tuple[Claim, bool]]:
    """The claims on one decision that say something new, each with whether it is outdated."""
    seen = [claim for claim, _ in history]
    # The same call again, corrections and all.
    if len(seen) >= len(claims) and all(map(Claim.repeats, claims, seen[-len(claims) :])):
        receipt.repeated += len(claims)
        return []
    standing = next((claim for claim, outdated in reversed(history) if not outdated), None)
    # By outcome and date, the losses that would say nothing new.
    dated: dict[tuple[str, int | None], set[float | None]] = defaultdict(set)
    for claim in seen:
        dated[claim[:2]] |= {None, claim.loss}
    newest = max((c.observed_at for c in seen if c.observed_at is not None), default=None)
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
