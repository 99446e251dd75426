"""The queue of referrals, stored decisions, and people's verdicts on them."""

from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel

from app.api import schemas
from app.api.dependencies import CalledProduct, IsAdmin, ReviewRole, WhoCalls
from app.api.errors import problems
from app.api.routing import GuardedRoute
from app.api.service import prefix_of
from app.product.product import Product
from app.review.schemas import ApplicationQuery, GivenVerdict, QueueQuery
from scarf_client import Verdict

NO_LEDGER = problems({503: "The ledger cannot be used."})
_NO_CASE = NO_LEDGER | problems({404: "No decision has this id."})

router = APIRouter(route_class=GuardedRoute)


@router.get("/referrals", responses=NO_LEDGER)
async def list_referrals(
    _: ReviewRole, is_admin: IsAdmin, asked: Annotated[QueueQuery, Query()], product: CalledProduct
) -> schemas.Referrals:
    """Open referrals, oldest first

    A referral is open until it has a verdict or an outcome, or is erased, or its application is
    decided again.
    """
    found, last = await product.on_ledger_thread(lambda: product.review.queue(asked, is_admin))
    following = address_of(product, "/referrals", asked.following(last)) if last else None
    return schemas.Referrals(referrals=found, next=following)


@router.get("/decisions", responses=NO_LEDGER)
async def find_decisions(
    _: ReviewRole,
    is_admin: IsAdmin,
    asked: Annotated[ApplicationQuery, Query()],
    product: CalledProduct,
) -> schemas.StoredDecisions:
    """The decisions on one application, oldest first"""
    cases, has_more = await product.on_ledger_thread(
        lambda: product.review.cases_of(asked, is_admin)
    )
    following = None
    if has_more:
        rest = asked.model_copy(update={"after": cases[-1]["sequence"]})
        following = address_of(product, "/decisions", rest)
    return schemas.StoredDecisions.model_validate({"decisions": cases, "next": following})


@router.get("/decisions/{decision_id}", responses=_NO_CASE)
async def show_decision(
    _: ReviewRole, is_admin: IsAdmin, decision_id: str, product: CalledProduct
) -> schemas.StoredDecision:
    """A stored request and reply, with its verdicts and outcomes

    Only an admin sees the protected columns.
    """
    case = await product.on_ledger_thread(lambda: product.review.case(decision_id, is_admin))
    return schemas.StoredDecision.model_validate(case)


@router.post(
    "/decisions/{decision_id}/verdict",
    status_code=201,
    responses=_NO_CASE
    | {200: {"model": Verdict, "description": "The same verdict stands, and nothing was added."}}
    | problems(
        {
            403: "The token lacks the review role, or the authority for this verdict.",
            409: "Another verdict stands, or the application was decided again.",
            410: "The decision was erased.",
            422: "A field is wrong, a decline has no usable reasons, or an override has no note.",
        }
    ),
)
async def give_verdict(
    _: ReviewRole,
    caller: WhoCalls,
    decision_id: str,
    body: GivenVerdict,
    product: CalledProduct,
    response: Response,
) -> Verdict:
    """Record a person's verdict on a referral, or override an automatic decision

    The reply is the verdict that stands.
    """
    rule = product.review.record_verdict
    standing, is_new = await product.on_ledger_thread(lambda: rule(decision_id, body, caller))
    response.status_code = 201 if is_new else 200
    return standing


def address_of(product: Product, path: str, query: BaseModel) -> str:
    return f"{prefix_of(product)}{path}?{urlencode(query.model_dump(exclude_defaults=True))}"
