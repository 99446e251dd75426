"""Builds the ASGI application of one worker, from one FastAPI application for each product."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import lru_cache, partial
from typing import Any, NoReturn

from fastapi import APIRouter, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from app.api.middleware import CallMiddleware, call_of
from app.api.openapi import build_document
from app.api.routers import (
    decisions,
    models,
    monitoring,
    notices,
    outcomes,
    products,
    record,
    review,
    servicing,
)
from app.api.routing import GuardedRoute
from app.api.service import Service, prefix_of
from app.api.v2 import router as v2
from app.console.routes import ENTRANCE, LOBBY, PAGES
from app.errors import ForbiddenError, UnknownCallerError
from app.product.product import Product
from model_store.proposals import ProposedError

ROUTERS = (
    decisions.router,
    v2.server,
    v2.router,
    v2.probes,
    outcomes.router,
    servicing.router,
    review.router,
    notices.router,  # ahead of the route that takes any path for an application's id
    record.router,
    models.router,
    monitoring.router,
    monitoring.liveness,
    monitoring.scraping,
)
ROUTES = [route for part in ROUTERS for route in part.routes if isinstance(route, GuardedRoute)]
_ROOT_ROUTERS = products.router, v2.server, monitoring.liveness, monitoring.scraping
_PRODUCT_PATH = re.compile(r"(/products/(?P<under>[^/]+))(/|$)|/v2/models/(?P<model>[^/]+)")


def build_application(service: Service) -> ASGIApp:
    if service.alone:
        return for_product(service, service.alone)
    root = for_no_product(service)
    by_name = {name: for_product(service, product) for name, product in service.products.items()}

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        named = _PRODUCT_PATH.match(scope["path"])
        if named and (application := by_name.get(named["under"] or named["model"])):
            await application({**scope, "root_path": named[1] or ""}, receive, send)
        else:
            await root(scope, receive, send)

    return dispatch


def for_no_product(service: Service) -> FastAPI:
    application = _with_routes(FastAPI, service, None, _ROOT_ROUTERS, openapi_url=None)
    application.router.routes.extend((*ENTRANCE, *LOBBY))
    return application


def for_product(service: Service, product: Product) -> FastAPI:
    routers = [part for part in ROUTERS if service.alone or part is not monitoring.scraping]
    routes = [route for route in ROUTES if any(route in part.routes for part in routers)]
    has_docs = service.settings.docs
    # FastAPI's own /docs would load Swagger UI from the internet.
    build = partial(FastAPIOffline, static_url="/docs/assets") if has_docs else FastAPI
    address = "/openapi.json" if has_docs else None
    application = _with_routes(build, service, product, routers, openapi_url=address)
    application.router.routes.extend((*ENTRANCE, *PAGES) if service.alone else PAGES)
    document_of = lru_cache(2)(partial(build_document, routes, service.access, prefix_of(product)))

    async def openapi(request: Request) -> Response:
        """A version's categories and typical values come from applicants, so they need a role."""
        call, champion, version = call_of(request.scope), product.watcher.champion, None
        with suppress(UnknownCallerError, ForbiddenError):
            call.admit(await call.holder(), "decide")
            version = champion.version if champion else None
        return JSONResponse(document_of(version))

    if address:  # ahead of FastAPI's own, which /docs needs to be named
        application.router.routes.insert(0, Route(address, openapi, include_in_schema=False))
    return application


def _with_routes(
    build: Any, service: Service, product: Product | None, routers: Sequence[APIRouter], **more: Any
) -> FastAPI:
    application: FastAPI = build(
        title="SCARF",
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers={
            HTTPException: _pass_on,
            RequestValidationError: _pass_on,
            ProposedError: _proposed,
        },
        # Its records hold the messages of exceptions, which may quote an applicant.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        **more,
    )
    # `include_router` would build each route again, on the event loop, at a first call.
    application.router.routes.extend(route for router in routers for route in router.routes)
    application.add_middleware(CallMiddleware, service, product)
    return application


async def _pass_on(_: Request, error: Exception) -> NoReturn:
    """To `CallMiddleware`, which answers every error alike."""
    raise error


async def _proposed(_: Request, error: ProposedError) -> Response:
    return JSONResponse(asdict(error.proposal), 202)
