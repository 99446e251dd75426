"""The notices that are due, and those of one case."""

from typing import Any

from starlette.responses import HTMLResponse, Response

from app import bodies
from app.api.errors import status_of
from app.console.queue import MOST_COUNTED, PAGE_ROWS
from app.console.visit import Visit, redirect
from app.errors import AuthorityError, NoNoticeError, NotFoundError
from app.review.cases import Case
from app.review.schemas import OldestFirstQuery

# The lender's page may bring its own styles and pictures, and can neither run nor fetch anything.
_LETTER_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'none'; "
    "base-uri 'none'; frame-ancestors 'none'"
)


async def show_due(visit: Visit) -> Response:
    page = {"limit": PAGE_ROWS, "after": visit.asked("after") or None}
    asked, due = bodies.validate(OldestFirstQuery, page), visit.product.due_notices
    (found, last), count = await visit.product.on_ledger_thread(
        lambda: (due.page(asked.limit, asked.start), due.count(MOST_COUNTED + 1))
    )
    following = asked.following(last).after if last else None
    return await visit.show(
        "notices", due=found, following=following, count=count, most=MOST_COUNTED
    )


async def show_notice(visit: Visit, problem: str | None = None, status: int = 200) -> Response:
    """Those that were issued on the case, and the draft of one that is due."""
    product = visit.product

    def gather() -> dict[str, Any]:
        case = _case(visit)
        found: dict[str, Any] = {"case": case, "issued": [], "draft": None, "problem": problem}
        try:
            issued = found["issued"] = product.notices.on_decision(case["sequence"], visit.caller)
            if not case["superseded"] and all(notice.superseded for notice in issued):
                answer = product.review.last_answer(case["request"]["application_id"])
                found["draft"] = product.notices.draft(*answer, visit.caller)
        except (NoNoticeError, AuthorityError) as error:
            found["problem"] = str(error)
        return found

    return await visit.show("notice", status, **await product.on_ledger_thread(gather))


async def issue_notice(visit: Visit) -> Response:
    def issue() -> None:
        case = _case(visit)
        if visit.form.get("verdicts") != str(verdicts := len(case["verdicts"])):
            raise NoNoticeError("A verdict was given meanwhile. Read the notice again.")
        seen = case["decision_id"], verdicts
        visit.product.notices.issue(case["request"]["application_id"], visit.caller, seen)

    try:
        await visit.product.on_ledger_thread(issue)
    except (NoNoticeError, AuthorityError) as error:
        return await show_notice(visit, str(error), status_of(error))
    return redirect(visit.request.scope["path"])


async def show_letter(visit: Visit) -> Response:
    """As it was issued, with nothing of the console's around it, for printing."""
    issued = await visit.product.on_ledger_thread(
        lambda: visit.product.notices.on_decision(_case(visit)["sequence"], visit.caller)
    )
    numbered = {str(number): notice for number, notice in enumerate(issued, 1)}
    if (notice := numbered.get(visit.request.path_params["number"])) is None:
        raise NotFoundError("This case has no such notice.")
    return HTMLResponse(notice.html, headers={"Content-Security-Policy": _LETTER_POLICY})


def _case(visit: Visit) -> Case:
    case = visit.product.review.case(visit.request.path_params["decision_id"], visit.is_admin)
    if case["erased_at"] or not case["request"]["application_id"]:
        raise NotFoundError("This case was erased or has no application id, so it has no notice.")
    return case
