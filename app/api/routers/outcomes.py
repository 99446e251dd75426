"""Reports of what became of decisions."""

from fastapi import APIRouter

from app.api import schemas
from app.api.dependencies import CalledProduct, OutcomesRole
from app.api.errors import problems
from app.api.routing import GuardedRoute
from app.ledger.outcomes import Receipt
from app.loans.reports import Report

_NO_LEDGER = {503: "The ledger cannot be used, or the service is at capacity."}

router = APIRouter(route_class=GuardedRoute)


@router.post(
    "/outcomes",
    response_model_exclude_none=True,
    responses=problems(_NO_LEDGER | {404: "The store has no version to check the labels against."}),
)
async def record_outcomes(
    caller: OutcomesRole, body: schemas.Outcomes, product: CalledProduct
) -> Receipt:
    """Report what became of decisions

    Repeats are harmless, and only a correction undoes a default. Unknown and ambiguous ids are
    listed, and the rest recorded. An unknown label or a future date fails the whole call.
    """
    reports = (Report(**vars(sent)) for sent in body.outcomes)
    return await product.record_outcomes(reports, caller)
