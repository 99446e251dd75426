"""Health, and what the monitor sees, as JSON and as metrics."""

import asyncio
from typing import TypeVar

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse

from app.api import schemas
from app.api.dependencies import AdminRole, State
from app.api.errors import problems
from app.api.routing import GuardedRoute
from app.errors import UnavailableError, log_fault
from app.monitoring.challenger import ChallengerView, Overview
from app.monitoring.gauges import challenger_gauges, champion_gauges, monitor_gauges, window_gauges
from app.monitoring.metrics import CONTENT_TYPE
from app.monitoring.probe import Probe

_NO_CHALLENGER = "The challenger cannot be loaded, so the champion decides all. The log says why."
Result = TypeVar("Result")

router = APIRouter(route_class=GuardedRoute)


@router.get("/monitor", responses=problems({503: "No model or ledger."}))
async def monitor(_: AdminRole, state: State) -> Overview:
    """Drift, missingness and the certificate's live state, and the same of a challenger"""
    snapshot, view = await state.snapshot.ask(), None
    if challenge := state.watcher.switch.state.challenger:
        late = ChallengerView.of(challenge, "It was not scored in time. Ask again.")
        view = await _if_it_answers(state.challenger_view) or late
    return Overview(**dict(snapshot), challenger=view)


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(state: State) -> Response:
    """Prometheus metrics, summed over all workers"""
    writable, recent, snapshot, challengers = await asyncio.gather(
        _if_it_answers(state.ledger_writable),
        _if_it_answers(state.recent_counts),
        _if_it_answers(state.snapshot),
        _if_it_answers(state.challenger_snapshot),
    )
    watcher = state.watcher
    name = watcher.champion.version.name if watcher.champion else None
    challenge = watcher.switch.state.challenger
    if challenge and challengers and challengers.model_version != challenge.version:
        challengers = None  # of the one that it has just replaced
    gauges = [
        *champion_gauges(name, not watcher.warning, watcher.halted),
        *window_gauges(recent, bool(writable)),
        *monitor_gauges(snapshot),
        *challenger_gauges(challenge, watcher.challenger.loaded is not None, challengers),
    ]
    return Response(await asyncio.to_thread(state.metrics.render, gauges), media_type=CONTENT_TYPE)


@router.get("/health/live")
async def live() -> schemas.Alive:
    """Whether the process answers"""
    return schemas.Alive(status="alive")


@router.get("/health/ready", responses=problems({503: "Not ready."}))
async def ready(state: State) -> schemas.Ready:
    """Whether a champion is loaded and the ledger can be written"""
    watcher = state.watcher
    name = watcher.require().version.name
    await state.ledger_writable.ask()
    warning = watcher.warning or (_NO_CHALLENGER if watcher.challenger.problem else None)
    return schemas.Ready(status="ready", model_version=name, halted=watcher.halted, warning=warning)


async def _if_it_answers(probe: Probe[Result]) -> Result | None:
    try:
        return await probe.ask()
    except Exception as error:
        if not isinstance(error, UnavailableError):
            log_fault("monitoring", error)
        return None
