"""The class of every route. FastAPI alone would read any body, of any size, before any token."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any, get_args, get_type_hints

from fastapi import Request, Response, params
from fastapi.routing import APIRoute
from pydantic import BaseModel

from app import bodies, limits
from app.api.dependencies import Requires, Unparsed
from app.api.middleware import call_of
from app.errors import CompressedBodyError, MalformedBodyError, TooLargeError

# Some clients put their character set in Content-Encoding.
_UNCOMPRESSED = (b"", b"identity", b"utf-8")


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
        call.route = self.path_format
        if role := self.requires.role:
            call.admit(await call.holder(), role, self.requires.other)
        if self.body_model is None:
            return await handle(request, b"")
        budget, chunks, held = call.budget, [], 0
        # One application that comes in one piece goes straight to the queue, which is bounded.
        takes_many = self.max_bytes > limits.APPLICATION_BYTES
        declared = self._checked(call.declared_bytes)
        if takes_many:
            budget.require_room(declared, declared)
        try:
            is_coming = True
            while is_coming:  # for as long as the connection's sweep allows
                message = await request.receive()
                if message["type"] == "http.disconnect":
                    raise MalformedBodyError("The caller left before the body had arrived.")
                chunks.append(message.get("body", b""))
                size, is_coming = (
                    self._checked(held + len(chunks[-1])),
                    message.get("more_body", False),
                )
                if takes_many or is_coming:
                    budget.require_room(size - held, size)
                    budget.hold(size - held)
                    held = size
            body = b"".join(chunks)
            chunks.clear()
            return await handle(request, body)
        except MalformedBodyError:
            if call.headers.get(b"content-encoding", b"").lower() in _UNCOMPRESSED:
                raise
            raise CompressedBodyError(
                "The body has a Content-Encoding, and the service takes no compressed bodies. "
                "Turn compression of requests off.",
                "Content-Encoding",
            ) from None
        finally:
            budget.hold(-held)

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
