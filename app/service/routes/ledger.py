"""Outcomes in, and stored decisions out."""

from app import limits
from app.errors import NotFoundError
from app.ledger.outcomes import Report
from app.service import shapes, strict_json
from app.service.endpoint import Call, Endpoint
from app.service.replies import Reply, json_reply

_NO_LEDGER = {503: "The ledger cannot be used, or the service is at capacity."}


async def record_outcomes(call: Call) -> Reply:
    """Report what became of decisions

    Repeats are harmless and corrections are kept. Unknown ids are listed, and the rest recorded.
    An unknown label fails the call, and nothing is recorded.
    """

    def record() -> Reply:
        given = strict_json.parse_as(shapes.Outcomes, call.body).outcomes
        reports = [Report(item.decision_id, item.outcome, item.observed_at) for item in given]
        return json_reply(call.parts.outcomes.record(reports, call.caller))

    return await call.parts.on_ledger_thread(record)


async def show_decision(call: Call) -> Reply:
    """A stored request and reply, with its outcomes"""

    def find() -> Reply:
        record = call.parts.ledger.find(call.path_value("decision_id").lower())
        if record is None:
            raise NotFoundError("The ledger has no decision with this id.", "decision_id")
        history = call.parts.outcomes.history(record.sequence)
        return json_reply(record.describe() | {"outcomes": history})

    return await call.parts.on_ledger_thread(find)


ENDPOINTS = (
    Endpoint(
        "POST",
        "/outcomes",
        record_outcomes,
        role="outcomes",
        request=shapes.Outcomes,
        reply=shapes.Receipt,
        max_body=limits.UPLOAD_BYTES,
        problems=_NO_LEDGER | {404: "The store has no version to check the labels against."},
    ),
    Endpoint(
        "GET",
        "/decisions/{decision_id}",
        show_decision,
        role="admin",
        reply=shapes.StoredDecision,
        problems=_NO_LEDGER | {404: "No decision has this id."},
    ),
)
