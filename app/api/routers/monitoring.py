"""Health, and what the monitor sees, as JSON and as metrics."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse

from app.api import schemas
from app.api.dependencies import AdminRole, CalledProduct, WholeService
from app.api.errors import problems
from app.api.routing import GuardedRoute
from app.monitoring.challenger import Overview
from app.monitoring.metrics import CONTENT_TYPE

router = APIRouter(route_class=GuardedRoute)
liveness = APIRouter(route_class=GuardedRoute)
scraping = APIRouter(route_class=GuardedRoute)  # of every product, so only at the root


@router.get("/monitor", responses=problems({503: "No model or ledger."}))
async def monitor(_: AdminRole, product: CalledProduct) -> Overview:
    """Drift, missingness and the certificate's live state, and the same of a challenger"""
    return await product.health.overview()


@scraping.get("/metrics", response_class=PlainTextResponse)
async def metrics(service: WholeService) -> Response:
    """Prometheus metrics, summed over all workers"""
    return Response(await service.scrape(), media_type=CONTENT_TYPE)


@liveness.get("/health/live")
async def live() -> schemas.Alive:
    """Whether the process answers"""
    return schemas.Alive(status="alive")


@router.get("/health/ready", responses=problems({503: "Not ready."}))
async def ready(product: CalledProduct) -> schemas.Ready:
    """Whether a champion is loaded and the ledger can be written"""
    name, halted = await product.health.require_ready(), product.watcher.halted
    warning = product.health.warning
    return schemas.Ready(status="ready", model_version=name, halted=halted, warning=warning)
