"""Answers the usual `POST /decide` straight from the HTTP parser.

A task, ASGI and FastAPI's layers would cost more than the decision. Any call that is unusual or has
no right token goes on to them, and to the route in `routers/decisions.py`, which replies alike.
"""

import asyncio
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from app import limits
from app.api.errors import problem_response
from app.api.middleware import Call, Headers
from app.api.routers import decisions
from app.api.service import Service
from app.serving.decider import Recorded, Result
from scarf_core.errors import ScarfError

_PATH = "/decide"
_UNUSUAL = frozenset((b"content-encoding", b"expect", b"transfer-encoding", b"upgrade"))
_JSON = (b"content-type", b"application/json")


@dataclass(slots=True)
class _Cycle:
    """Stands in for uvicorn's own, through which it queues later calls and drains a connection."""

    call: Call
    headers: Headers
    keep_alive: bool
    body: bytearray = field(default_factory=bytearray)
    response_started: bool = False
    response_complete: bool = False
    disconnected: bool = False
    message_event: ClassVar = asyncio.Event()  # which uvicorn sets, and nothing awaits


class FastPathProtocol(HttpToolsProtocol):
    cycle: Any

    def __init__(self, service: Service, **for_uvicorn: Any) -> None:
        super().__init__(**for_uvicorn)
        self._service = service

    def on_headers_complete(self) -> None:
        if call := self._usual_call():
            keep_alive = self.parser.get_http_version() != "1.0" and self.parser.should_keep_alive()
            self.cycle = _Cycle(call, self.headers, keep_alive)
        else:
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        if type(self.cycle) is _Cycle:
            self.cycle.body += body
        else:
            super().on_body(body)

    def on_message_complete(self) -> None:
        cycle = self.cycle
        if type(cycle) is not _Cycle:
            super().on_message_complete()
            return
        batcher = cycle.call.product.batcher
        try:
            batcher.require_room()
            submission = decisions.read(cycle.headers, bytes(cycle.body), is_batch=False)
            batcher.submit(submission, partial(self._answer, cycle))
        except Exception as error:
            self._answer(cycle, error)

    def _usual_call(self) -> Call | None:
        product = self._service.by_decide_path.get(self.url)
        if product is None or self.parser.get_method() != b"POST":
            return None
        call = Call(self._service, product, self.headers, self.client)
        is_usual = (
            _UNUSUAL.isdisjoint(call.headers)
            and call.declared_bytes <= limits.FAST_PATH_BYTES
            and (self.cycle is None or self.cycle.response_complete)
            and not (self.pipeline or self.flow.write_paused)
            and product.watcher.warm.is_set()
        )
        holder = self._service.access.recall(call.source, call.token)
        if not is_usual or (call.token and not holder):
            return None
        try:
            call.admit(holder, "decide")
        except ScarfError:
            return None
        call.route = _PATH
        return call

    def _answer(self, cycle: _Cycle, result: Result | Exception) -> None:
        call = cycle.call
        if isinstance(result, Recorded):
            status, body = 200, result.replies[0].encode()
            headers = [(b"content-length", b"%d" % len(body)), _JSON]
            if replayed := decisions.replay_headers(result):
                headers += [(n.lower().encode(), text.encode()) for n, text in replayed.items()]
        else:
            problem = problem_response(result, call.request_id, _PATH)
            status, headers, body = problem.status_code, problem.raw_headers, bytes(problem.body)
        headers = self.server_state.default_headers + headers + call.start_reply(status)
        if not cycle.keep_alive:
            headers.append((b"connection", b"close"))
        if not self.transport.is_closing():
            head = b"\r\n".join(map(b": ".join, headers))
            self.transport.write(b"".join((STATUS_LINE[status], head, b"\r\n\r\n", body)))
        cycle.body.clear()
        cycle.response_started = cycle.response_complete = True
        if not cycle.keep_alive:
            self.transport.close()
        self.on_response_complete()
        call.log()
