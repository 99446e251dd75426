"""The versions, the challenge and the stop switch. Each change is recorded with who and when."""

import asyncio
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Depends

from app import bodies
from app.api import schemas
from app.api.dependencies import AdminRole, CalledProduct, DecideRole, Unparsed
from app.api.errors import problems
from app.api.routing import GuardedRoute
from app.errors import RequestError
from app.monitoring.monitor import track_record_of
from app.recalibration.schemas import Recalibrated, Recalibration
from model_store.proposals import Proposal

_NO_STORE = problems({503: "The store cannot be read or written."})
_REFUSED = _NO_STORE | problems(
    {
        404: "There is no such version.",
        409: "There are objections, the version is damaged, or there is none to go back to.",
    }
)
_PROPOSED: dict[int | str, dict[str, Any]] = {
    202: {"model": Proposal, "description": "It waits for a second approver."}
}
_NO_PROPOSAL = _NO_STORE | problems({404: "No proposal has this id.", 409: "It is closed."})

ChangeBody = Annotated[bytes, Depends(Unparsed(schemas.ChangeTerms))]
SwitchBody = Annotated[bytes, Depends(Unparsed(schemas.SwitchTerms))]

router = APIRouter(route_class=GuardedRoute)


@router.get("/model", responses=problems({503: "No model is loaded."}))
async def show_champion(_: DecideRole, product: CalledProduct) -> schemas.ChampionModel:
    """The champion's version, features, costs and certificate"""
    version = product.watcher.require().version
    record = await asyncio.to_thread(track_record_of, version, product.store)
    found = version.describe() | record.describe()
    return schemas.ChampionModel(**found, halted=product.watcher.halted)


@router.get("/models", responses=_NO_STORE)
async def list_versions(_: AdminRole, product: CalledProduct) -> schemas.Catalogue:
    """Every version, the open proposals, and who changed what decides"""
    return schemas.Catalogue(**await asyncio.to_thread(product.store.describe))


@router.post("/models/{version}/promote", responses=_PROPOSED | _REFUSED)
async def promote(
    caller: AdminRole, version: str, body: ChangeBody, product: CalledProduct
) -> schemas.ChangedChampion:
    """Make a version the champion

    A refusal lists its `objections`. Every worker follows a change within two seconds.
    """
    terms = bodies.parse_as(schemas.ChangeTerms, body or b"{}")
    changed, impact = await product.promote(version, caller, terms.acceptance)
    return schemas.ChangedChampion(**changed.describe(), impact=impact)


@router.post("/models/rollback", responses=_REFUSED)
async def roll_back(
    caller: AdminRole, body: ChangeBody, product: CalledProduct
) -> schemas.ChangedChampion:
    """Restore the previous champion

    It meets only the objection `breached`.
    """
    terms = bodies.parse_as(schemas.ChangeTerms, body or b"{}")
    changed, impact = await product.roll_back(caller, terms.acceptance)
    return schemas.ChangedChampion(**changed.describe(), impact=impact)


@router.post(
    "/models/{version}/challenge",
    responses=_PROPOSED
    | _REFUSED
    | problems({409: "There are objections, or it is damaged, the champion or of other classes."}),
)
async def challenge(
    caller: AdminRole,
    version: str,
    body: Annotated[bytes, Depends(Unparsed(schemas.ChallengeTerms))],
    product: CalledProduct,
) -> schemas.ChangedChallenge:
    """Make a version the challenger, or change its share

    Without a share it decides nothing. Every worker follows within two seconds.
    """
    terms = bodies.parse_as(schemas.ChallengeTerms, body or b"{}")
    changed, warnings = await product.challenge(version, caller, terms.share, terms.acceptance)
    found = changed.describe() | changed.describe_challenge()
    return schemas.ChangedChallenge(**found, warnings=warnings)


@router.delete("/models/challenger", responses=_NO_STORE)
async def end_challenge(caller: AdminRole, product: CalledProduct) -> schemas.ChangedChallenge:
    """End the challenge, if there is one"""
    changed = await product.end_challenge(caller)
    return schemas.ChangedChallenge(**changed.describe(), **changed.describe_challenge())


@router.post("/halt", responses=_NO_STORE)
async def halt(caller: AdminRole, body: SwitchBody, product: CalledProduct) -> schemas.LiveState:
    """Refer every application"""
    return schemas.LiveState(**(await product.set_halted(True, caller, _reason(body))).describe())


@router.post("/resume", responses=_PROPOSED | _NO_STORE)
async def resume(caller: AdminRole, body: SwitchBody, product: CalledProduct) -> schemas.LiveState:
    """Decide automatically again"""
    return schemas.LiveState(**(await product.set_halted(False, caller, _reason(body))).describe())


@router.post("/brake", responses=_PROPOSED | _NO_STORE)
async def set_brake(
    caller: AdminRole, body: schemas.BrakeTerms, product: CalledProduct
) -> schemas.LiveState:
    """Refer the approvals that would break the limit at higher default odds"""
    return schemas.LiveState(
        **(await product.set_brake(body.stress, caller, body.reason)).describe()
    )


@router.post("/brake/release", responses=_PROPOSED | _NO_STORE)
async def release_brake(
    caller: AdminRole, body: schemas.ReleaseTerms, product: CalledProduct
) -> schemas.LiveState:
    """Approve as the version's own policy does again"""
    return schemas.LiveState(**(await product.set_brake(None, caller, body.reason)).describe())


@router.post("/offers/stop", responses=_NO_STORE)
async def stop_offers(
    caller: AdminRole, body: schemas.ReleaseTerms, product: CalledProduct
) -> schemas.OfferState:
    """Make no more counter-offers"""
    state = await product.set_offers(False, caller, body.reason)
    return schemas.OfferState(offers_stopped=state.offers_are_stopped)


@router.post("/offers/resume", responses=_PROPOSED | _NO_STORE)
async def resume_offers(
    caller: AdminRole, body: schemas.ReleaseTerms, product: CalledProduct
) -> schemas.OfferState:
    """Make counter-offers again, and start their live test afresh"""
    state = await product.set_offers(True, caller, body.reason)
    return schemas.OfferState(offers_stopped=state.offers_are_stopped)


@router.post(
    "/proposals/{proposal_id}/approve",
    responses=_NO_PROPOSAL
    | problems(
        {
            403: "The token lacks the admin role, or its holder made the proposal.",
            409: "It is closed, or it now meets an objection that its proposer did not accept.",
        }
    ),
)
async def approve_proposal(
    caller: AdminRole, proposal_id: str, product: CalledProduct
) -> schemas.ChallengeState:
    """Make the change that another admin proposed"""
    changed = await product.approve(proposal_id, caller)
    return schemas.ChallengeState(**changed.describe(), **changed.describe_challenge())


@router.post("/proposals/{proposal_id}/reject", responses=_NO_PROPOSAL)
async def reject_proposal(
    caller: AdminRole, proposal_id: str, body: SwitchBody, product: CalledProduct
) -> schemas.ChallengeState:
    """Turn a proposal down, or take back your own"""
    changed = await product.reject(proposal_id, caller, _reason(body))
    return schemas.ChallengeState(**changed.describe(), **changed.describe_challenge())


def _reason(body: bytes) -> str | None:
    """A faulty body is passed over, since nothing may stand in the way of a halt."""
    with suppress(RequestError):
        return bodies.parse_as(schemas.SwitchTerms, body or b"{}").reason
    return None


@router.post(
    "/recalibrate",
    status_code=201,
    responses=problems(
        {
            404: "The store has no champion.",
            409: "Another recalibration is running, or the champion is damaged.",
            503: "The ledger or the store cannot be used.",
        }
    ),
)
async def recalibrate(
    caller: AdminRole,
    body: Annotated[bytes, Depends(Unparsed(Recalibration))],
    product: CalledProduct,
) -> Recalibrated:
    """Refit the champion's calibration and policy on outcomes, as a new version

    The model is not refitted. Nothing live changes unless `promote` is true, and a version that
    meets an objection is not promoted.
    """
    return Recalibrated(**await product.recalibrate(body, caller))
