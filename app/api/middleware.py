"""What every call gets: an id, a problem document if it fails, its metrics and a line of log."""

import asyncio
import re
import time
from contextlib import suppress
from dataclasses import dataclass

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app import limits
from app.api.auth import UNKNOWN, Caller
from app.api.errors import new_request_id, problem_response
from app.api.state import AppState

_SAFE_ID = re.compile(rb"[A-Za-z0-9._:=/+-]{1,128}")
_NEVER_WAITING = ("/live", "/ready", "/metrics", "/halt")  # ends of paths


@dataclass(slots=True)
class Call:
    """Kept in the ASGI scope. The route fills in its pattern and the caller."""

    state: AppState
    headers: dict[bytes, bytes]
    route: str = "other"
    caller: Caller = UNKNOWN
    is_logged: bool = False  # probes and scrapes that succeed would drown the rest


def call_of(scope: Scope) -> Call:
    call: Call = scope["scarf.call"]
    return call


class CallMiddleware:
    def __init__(self, app: ASGIApp, state: AppState) -> None:
        self._app, self._state = app, state

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, state, status, seconds = time.perf_counter(), self._state, 0, 0.0
        call = scope["scarf.call"] = Call(state, dict(scope["headers"]))
        request_id = _request_id(call.headers.get(b"x-request-id"))
        if scope["method"] == "HEAD":  # the server keeps its own scope, and leaves the body out
            scope = {**scope, "method": "GET"}

        async def send_stamped(message: Message) -> None:
            nonlocal status, seconds
            if not status:
                status, seconds = message["status"], time.perf_counter() - started
                stamps = (b"cache-control", b"no-store"), (b"x-request-id", request_id.encode())
                message["headers"] = [*message["headers"], *stamps]
                if status >= 400 or call.route != "other":
                    state.metrics.count_request(call.route, status, seconds)
            await send(message)

        if not state.watcher.warm.is_set() and not scope["path"].endswith(_NEVER_WAITING):
            # A caller that has just seen the service alive expects an answer, not a 503.
            with suppress(TimeoutError):
                await asyncio.wait_for(state.watcher.warm.wait(), limits.WARMING_SECONDS)
        try:
            await self._app(scope, receive, send_stamped)
        except Exception as error:
            if status:
                raise
            await problem_response(error, request_id, scope["path"])(scope, receive, send_stamped)
        if (call.is_logged or status >= 400) and state.log and state.settings.log_calls:
            state.log.call(request_id, call.route, status, seconds, call.caller.name)


def _request_id(offered: bytes | None) -> str:
    """The caller's own id if it is plain and short, and otherwise a new one."""
    if offered and _SAFE_ID.fullmatch(offered):
        return offered.decode()
    return new_request_id()
