"""An event of the audit log, as one line of text."""

from typing import Any

from model_store.state import Terms
from scarf_core.formats import percent


def in_words(event: dict[str, Any]) -> str:
    match event["kind"]:
        case "verdict":
            what = f"{event['verdict']} on {event['application_id'] or event['decision_id']}"
            what += " for a lower amount" * ("lower_amount" in event)
        case "notice":
            what = f"of the decline {event['decision_id']}"
        case "correction" if event["was"] == event["outcome"]:
            what = f"of the loss on {event['decision_id']}"
        case "correction":
            what = f"of {event['decision_id']} from {event['was']} to {event['outcome']}"
        case "erasure":
            what = f"of {len(event['decision_ids']):,} decision(s)"
        case "purge":
            what = f"of {event['decisions']:,} decision(s)"
        case "end_sessions":
            what = f"of {event['of']}"
        case "export":
            what = f"to {event['to']}"
        case "challenge":
            what = f"{event['version']} at {percent(event['share'])}"
        case "propose" | "reject":
            what = f"to {Terms(**event['terms'])} (proposal {event['proposal_id']})"
        case "alarm" | "alarm_cleared":
            named = ", ".join(event.get("features", ()))
            what = f"on {event['version']}" + f" ({named})" * bool(named)
        case "brake":
            what = f"at {event['stress']:g}"
        case "release":
            what = "of the brake"
        case "warning" | "warning_cleared":
            what = f"on arrears to {event['month']}"
        case "halt" | "resume" | "stop_offers" | "resume_offers":
            what = ""
        case "second_approver_on" | "second_approver_off":
            what = ""
        case _:
            what = event["version"]
    accepted = ", ".join(dict.fromkeys(found["kind"] for found in event.get("accepted", ())))
    why = " ".join(filter(None, (event["reason"], event.get("note") and f"({event['note']})")))
    deed = f"{event['kind'].replace('_', ' ')} {what}".rstrip()
    deed += f", accepting {accepted.replace('_', ' ')}," * bool(accepted)
    who = event["by"] + f", approved by {event.get('approved_by')}" * ("approved_by" in event)
    who += " (with senior authority)" * ("authority" in event)
    return f"{deed} by {who}" + f": {why}" * bool(why)
