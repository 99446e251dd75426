"""What stands on an application, and what becomes of one that a person has declined."""

from typing import Any

import orjson

from app.ledger import timestamps
from app.ledger.records import Record
from app.loans.letter_reasons import VerdictWording, automatic_reasons
from app.loans.versions import find_version
from model_store import ModelStore
from model_store.version import Outline
from scarf_client import Offer, Reason, Standing, Verdict
from scarf_core.causes import CAUSES
from scarf_core.reasons.phrasebook import DECLINED_BEFORE
from scarf_core.reasons.search import MOST_REASONS
from scarf_core.scorer import withhold_offer

CAUSE = "declined_before"


def standing_on(
    record: Record, verdict: Verdict | None, store: ModelStore, champion: Outline | None
) -> Standing:
    """An application's last decision, or a person's last verdict on it."""
    reply, application_id = orjson.loads(record.reply), record.application_id or ""
    if verdict:
        version = find_version(store, record.model_version, record.model_checksum)
        reasons = VerdictWording(reply, version, champion).of_verdict(verdict)
        said = verdict.verdict, record.decision_id, verdict.reviewer, verdict.recorded_at
        return Standing(application_id, *said, reasons, None, verdict.amount)
    reasons = list(map(Reason.read, reply["reasons"]))
    if record.decision == "decline" and "probabilities" not in reply:
        reasons = automatic_reasons(store, record)
    offer = Offer.read(reply["offer"]) if reply.get("offer") else None
    at = str(timestamps.to_text(record.decided_at))
    return Standing(
        application_id, record.decision, record.decision_id, "model", at, reasons, offer
    )


def refer_as_declined_before(answer: dict[str, Any]) -> None:
    """Only a person may undo a person's decline, or lend more than a person allowed."""
    if answer["decision"] != "decline":
        found = {*answer["referral_causes"], CAUSE}
        answer["decision"], answer["abstained"] = "refer", True
        answer["referral_causes"] = tuple(name for name in CAUSES if name in found)
        answer["reasons"] = [DECLINED_BEFORE, *answer["reasons"]][:MOST_REASONS]
    if answer["offer"]:
        withhold_offer(answer, CAUSE)
