"""The class of every route. FastAPI alone would read any body, of any size, before any token."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any, get_args, get_type_hints

from fastapi import Request, Response, params
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.types import Receive

from app import bodies, limits
from app.api.dependencies import Requires, Unparsed
from app.api.middleware import call_of
from app.errors import MalformedBodyError, TooLargeError, UnavailableError

BODY_SECONDS = 120


class GuardedRoute(APIRoute):
    """Checks the token, then reads the body within its model's `max_bytes`, as strict JSON."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        super().__init__(path, endpoint, **options)
        hints = get_type_hints(endpoint, include_extras=True)
        hints.pop("return", None)
        marks = [*self.dependencies, *(mark for h in hints.values() for mark in get_args(h))]
        needs = [mark.dependency for mark in marks if isinstance(mark, params.Depends)]
        models = [need.model for need in needs if isinstance(need, Unparsed)]
        models += [h for h in hints.values() if isinstance(h, type) and issubclass(h, BaseModel)]
        self.method: str = min(self.methods or {"GET"})
        self.requires = next((n for n in needs if isinstance(n, Requires)), Requires(None))
        self.body_model: type[BaseModel] | None = models[0] if models else None
        if self.body_field and self.body_model is None:
            raise TypeError(f"{path} must take its body as one parameter of a pydantic model.")
        self.max_bytes: int = getattr(self.body_model, "max_bytes", limits.APPLICATION_BYTES)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def checked(request: Request, body: bytes) -> Response:
            document = None
            if self.body_field and self.body_model:
                document = await asyncio.to_thread(bodies.parse_as, self.body_model, body)
            return await handle(_ReadRequest(request, body, document))

        return partial(self.guard, handle=checked)

    async def guard(
        self, request: Request, handle: Callable[[Request, bytes], Awaitable[Response]]
    ) -> Response:
        call = call_of(request.scope)
        call.route = self.path
        self.requires.admit(request.scope)
        if self.body_model is None:
            return await handle(request, b"")
        # A body of undeclared length is taken to be as large as the route allows.
        undeclared = self.max_bytes if b"transfer-encoding" in call.headers else 0
        size = self._checked(int(call.headers.get(b"content-length", undeclared)))
        if self.max_bytes <= limits.APPLICATION_BYTES:  # which is spared the cost of a timer
            return await handle(request, await self._read(request.receive))
        size *= size > limits.APPLICATION_BYTES  # small bodies are always let in
        if call.state.held_bytes + size > limits.HELD_BYTES:
            raise UnavailableError("Too many large calls are under way. Try again shortly.")
        call.state.held_bytes += size
        try:
            return await handle(request, await self._read_in_time(request.receive))
        finally:
            call.state.held_bytes -= size

    async def _read_in_time(self, receive: Receive) -> bytes:
        try:
            async with asyncio.timeout(BODY_SECONDS):
                return await self._read(receive)
        except TimeoutError:
            raise MalformedBodyError(f"The body took over {BODY_SECONDS} s to arrive.") from None

    async def _read(self, receive: Receive) -> bytes:
        chunks, size = [], 0
        while True:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise MalformedBodyError("The caller left before the body had arrived.")
            chunks.append(message.get("body", b""))
            size = self._checked(size + len(chunks[-1]))
            if not message.get("more_body"):
                return b"".join(chunks)

    def _checked(self, size: int) -> int:
        if size > self.max_bytes:
            limit = limits.in_words(self.max_bytes)
            raise TooLargeError(f"The body is over this route's limit of {limit}. Send less.")
        return size


class _ReadRequest(Request):
    """Hands FastAPI a body that has been read, as JSON whatever its Content-Type said."""

    def __init__(self, request: Request, body: bytes, document: BaseModel | None) -> None:
        headers = [(b"content-type", b"application/json"), *request.scope["headers"]]
        super().__init__({**request.scope, "headers": headers}, request.receive)
        self._content, self._document = body, document

    async def body(self) -> bytes:
        return self._content

    async def json(self) -> BaseModel | None:
        return self._document
