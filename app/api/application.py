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
from app.api.service import Service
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
ROUTES = [route for part in ROUTERS for route in part.routes if isinstance(route, GuardedRoute)]


def build_application(service: Service) -> FastAPI:
    # FastAPI's own /docs would load Swagger UI from the internet.
    build = partial(FastAPIOffline, static_url="/docs/assets") if service.settings.docs else FastAPI
    application = build(
        title="SCARF",
        openapi_url="/openapi.json" if service.settings.docs else None,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers={HTTPException: _pass_on, RequestValidationError: _pass_on},
        # Its records hold the messages of exceptions, which may quote an applicant.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    for router in ROUTERS:
        application.include_router(router)
    application.router.routes.extend(PAGES)
    application.add_middleware(CallMiddleware, service)
    document_of = lru_cache(maxsize=1)(partial(build_document, ROUTES, service.access))

    def openapi() -> dict[str, Any]:
        return document_of(
            service.product.watcher.champion.version if service.product.watcher.champion else None
        )

    application.openapi = openapi  # type: ignore[method-assign]
    return application


async def _pass_on(_: Request, error: Exception) -> NoReturn:
    """To `CallMiddleware`, which answers every error alike."""
    raise error
