"""What stands on an application, and what becomes of one that a person has declined."""

from typing import Any

import orjson

from app.ledger import timestamps
from app.ledger.decisions import Ledger
from app.ledger.verdicts import verdicts_on
from scarf_client import Offer, Reason, Standing
from scarf_core.causes import CAUSES
from scarf_core.reasons.phrasebook import DECLINED_BEFORE
from scarf_core.reasons.search import MOST_REASONS
from scarf_core.scorer import withhold_offer

CAUSE = "declined_before"


def standing_on(ledger: Ledger, application_id: str) -> Standing | None:
    """The last decision, or a person's last verdict on it."""
    if (record := ledger.standing(application_id)) is None:
        return None
    reply = orjson.loads(record.reply)
    reasons = list(map(Reason.read, reply["reasons"]))
    offer = Offer.read(reply["offer"]) if reply.get("offer") and not record.verdict else None
    decision, by, at = record.decision, "model", str(timestamps.to_text(record.decided_at))
    if record.verdict:
        verdict = verdicts_on(ledger.database, [record.sequence])[record.sequence][-1]
        decision, by, at = verdict.verdict, verdict.reviewer, verdict.recorded_at
        features = {reason.code: reason.feature for reason in reasons}
        given = zip(verdict.reasons, verdict.reason_texts, strict=True)
        reasons = [Reason(features.get(code), code, text) for code, text in given]
    return Standing(application_id, decision, record.decision_id, by, at, reasons, offer)


def refer_as_declined_before(answer: dict[str, Any]) -> None:
    """Only a person may undo a person's decline."""
    if answer["decision"] != "decline":
        found = {*answer["referral_causes"], CAUSE}
        answer["decision"], answer["abstained"] = "refer", True
        answer["referral_causes"] = tuple(name for name in CAUSES if name in found)
        answer["reasons"] = [DECLINED_BEFORE, *answer["reasons"]][:MOST_REASONS]
    if answer["offer"]:
        withhold_offer(answer, CAUSE)
