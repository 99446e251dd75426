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
from app.monitoring.gauges import champion_gauges, monitor_gauges, window_gauges
from app.monitoring.metrics import CONTENT_TYPE
from app.monitoring.monitor import Snapshot
from app.monitoring.probe import Probe

Result = TypeVar("Result")

router = APIRouter(route_class=GuardedRoute)


@router.get("/monitor", responses=problems({503: "No model or ledger."}))
async def monitor(_: AdminRole, state: State) -> Snapshot:
    """Drift, missingness and the certificate's live state"""
    return await state.snapshot.ask()


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(state: State) -> Response:
    """Prometheus metrics, summed over all workers"""
    writable, recent, snapshot = await asyncio.gather(
        _if_it_answers(state.ledger_writable),
        _if_it_answers(state.recent_counts),
        _if_it_answers(state.snapshot),
    )
    watcher = state.watcher
    name = watcher.champion.version.name if watcher.champion else None
    gauges = [
        *champion_gauges(name, not watcher.warning, watcher.halted),
        *window_gauges(recent, bool(writable)),
        *monitor_gauges(snapshot),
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
    return schemas.Ready(
        status="ready", model_version=name, halted=watcher.halted, warning=watcher.warning
    )


async def _if_it_answers(probe: Probe[Result]) -> Result | None:
    try:
        return await probe.ask()
    except Exception as error:
        if not isinstance(error, UnavailableError):
            log_fault("monitoring", error)
        return None
