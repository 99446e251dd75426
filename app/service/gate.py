"""What every call goes through: token, body limit, handler, problem document, metrics, log."""

import asyncio
import time

from starlette.types import Receive, Scope, Send

from app import limits
from app.errors import MalformedBodyError, TooLargeError, UnavailableError
from app.service.endpoint import Call, Endpoint
from app.service.parts import Parts
from app.service.replies import Reply, naming_request, problem_for
from app.service.request_ids import HEADER, request_id_for

BODY_SECONDS = 120
_TOLD_TO_CACHES = (b"cache-control", b"no-store")


class BodyBudget:
    """Bounds the memory that large bodies take together. Small ones are always let in."""

    def __init__(self) -> None:
        self.held = 0


class Gate:
    """One endpoint as a plain ASGI app."""

    def __init__(self, endpoint: Endpoint, parts: Parts, budget: BodyBudget) -> None:
        self._endpoint, self._parts, self._budget = endpoint, parts, budget
        self._is_bulk = endpoint.max_body > limits.APPLICATION_BYTES

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, endpoint, parts = time.perf_counter(), self._endpoint, self._parts
        headers: dict[bytes, bytes] = dict(scope["headers"])
        request_id = request_id_for(headers.get(HEADER))
        reserved, caller = 0, "unknown"
        try:
            caller = parts.access.admit(endpoint.role, headers.get(b"authorization", b""))
            body = b""
            if endpoint.max_body:
                reserved = self._reserve(headers)
                body = await self._read(receive)
            reply = await endpoint.handler(Call(parts, scope, caller, body))
        except Exception as error:
            reply = problem_for(error, request_id)
        finally:
            self._budget.held -= reserved
        if reply.status >= 400:
            reply = naming_request(reply, request_id, endpoint.path)
        seconds = time.perf_counter() - started
        parts.metrics.count_request(endpoint.path, reply.status, seconds)
        await send_reply(reply, request_id, send)
        if endpoint.role or reply.status >= 400:  # probes and scrapes would drown the rest
            parts.log_call(request_id, endpoint.path, reply.status, seconds, caller)

    def _reserve(self, headers: dict[bytes, bytes]) -> int:
        """A body of undeclared length is taken to be as large as the route allows."""
        undeclared = self._endpoint.max_body if b"transfer-encoding" in headers else 0
        size = int(headers.get(b"content-length", undeclared))
        self._check_size(size)
        if size <= limits.APPLICATION_BYTES:
            return 0
        if self._budget.held + size > limits.HELD_BYTES:
            raise UnavailableError("Too many large calls are under way. Try again shortly.")
        self._budget.held += size
        return size

    async def _read(self, receive: Receive) -> bytes:
        if not self._is_bulk:  # which holds no budget, and is spared the cost of a timer
            return await self._read_to_end(receive)
        try:
            async with asyncio.timeout(BODY_SECONDS):
                return await self._read_to_end(receive)
        except TimeoutError:
            raise MalformedBodyError(f"The body took over {BODY_SECONDS} s to arrive.") from None

    async def _read_to_end(self, receive: Receive) -> bytes:
        chunks, size = [], 0
        while True:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise MalformedBodyError("The caller left before the body had arrived.")
            chunks.append(message.get("body", b""))
            size += len(chunks[-1])
            self._check_size(size)
            if not message.get("more_body"):
                return b"".join(chunks)

    def _check_size(self, size: int) -> None:
        if size > self._endpoint.max_body:
            limit = limits.in_words(self._endpoint.max_body)
            raise TooLargeError(f"The body is over this route's limit of {limit}. Send less.")


async def send_reply(reply: Reply, request_id: str, send: Send) -> None:
    headers = [
        (b"content-type", reply.content_type),
        (b"content-length", b"%d" % len(reply.body)),
        _TOLD_TO_CACHES,
        (HEADER, request_id.encode()),
        *reply.headers,
    ]
    await send({"type": "http.response.start", "status": reply.status, "headers": headers})
    await send({"type": "http.response.body", "body": reply.body})
