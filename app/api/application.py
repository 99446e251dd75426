"""Builds the FastAPI application of one worker."""

from functools import lru_cache, partial
from typing import Any, NoReturn

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from app.api.middleware import CallMiddleware
from app.api.openapi import build_document
from app.api.routers import decisions, models, monitoring, outcomes, review
from app.api.routing import GuardedRoute
from app.api.state import AppState
from app.api.v2 import router as v2
from app.console.routes import PAGES

ROUTERS = (
    decisions.router,
    v2.router,
    v2.probes,
    outcomes.router,
    review.router,
    models.router,
    monitoring.router,
)
ROUTES = [route for own in ROUTERS for route in own.routes if isinstance(route, GuardedRoute)]


def build_service(state: AppState) -> FastAPI:
    # FastAPI's own /docs would load Swagger UI from the internet.
    build = partial(FastAPIOffline, static_url="/docs/assets") if state.settings.docs else FastAPI
    service = build(
        title="SCARF",
        openapi_url="/openapi.json" if state.settings.docs else None,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers={HTTPException: _pass_on, RequestValidationError: _pass_on},
        # Its records hold the messages of exceptions, which may quote an applicant.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    for router in ROUTERS:
        service.include_router(router)
    service.router.routes.extend(PAGES)
    service.add_middleware(CallMiddleware, state)
    document_of = lru_cache(maxsize=1)(partial(build_document, ROUTES, state.access))

    def openapi() -> dict[str, Any]:
        return document_of(state.watcher.champion.version if state.watcher.champion else None)

    service.openapi = openapi  # type: ignore[method-assign]
    return service


async def _pass_on(_: Request, error: Exception) -> NoReturn:
    """To `CallMiddleware`, which answers every error alike."""
    raise error
