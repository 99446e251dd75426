"""One case, and the verdict on it."""

from contextlib import suppress
from typing import Any

from starlette.responses import Response

from app.api.errors import status_of
from app.console.figures import figures_of
from app.console.forms import Draft, parse_form
from app.console.queue import Filters, just_decided
from app.console.risk import risk_of
from app.console.visit import Visit, redirect
from app.errors import RequestError
from app.ledger import timestamps
from app.ledger.verdicts import possible_verdicts
from app.loans.features import with_derived
from app.loans.status import outcome_status
from app.review.cases import Case
from app.review.schemas import ApplicationQuery
from scarf_client import Reason
from scarf_core.reasons.phrasebook import DECLINED_BEFORE, HALTED, POLICY
from scarf_core.reasons.routing import is_routing

MOST_RELATED = 10
_TOLD = HALTED.code, POLICY.code, DECLINED_BEFORE.code
_PROBLEMS = {403: "authority", 409: "overtaken"}


async def show_case(visit: Visit) -> Response:
    filters = Filters.of(visit.request.query_params)
    decision_id = visit.request.path_params["decision_id"]
    if visit.asked("unsent") and visit.session and visit.session.terms:
        with suppress(ValueError):  # a full disk may have cut it short
            kept = parse_form(await visit.service.sessions.take_draft(visit.session))
            visit.form = kept if kept.get("case") == decision_id else visit.form
    return await case_page(visit, decision_id, filters, "unsent" if visit.draft else None)


async def give_verdict(visit: Visit) -> Response:
    product, decision_id = visit.product, visit.request.path_params["decision_id"]
    filters, name = Filters.of(visit.request.query_params), visit.name
    try:
        given = (draft := visit.draft or Draft()).given()
        standing, is_new = await product.on_ledger_thread(
            lambda: product.review.record_verdict(
                decision_id, given, visit.caller, saw_outcome=bool(draft.outcome)
            )
        )
    except RequestError as error:
        status = status_of(error)
        problem = _PROBLEMS.get(status) or (error.field or "").partition("[")[0]
        return await case_page(visit, decision_id, filters, problem, status, str(error))
    sent = name, given.reasons, given.note
    if not is_new and sent != (standing.reviewer, standing.reasons, standing.note):
        return await case_page(visit, decision_id, filters, "overtaken", 409)
    onward = "/next" if visit.asked("then") == "next" else ""
    return redirect(
        f"{visit.home}/cases/{decision_id}{onward}", **filters._asdict(), decided=decision_id
    )


async def case_page(
    visit: Visit,
    decision_id: str,
    filters: Filters,
    problem: str | None = None,
    status: int = 200,
    detail: str = "",
) -> Response:
    """With a `problem`, the form holds what was posted."""
    found = await visit.product.on_ledger_thread(lambda: _gather(visit, decision_id))
    if found["case"]["erased_at"]:
        return await visit.show("failure", 410, kind="erased", **found)
    case, draft = found["case"], visit.draft or Draft()
    if _was_taken_meanwhile(visit, case, found["holder"]):
        onward = f"{visit.home}/cases/{case['decision_id']}/next"
        return redirect(onward, **filters._asdict(), passed=1)
    if case["verdicts"] and not problem:
        draft = Draft.from_verdict(
            case["verdicts"][-1], [reason.code for reason in found["offered"]]
        )
    found |= {"problem": problem, "detail": detail}
    return await visit.show("case", status, filters=filters, draft=draft, **found)


def _was_taken_meanwhile(visit: Visit, case: Case, holder: str | None) -> bool:
    """Whether the reviewer chose it from a queue that showed it as free, and it no longer is."""
    came_from = visit.request.headers.get("referer", "").partition("?")[0]
    is_chosen = came_from.endswith(visit.home) and visit.request.method == "GET"
    taker = case["verdicts"][-1]["reviewer"] if case["verdicts"] else holder
    return is_chosen and not visit.asked("look") and taker not in (None, visit.name)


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
    offered = review.offered_reasons(case)
    given = list(map(Reason.read, reply["reasons"]))
    codes = {reason.code for reason in offered}
    routing = [reason for reason in given if is_routing(reason.text) or reason.code not in codes]
    # Numbered as their keys are. The causes already tell of a halt and the like.
    reasons = [*offered, *(r for r in routing if r.feature or r.code not in _TOLD)] or given
    asked_amount = review.asked_amount(case)
    waited = max(timestamps.now() - timestamps.from_text(case["decided_at"]), 0)
    is_open = reply["decision"] == "refer" and not any(
        case[closer] for closer in ("verdicts", "outcome", "superseded")
    )
    return {
        "case": case,
        "is_open": is_open,
        "holder": visit.product.holding.take(case["decision_id"], visit.name) if is_open else None,
        "bars": review.bars(case["decision_id"], visit.name),
        "outcomes": _in_order(case["outcomes"]),
        "reply": reply,
        "details": details,
        "outcome_status": outcome_status,
        "age_hours": waited / timestamps.HOUR,
        "reasons": reasons,
        "figures": figures_of(values, reasons, details),
        "risk": risk_of(reply, values, details),
        "choices": possible_verdicts(reply),
        "offered": offered,
        "asked_amount": asked_amount if asked_amount and asked_amount > 0 else None,
        "related": [other for other in related if other["sequence"] != case["sequence"]],
        "has_more": has_more,
        "standing": review.standing(application_id, visit.caller) if case["superseded"] else None,
        "decided": just_decided(visit),
    }


def _in_order(reports: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Those that came too late to count, and then those that stood in turn. The last one stands."""
    return sorted(
        reports,
        key=lambda report: (not report["outdated"], report["outdated"] and report["observed_at"]),
    )
