"""What became of each decision. Reports are only ever added, so corrected ones are kept."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import sqlalchemy as sa

from app.ledger import timestamps
from app.ledger.database import Database
from app.ledger.events import NewEvent, add_event
from app.ledger.outcome_history import Claim, History, Report
from app.ledger.tables import decisions, outcomes

STEP = 500  # reports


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
    a list that only a call with an application id gets, and that names each id once.
    `needs_correction` lists the decisions on which a report was not kept, because it would have
    undone a default or a later report.
    """

    recorded: int = 0
    corrected: int = 0
    repeated: int = 0
    outdated: int = 0
    unknown: list[str] = field(default_factory=list)
    pending: int = 0
    ambiguous: list[Ambiguity] | None = None
    needs_correction: list[str] | None = None

    @property
    def knows_no_id(self) -> bool:
        """A servicing file may well list other loans too, but not only those."""
        matched = self.recorded + self.corrected + self.repeated + self.outdated + self.pending
        return bool(self.unknown) and not (matched or self.needs_correction)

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
    database: Database,
    claims: Mapping[int, list[Claim]],
    by: str,
    receipt: Receipt,
    default_labels: Mapping[int, str] = {},
) -> None:
    """Both mappings are by a decision's sequence. Each claim is counted in the receipt."""
    keys = sorted(claims)
    for start in range(0, len(keys), STEP):
        with database.bulk_step() as connection:
            some = {key: claims[key] for key in keys[start : start + STEP]}
            _add(connection, some, default_labels, by, receipt)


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
    connection: sa.Connection,
    claims: dict[int, list[Claim]],
    default_labels: Mapping[int, str],
    by: str,
    receipt: Receipt,
) -> None:
    histories: dict[int, list[Report]] = defaultdict(list)
    query = sa.select(outcomes).where(outcomes.c.decision_sequence.in_(claims))
    for row in connection.execute(query.order_by(outcomes.c.sequence)).all():
        claim = Claim(row.outcome, row.observed_at, row.loss, row.correction)
        histories[row.decision_sequence].append(Report(claim, row.outdated))
    named = sa.select(*decisions.c["sequence", "decision_id", "erased_at"])
    now, rows = timestamps.now(), []
    for key, decision_id, erased_at in connection.execute(
        named.where(decisions.c.sequence.in_(claims)).order_by(decisions.c.sequence)
    ).all():
        new = [claim._replace(loss=None) for claim in claims[key]] if erased_at else claims[key]
        history = History(histories[key], default_labels.get(key), now)
        effects = history.take(new)
        for effect in effects:
            if effect != "needs_correction":
                setattr(receipt, effect, getattr(receipt, effect) + 1)
        if "needs_correction" in effects:
            receipt.needs_correction = receipt.needs_correction or []
            receipt.needs_correction.append(decision_id)
        for was, outcome in history.corrections:
            details = {"decision_id": decision_id, "was": was, "outcome": outcome}
            add_event(connection, NewEvent("correction", by, None, details, now))
        rows += [
            {"decision_sequence": key, "outdated": outdated, "recorded_at": now, "recorded_by": by}
            | {"outcome": claim.outcome, "observed_at": claim.observed_at, "loss": claim.loss}
            | {"correction": claim.is_correction}
            for claim, outdated in history.added
        ]
    if rows:
        connection.execute(outcomes.insert(), rows)
