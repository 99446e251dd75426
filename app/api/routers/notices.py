"""The notices that declined applicants are owed."""

from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import JSONResponse

from app.api import schemas
from app.api.dependencies import CalledProduct, DecideOrReviewRole, WhoCalls
from app.api.errors import problems
from app.api.routers.record import show_standing
from app.api.routers.review import NO_LEDGER, address_of
from app.api.routing import GuardedRoute
from app.errors import NotFoundError
from app.review.schemas import OldestFirstQuery
from scarf_client import Notice

_PATH = "/applications/{application_id:path}/notice"
_REFUSALS = NO_LEDGER | problems(
    {
        403: "The token lacks the role, or the notice names what a reviewer may not see.",
        404: "No decision has this application id, or no notice was issued to be read.",
    }
)

router = APIRouter(route_class=GuardedRoute)


@router.post(
    _PATH,
    status_code=201,
    responses=_REFUSALS
    | {200: {"model": Notice, "description": "It was issued before, and nothing was added."}}
    | problems({409: "No decline stands, it has no usable reason, or the template fails."}),
)
async def issue_notice(
    _: DecideOrReviewRole,
    caller: WhoCalls,
    application_id: str,
    product: CalledProduct,
    request: Request,
    response: Response,
) -> Notice:
    """Issue the notice of the decline that stands

    It is stored as issued, and you send it to the applicant.
    """
    if _is_part_of_id(request):
        raise NotFoundError("To issue a notice, add /notice after the application's id.")
    issue = product.notices.issue
    notice, is_new = await product.on_ledger_thread(lambda: issue(application_id, caller))
    response.status_code = 201 if is_new else 200
    return notice


@router.get(_PATH, response_model=Notice, responses=_REFUSALS)
async def show_notice(
    name: DecideOrReviewRole,
    caller: WhoCalls,
    application_id: str,
    product: CalledProduct,
    request: Request,
) -> Notice | Response:
    """The last notice that was issued on an application"""
    if _is_part_of_id(request):
        standing = await show_standing(name, caller, f"{application_id}/notice", product)
        return JSONResponse(asdict(standing))
    return await product.on_ledger_thread(lambda: product.notices.last(application_id, caller))


@router.get("/notices/due", responses=NO_LEDGER)
async def list_due_notices(
    _: DecideOrReviewRole, asked: Annotated[OldestFirstQuery, Query()], product: CalledProduct
) -> schemas.DueNotices:
    """The declines that stand and have no notice, oldest first"""
    page = product.due_notices.page
    found, last = await product.on_ledger_thread(lambda: page(asked.limit, asked.start))
    following = address_of(product, "/notices/due", asked.following(last)) if last else None
    return schemas.DueNotices(notices=found, next=following)


def _is_part_of_id(request: Request) -> bool:
    """An id may itself end in /notice, whose slash then comes percent-encoded."""
    return bool(request.scope["raw_path"].lower().endswith(b"%2fnotice"))
