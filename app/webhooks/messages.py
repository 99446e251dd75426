"""What the receiver is told. Only the listed fields leave, and none is an applicant's value."""

import hashlib
from typing import Any

import orjson

from app.ledger.events import Kind

# The kinds of event that are sent, each with its fields.
FIELDS: dict[Kind, tuple[str, ...]] = {
    "verdict": ("decision_id", "application_id", "verdict", "lower_amount"),
    "alarm": ("alarm", "version", "features"),
    "alarm_cleared": ("alarm", "version"),
    "breach": ("version",),
    "breach_undone": ("version",),
    "warning": ("month", "odds_ratio", "projected_bad_rate"),
    "warning_cleared": ("month",),
    "brake": ("version", "stress"),
    "release": ("version",),
    "stop_offers": ("version",),
    "resume_offers": ("version",),
    "halt": ("version",),
    "resume": ("version",),
}


def message_id(cursor_id: str, product: str, event: dict[str, Any]) -> str:
    """With the event's time, since a restored ledger gives old sequences to new events."""
    identity = orjson.dumps([cursor_id, product, event["sequence"], event["at"]])
    return f"msg_{hashlib.sha256(identity).hexdigest()[:32]}"


def payload(product: str, event: dict[str, Any]) -> str:
    data = {"product": product or None, "sequence": event["sequence"]}
    data |= {name: event.get(name) for name in FIELDS[event["kind"]]}
    return orjson.dumps({"type": event["kind"], "timestamp": event["at"], "data": data}).decode()
