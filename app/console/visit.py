"""One request to the console, and the pages that answer it."""

import asyncio
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from app.access.callers import Caller
from app.access.sessions import Session
from app.api.middleware import Call, call_of
from app.api.service import Service, prefix_of
from app.console.forms import Draft, Form
from app.product.product import Product

HOME, SIGN_IN = "/console", "/console/sign-in"


def home_of(product: Product | None) -> str:
    return prefix_of(product) + HOME


def address(path: str, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{path}?{given}" if given else path


def redirect(path: str, **query: object) -> Response:
    """Without a scheme or a host, which a proxy may have changed."""
    return RedirectResponse(address(path, **query), 303)


@dataclass
class Visit:
    request: Request
    service: Service
    addressed: Product | None
    session: Session | None = None
    form: Form = field(default_factory=Form)

    @property
    def product(self) -> Product:
        assert self.addressed is not None
        return self.addressed

    @property
    def home(self) -> str:
        return home_of(self.addressed)

    @property
    def is_admin(self) -> bool:
        return self.session is not None and self.caller.is_admin

    @property
    def call(self) -> Call:
        return call_of(self.request.scope)

    @property
    def caller(self) -> Caller:
        assert self.session is not None
        return self.session.caller

    @property
    def name(self) -> str:
        return self.caller.name

    @property
    def takes_tokens(self) -> bool:
        return any(holder.holds("review") for holder in self.service.access.holders.values())

    @property
    def draft(self) -> Draft | None:
        return Draft.of(self.form)

    @property
    def here(self) -> str:
        query = self.request.scope["query_string"].decode("latin-1")
        return f"{self.request.scope['path']}?{query}".removesuffix("?")

    def asked(self, name: str) -> str:
        return self.request.query_params.get(name, "")

    async def show(self, template: str, status: int = 200, **context: Any) -> Response:
        """Rendered on a thread, so that no decision waits for a page."""

        def render() -> bytes:
            from app.console.rendering import TEMPLATES  # a worker that only decides needs no Jinja

            page = TEMPLATES.get_template(f"{template}.html")
            return page.render(
                context, visit=self, address=address, home=self.home, home_of=home_of
            ).encode(errors="replace")

        return HTMLResponse(await asyncio.to_thread(render), status)
