"""Decides stored applications again, with their own version or with a challenger."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import compress
from typing import Any

import orjson

from app.ledger.records import TAKES_OFFER, Record, in_pages
from app.loans import standing
from app.loans.features import code_applications
from app.loans.offers import EARLIER_OFFER
from app.loans.versions import load_version
from model_store import ModelStore
from scarf_core.scorer import Scorer, withhold_offer

LISTED_IDS = 20
_FOR_THE_RECORD = {"decision_id", "application_id", "model_version", TAKES_OFFER, EARLIER_OFFER}


@dataclass
class ReplayResult:
    """With its own version the whole stored reply must match, and with another the decision.

    `version_missing` counts decisions whose version the store has lost or replaced.
    `reasons_not_compared` counts those whose reasons were found by an earlier method.
    """

    same: int = 0
    different: int = 0
    erased: int = 0
    unreadable: int = 0
    version_missing: int = 0
    reasons_not_compared: int = 0
    moves: Counter[tuple[str, str]] = field(default_factory=Counter)
    different_ids: list[str] = field(default_factory=list)

    def describe(self) -> dict[str, Any]:
        moves = [
            {"from": was, "to": now, "count": count}
            for (was, now), count in sorted(self.moves.items())
        ]
        return {"replayed": self.same + self.different, **vars(self), "moves": moves}


def replay(
    records: Iterable[Record], store: ModelStore, challenger: str | None = None
) -> ReplayResult:
    @lru_cache(maxsize=4)  # whole models are large
    def scorer_of(name: str, checksum: str | None) -> Scorer | None:
        version = load_version(store, name, checksum)
        return Scorer(version.model) if version else None

    instead = None if challenger is None else (challenger, store.load(challenger).summary.checksum)
    result = ReplayResult()
    for page in in_pages(records):
        groups = defaultdict(list)
        for record in page:
            if record.features is None:
                result.erased += 1
                continue
            reply = orjson.loads(record.reply)
            if not (instead or record.has_current_reasons):
                result.reasons_not_compared += bool(reply.pop("reasons", None))
            features = orjson.loads(record.features)
            halted = "halted" in reply["referral_causes"]
            version = instead or (record.model_version, record.model_checksum)
            groups[version, halted, reply.get("brake")].append((features, reply))
        for (version, halted, brake), cases in groups.items():
            if scorer := scorer_of(*version):
                _compare(scorer, cases, halted, brake, challenger is not None, result)
            else:
                result.version_missing += len(cases)
    return result


def _compare(
    scorer: Scorer,
    cases: list[tuple[dict[str, Any], dict[str, Any]]],
    halted: bool,
    brake: float | None,
    is_challenger: bool,
    result: ReplayResult,
) -> None:
    rows, readable = code_applications(scorer.model.schema, [features for features, _ in cases])
    replies = [reply for _, reply in compress(cases, readable)]
    result.unreadable += len(cases) - len(replies)
    if not replies:
        return
    answers = scorer.answer(rows[readable], halted, brake, offers=not is_challenger)
    for reply, answer in zip(replies, answers, strict=True):
        if standing.CAUSE in reply["referral_causes"]:
            standing.refer_as_declined_before(answer)
        if why := reply.get("offer_withheld"):
            withhold_offer(answer, why)
    for reply, answer in zip(replies, orjson.loads(orjson.dumps(answers)), strict=True):
        compared = ("decision",) if is_challenger else reply.keys() - _FOR_THE_RECORD
        if _agrees({name: reply[name] for name in compared}, answer):
            result.same += 1
            continue
        result.different += 1
        result.moves[reply["decision"], answer["decision"]] += 1
        if len(result.different_ids) < LISTED_IDS:
            result.different_ids.append(reply["decision_id"])


def _agrees(stored: Any, now: Any) -> bool:
    """Fields that a later release added to replies are not compared."""
    if isinstance(stored, dict) and isinstance(now, dict):
        return all(name in now and _agrees(value, now[name]) for name, value in stored.items())
    if isinstance(stored, list) and isinstance(now, list):
        return len(stored) == len(now) and all(map(_agrees, stored, now))
    return bool(stored == now)
