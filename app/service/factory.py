"""Builds the ASGI app from its parts."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from app.service.endpoint import Endpoint
from app.service.gate import BodyBudget, Gate
from app.service.openapi import build_document
from app.service.parts import Parts
from app.service.replies import Reply, naming_request, problem, problem_for
from app.service.request_ids import HEADER, request_id_for
from app.service.routes import decide, health, inference, ledger, models, monitor, recalibrate

ENDPOINTS = (
    *decide.ENDPOINTS,
    *inference.ENDPOINTS,
    *ledger.ENDPOINTS,
    *models.ENDPOINTS,
    *recalibrate.ENDPOINTS,
    *monitor.ENDPOINTS,
    *health.ENDPOINTS,
)
_UNROUTED = {
    404: "There is no such route. /docs lists them.",
    405: "This route takes another method, which the Allow header names.",
}


def create_app(parts: Parts, endpoints: Sequence[Endpoint] = ENDPOINTS) -> FastAPI:
    return _Service(parts, endpoints)


class _Service(FastAPI):
    def __init__(self, parts: Parts, endpoints: Sequence[Endpoint]) -> None:
        super().__init__(
            title="SCARF",
            openapi_url="/openapi.json" if parts.settings.docs else None,
            redoc_url=None,
            redirect_slashes=False,
            lifespan=lambda _: parts.running(),
            exception_handlers={HTTPException: self._unrouted, Exception: self._fault},
        )
        self._parts = parts
        self._document = lru_cache(maxsize=1)(
            lambda version: build_document(endpoints, parts.access, version)
        )
        self._fixed_paths: dict[tuple[str, str], Gate] = {}
        budget = BodyBudget()
        for endpoint in endpoints:
            gate = Gate(endpoint, parts, budget)
            self.router.routes.append(Route(endpoint.path, gate, methods=[endpoint.method]))
            if "{" not in endpoint.path:
                self._fixed_paths[endpoint.method, endpoint.path] = gate

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A gate needs none of the framework's layers, so a fixed path goes straight to its own.
        if scope["type"] == "http" and (
            gate := self._fixed_paths.get((scope["method"], scope["path"]))
        ):
            await gate(scope, receive, send)
        else:
            await super().__call__(scope, receive, send)

    def openapi(self) -> dict[str, Any]:
        champion = self._parts.watch.champion
        return self._document(champion.version if champion else None)

    async def _unrouted(self, request: Request, error: HTTPException) -> Response:
        status, request_id = error.status_code, _request_id(request)
        self._parts.metrics.count_request("other", status, 0)
        self._parts.log_call(request_id, "other", status, 0, "unknown")
        reply = problem(status, _UNROUTED.get(status, error.detail))
        return _response(reply, request_id, request.scope["path"], error.headers)

    async def _fault(self, request: Request, error: Exception) -> Response:
        request_id = _request_id(request)
        return _response(problem_for(error, request_id), request_id, request.scope["path"])


def _request_id(request: Request) -> str:
    return request_id_for(dict(request.headers.raw).get(HEADER))


def _response(
    reply: Reply, request_id: str, path: str, headers: Mapping[str, str] | None = None
) -> Response:
    reply = naming_request(reply, request_id, path)
    headers = {**(headers or {}), HEADER.decode(): request_id}
    return Response(reply.body, reply.status, headers, reply.content_type.decode())
