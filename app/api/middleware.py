"""What every call gets: an id, a problem document if it fails, its metrics and a line of log."""

import asyncio
import re
import time
from contextlib import suppress

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app import limits
from app.access.callers import UNKNOWN, Caller
from app.access.guesses import Source
from app.access.tokens import bearer_token
from app.api.budget import Budget
from app.api.errors import new_request_id, problem_response
from app.api.service import Service
from app.errors import NotFoundError
from app.product.lineup import ALONE
from app.product.product import Product
from app.settings import Role

_SAFE_ID = re.compile(rb"[A-Za-z0-9._:=/+-]{1,128}")
_NEVER_WAITING = ("/live", "/ready", "/metrics", "/halt")  # ends of paths
_NO_PRODUCT = (
    "There is no such product or route. Each product's routes are under /products/NAME, and "
    "GET /products lists the names."
)
Headers = list[tuple[bytes, bytes]]
Peer = tuple[str, int] | None


class Call:
    """Kept in the ASGI scope. The route fills in its pattern, and admits the caller."""

    def __init__(
        self, service: Service, product: Product | None, headers: Headers, peer: Peer
    ) -> None:
        self.service, self.addressed, self.headers = service, product, dict(headers)
        self._name = product.name if product else ALONE
        self.route, self.caller = "other", UNKNOWN
        self.token = bearer_token(self.headers)
        # The nearest proxy writes the last address.
        forwarded = self.headers.get(b"x-forwarded-for", b"").rpartition(b",")[2].strip()
        self.source = Source(peer[0] if peer else "", forwarded[:64])
        self.is_logged = False  # probes and scrapes that succeed would drown the rest
        self.status, self._seconds, self._started = 0, 0.0, time.perf_counter()
        offered = self.headers.get(b"x-request-id")
        is_plain = offered and _SAFE_ID.fullmatch(offered)
        self.request_id = offered.decode() if offered and is_plain else new_request_id()

    @property
    def product(self) -> Product:
        """For a route that only a product's application has."""
        assert self.addressed is not None
        return self.addressed

    @property
    def budget(self) -> Budget:
        return self.service.budgets[self._name]

    @property
    def declared_bytes(self) -> int:
        """The parser allows any number of leading zeros, and `int` does not."""
        return int(self.headers.get(b"content-length", b"").strip().lstrip(b"0") or 0)

    async def holder(self) -> Caller | None:
        """Of its bearer token."""
        return await self.service.access.holder_of(self.source, self.token)

    def admit(self, holder: Caller | None, role: Role | None, other: Role | None = None) -> None:
        self.is_logged = role is not None
        self.caller = self.service.access.admit(holder, self.headers, role, other)

    def start_reply(self, status: int) -> Headers:
        """Counts the call, and gives the headers that every reply has."""
        self.status, self._seconds = status, time.perf_counter() - self._started
        if status >= 400 or self.route != "other":
            self.service.metrics[self._name].count_request(self.route, status, self._seconds)
        return [(b"cache-control", b"no-store"), (b"x-request-id", self.request_id.encode())]

    def log(self) -> None:
        log = self.service.log
        if (self.is_logged or self.status >= 400) and log and self.service.settings.log_calls:
            log.call(
                self.request_id,
                self.route,
                self.status,
                self._seconds,
                self.caller.name,
                self._name,
            )


def call_of(scope: Scope) -> Call:
    call: Call = scope["scarf.call"]
    return call


class CallMiddleware:
    def __init__(self, app: ASGIApp, service: Service, product: Product | None) -> None:
        self._app, self._service, self._product = app, service, product

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        call = Call(self._service, self._product, scope["headers"], scope.get("client"))
        scope["scarf.call"] = call
        if scope["method"] == "HEAD":  # the server keeps its own scope, and leaves the body out
            scope = {**scope, "method": "GET"}

        async def send_stamped(message: Message) -> None:
            if not call.status:
                message["headers"] = [*message["headers"], *call.start_reply(message["status"])]
            await send(message)

        warm = self._product.watcher.warm if self._product else None
        if warm and not warm.is_set() and not scope["path"].endswith(_NEVER_WAITING):
            # A caller that has just seen the service alive expects an answer, not a 503.
            with suppress(TimeoutError):
                await asyncio.wait_for(warm.wait(), limits.WARMING_SECONDS)
        try:
            await self._app(scope, receive, send_stamped)
        except Exception as error:
            if call.status:
                raise
            path = scope["path"].removeprefix(scope["root_path"])
            if self._product is None and getattr(error, "status_code", None) == 404:
                error = NotFoundError(_NO_PRODUCT)
            problem = problem_response(error, call.request_id, path)
            await problem(scope, receive, send_stamped)
        call.log()
