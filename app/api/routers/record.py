"""What stands on an application, and the audit log."""

from typing import Annotated

from fastapi import APIRouter, Query

from app.api import schemas
from app.api.dependencies import (
    CalledProduct,
    DecideOrReviewRole,
    DecideRole,
    IsAdmin,
    WhoCalls,
)
from app.api.errors import problems
from app.api.routers.review import NO_LEDGER, address_of
from app.api.routing import GuardedRoute
from scarf_client import Standing

router = APIRouter(route_class=GuardedRoute)


@router.get(
    "/applications/{application_id:path}",
    responses=NO_LEDGER | problems({404: "No decision has this application id."}),
)
async def show_standing(
    _: DecideOrReviewRole,
    caller: WhoCalls,
    application_id: str,
    product: CalledProduct,
) -> Standing:
    """The decision that stands on an application now, by the model or by a person"""
    return await product.on_ledger_thread(lambda: product.review.standing(application_id, caller))


@router.get("/events", responses=NO_LEDGER)
async def list_events(
    _: DecideRole,
    is_admin: IsAdmin,
    asked: Annotated[schemas.EventQuery, Query()],
    product: CalledProduct,
) -> schemas.Events:
    """Who did what, when and why, in order

    Only an admin sees more than the verdicts. To follow them, ask again with the last `sequence`
    as `after`.
    """
    found = await product.events(asked.after, asked.limit + 1, is_admin)
    page, following = found[: asked.limit], None
    if len(found) > asked.limit:
        rest = asked.model_copy(update={"after": page[-1]["sequence"]})
        following = address_of(product, "/events", rest)
    return schemas.Events.model_validate({"events": page, "next": following})
