"""A day of simulated applications for the demo's ledger, so that its console has work in it."""

from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from app.ledger import monitor_queries, referrals, timestamps
from app.ledger.database import Database
from app.ledger.decisions import Ledger
from app.ledger.records import Entry
from app.settings import Settings
from model_store import ModelStore, Version
from scarf_core.scorer import Scorer

APPLICATIONS = 240
_ENOUGH_OPEN = 10
_PERIOD = 22 * timestamps.HOUR
_MISTAKES: dict[int, dict[str, Any]] = {
    5: {"amount": 1_250_000},
    19: {"credit_score": None, "card_utilisation": None},
}


def fill_queue(store: Path, version: Version, applicants: list[dict[str, Any]]) -> None:
    """Into the store's own SQLite ledger, unless its queue already has enough cases."""
    with closing(Database.configured(store, Settings(database_url=None))) as database:
        if referrals.count_open(database, referrals.Selection(), _ENOUGH_OPEN) == _ENOUGH_OPEN:
            return
        now, last = timestamps.now(), monitor_queries.latest_span(database, 1).last
        # Time must rise with the ledger's sequence.
        start = max([now - _PERIOD, *monitor_queries.stamps_at(database, [last]).values()])
        shares = np.sort(np.random.default_rng(last).random(len(applicants)))
        stamps = [start + int(share * max(now - start, 0)) for share in shares]
        # A few are mistyped or incomplete, as in any day's work.
        typed = [given | _MISTAKES.get(place % 100, {}) for place, given in enumerate(applicants)]
        brake = ModelStore(store).state().stress
        Ledger(database).append(entries_of(version, typed, stamps, 2001 + last, brake))


def entries_of(
    version: Version,
    applicants: list[dict[str, Any]],
    stamps: list[int],
    first_number: int,
    brake: float | None,
) -> list[Entry]:
    rows = np.array([version.model.schema.code_row(applicant) for applicant in applicants])
    entries = []
    for place, answer in enumerate(Scorer(version.model).answer(rows, brake=brake)):
        (decision_id,) = timestamps.new_decision_ids(stamps[place], 1)
        answer["decision_id"] = decision_id
        answer["application_id"] = f"A-{first_number + place}"
        answer["model_version"] = version.name
        entries.append(
            Entry(
                decision_id=decision_id,
                decided_at=stamps[place],
                model_version=version.name,
                decision=answer["decision"],
                request_key=None,
                request_digest=None,
                position=0,
                application_id=answer["application_id"],
                features=orjson.dumps(applicants[place]).decode(),
                reply=orjson.dumps(answer).decode(),
                model_checksum=version.summary.checksum,
            )
        )
    return entries
