"""One case, and the verdict on it."""

from typing import Any

from starlette.responses import Response

from app.api.errors import status_of
from app.console.figures import figures_of
from app.console.forms import Draft
from app.console.queue import Filters, just_decided
from app.console.risk import risk_of
from app.console.visit import Visit, redirect
from app.errors import RequestError
from app.ledger import timestamps
from app.ledger.verdicts import offered_reasons, possible_verdicts
from app.loans.features import with_derived
from app.loans.status import outcome_status
from app.review.cases import Case
from app.review.schemas import ApplicationQuery
from scarf_client import Reason

MOST_RELATED = 10


async def show_case(visit: Visit) -> Response:
    filters = Filters.of(visit.request.query_params)
    return await case_page(visit, visit.request.path_params["decision_id"], filters)


async def give_verdict(visit: Visit) -> Response:
    product, decision_id = visit.product, visit.request.path_params["decision_id"]
    filters, name = Filters.of(visit.request.query_params), visit.name
    try:
        given = (visit.draft or Draft()).given()
        standing, is_new = await product.on_ledger_thread(
            lambda: product.review.record_verdict(decision_id, given, name)
        )
    except RequestError as error:
        status = status_of(error)
        problem = "overtaken" if status == 409 else (error.field or "").partition("[")[0]
        return await case_page(visit, decision_id, filters, problem, status)
    sent = name, given.reasons, given.note
    if not is_new and sent != (standing.reviewer, standing.reasons, standing.note):
        return await case_page(visit, decision_id, filters, "overtaken", 409)
    onward = "/next" if visit.asked("then") == "next" else ""
    return redirect(
        f"{visit.home}/cases/{decision_id}{onward}", **filters._asdict(), decided=decision_id
    )


async def case_page(
    visit: Visit, decision_id: str, filters: Filters, problem: str | None = None, status: int = 200
) -> Response:
    """With a `problem`, the form holds what was posted."""
    found = await visit.product.on_ledger_thread(lambda: _gather(visit, decision_id))
    if found["case"]["erased_at"]:
        return await visit.show("failure", 410, kind="erased", **found)
    draft = visit.draft or Draft()
    return await visit.show("case", status, filters=filters, draft=draft, problem=problem, **found)


def _gather(visit: Visit, decision_id: str) -> dict[str, Any]:
    review, is_admin = visit.product.review, visit.is_admin
    case = review.case(decision_id, is_admin)
    if case["erased_at"]:
        return {"case": case}
    related: list[Case] = []
    details, has_more = review.version_details(case, is_admin), False
    if application_id := case["request"]["application_id"]:
        asked = ApplicationQuery(application_id=application_id, limit=MOST_RELATED + 1)
        related, has_more = review.cases_of(asked, is_admin)
    reply, values = case["reply"], case["request"]["features"]
    if details:
        values = with_derived(details.schema)(values)
    offered = offered_reasons(reply)
    reasons = offered or list(map(Reason.read, reply["reasons"]))  # numbered as their keys are
    waited = max(timestamps.now() - timestamps.from_text(case["decided_at"]), 0)
    return {
        "case": case,
        "reply": reply,
        "details": details,
        "outcome_status": outcome_status,
        "age_hours": waited / timestamps.HOUR,
        "reasons": reasons,
        "figures": figures_of(values, reasons, details),
        "risk": risk_of(reply, values, details),
        "choices": possible_verdicts(reply),
        "offered": offered,
        "related": [other for other in related if other["sequence"] != case["sequence"]],
        "has_more": has_more,
        "standing": review.standing(application_id, is_admin) if case["superseded"] else None,
        "decided": just_decided(visit),
    }
