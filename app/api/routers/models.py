"""The versions, the challenge and the stop switch. Each change is recorded with who and when."""

import asyncio
from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Depends

from app import bodies, promotion
from app.api import schemas
from app.api.dependencies import AdminRole, DecideRole, State, Unparsed
from app.api.errors import problems
from app.api.routing import GuardedRoute
from app.errors import BusyError
from app.monitoring.monitor import standing_of
from app.recalibration import child_process
from app.recalibration.schemas import Recalibrated, Recalibration
from model_store.state import State as StoreState

_NO_STORE = problems({503: "The store cannot be read or written."})
_REFUSED = _NO_STORE | problems(
    {
        404: "There is no such version.",
        409: "There are objections, the version is damaged, or there is none to go back to.",
    }
)

ChangeBody = Annotated[bytes, Depends(Unparsed(schemas.ChangeTerms))]

router = APIRouter(route_class=GuardedRoute)


@router.get("/model", responses=problems({503: "No model is loaded."}))
async def show_champion(_: DecideRole, state: State) -> schemas.ChampionModel:
    """The champion's version, features, costs and certificate"""
    version = state.watcher.require().version
    standing = await asyncio.to_thread(standing_of, version, state.store)
    found = version.describe() | standing.describe()
    return schemas.ChampionModel(**found, halted=state.watcher.halted)


@router.get("/models", responses=_NO_STORE)
async def list_versions(_: AdminRole, state: State) -> schemas.Catalogue:
    """Every version, and who changed the champion, the challenger or the stop switch"""
    return schemas.Catalogue(**await asyncio.to_thread(state.store.describe))


@router.post("/models/{version}/promote", responses=_REFUSED)
async def promote(
    caller: AdminRole, version: str, body: ChangeBody, state: State
) -> schemas.ChangedChampion:
    """Make a version the champion

    A refusal lists its `objections`. Every worker follows a change within two seconds.
    """
    terms = bodies.parse_as(schemas.ChangeTerms, body or b"{}")
    return await _change(state, promotion.promote, version, caller, terms.acceptance)


@router.post("/models/rollback", responses=_REFUSED)
async def roll_back(caller: AdminRole, body: ChangeBody, state: State) -> schemas.ChangedChampion:
    """Restore the previous champion

    It meets only the objection `breached`.
    """
    terms = bodies.parse_as(schemas.ChangeTerms, body or b"{}")
    return await _change(state, promotion.roll_back, caller, terms.acceptance)


@router.post(
    "/models/{version}/challenge",
    responses=_REFUSED
    | problems({409: "There are objections, or it is damaged, the champion or of other classes."}),
)
async def challenge(
    caller: AdminRole,
    version: str,
    body: Annotated[bytes, Depends(Unparsed(schemas.ChallengeTerms))],
    state: State,
) -> schemas.ChangedChallenge:
    """Make a version the challenger, or change its share

    Without a share it decides nothing. Every worker follows within two seconds.
    """
    terms = bodies.parse_as(schemas.ChallengeTerms, body or b"{}")
    asked = version, caller, terms.share, terms.acceptance
    changed = await asyncio.to_thread(promotion.challenge, state.store, state.settings, *asked)
    return await _follow_challenge(state, *changed)


@router.delete("/models/challenger", responses=_NO_STORE)
async def end_challenge(caller: AdminRole, state: State) -> schemas.ChangedChallenge:
    """End the challenge, if there is one"""
    changed = await asyncio.to_thread(state.store.end_challenge, caller)
    return await _follow_challenge(state, changed, [])


@router.post("/halt", responses=_NO_STORE)
async def halt(caller: AdminRole, state: State) -> schemas.LiveState:
    """Refer every application"""
    return await _switch(state, True, caller)


@router.post("/resume", responses=_NO_STORE)
async def resume(caller: AdminRole, state: State) -> schemas.LiveState:
    """Decide automatically again"""
    return await _switch(state, False, caller)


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
    caller: AdminRole, body: Annotated[bytes, Depends(Unparsed(Recalibration))], state: State
) -> Recalibrated:
    """Refit the champion's calibration and policy on outcomes, as a new version

    The model is not refitted. Nothing live changes unless `promote` is true, and a version that
    meets an objection is not promoted.
    """
    if state.recalibrating.locked():
        raise BusyError("Another recalibration is running. Try again when it ends.")
    async with state.recalibrating:
        # Read now, since a rollback may come while the child process starts.
        champion = (await asyncio.to_thread(state.store.summary)).name
        result = await child_process.run(state.store, champion, body, caller)
    await state.watcher.refresh()
    return Recalibrated(**result)


async def _change(
    state: State, change: Callable[..., tuple[StoreState, promotion.Impact]], *asked: object
) -> schemas.ChangedChampion:
    changed, impact = await asyncio.to_thread(change, state.store, state.settings, *asked)
    await state.watcher.refresh()
    return schemas.ChangedChampion(**changed.describe(), impact=impact)


async def _follow_challenge(
    state: State, changed: StoreState, warnings: list[str]
) -> schemas.ChangedChallenge:
    """Returns once the change holds in this worker."""
    await state.watcher.read_state()
    await state.watcher.load_challenger()
    await asyncio.sleep(state.watcher.challenger.seconds_until_open())
    found = changed.describe() | changed.describe_challenge()
    return schemas.ChangedChallenge(**found, warnings=warnings)


async def _switch(state: State, halted: bool, caller: str) -> schemas.LiveState:
    changed = await asyncio.to_thread(state.store.set_halted, halted, caller)
    await state.watcher.read_state()
    return schemas.LiveState(**changed.describe())
