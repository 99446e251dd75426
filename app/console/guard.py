"""What stands before every page: the sign-in, the role, the checks on forms, and the headers."""

from collections.abc import Awaitable, Callable

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from app.access.callers import key_of
from app.access.sessions import Session
from app.access.tokens import is_from_another_site
from app.api.errors import status_of
from app.api.middleware import call_of
from app.console.forms import read_form
from app.console.visit import HOME, SIGN_IN, Visit, redirect
from app.errors import log_fault
from app.settings import Role

COOKIE = "scarf_session"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # under no-referrer, a form's Origin would be null
    "Cross-Origin-Resource-Policy": "same-origin",
}
Handler = Callable[[Visit], Awaitable[Response]]


class Page(Route):
    """A route of the console. With no `role`, anyone may ask for it."""

    def __init__(self, method: str, path: str, role: Role | None, handler: Handler) -> None:
        super().__init__(path, self._answer, methods=[method], include_in_schema=False)
        self.method, self.role, self._handler = method, role, handler

    async def _answer(self, request: Request) -> Response:
        call = call_of(request.scope)
        call.route, call.is_logged = self.path, self.role is not None or self.method == "POST"
        visit = Visit(request, call.service, call.addressed)
        try:
            response = await self._refusal(visit) or await self._handler(visit)
        except Exception as error:
            if (status := status_of(error)) == 500:
                log_fault("showing a page", error)
            response = await visit.show("failure", status, kind=status, detail=str(error))
        if visit.session:
            call.caller = visit.caller
        if response.status_code == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    async def _refusal(self, visit: Visit) -> Response | None:
        is_post, is_open = self.method == "POST", visit.takes_tokens or visit.service.provider
        if (self.role or self.path == SIGN_IN) and not is_open:
            return await visit.show("failure", 403, kind="closed")
        if self.role:
            visit.session = await live_session(visit) or await _session_of_token(visit)
        if is_post:
            if is_from_another_site(visit.call.headers):
                return await visit.show("failure", 403, kind="another site")
            visit.form = await read_form(visit.request, is_known=visit.session is not None)
        if self.role is None:
            return None
        if visit.session is None:
            return await _ask_to_sign_in(visit)
        if not visit.caller.holds(self.role):
            return await visit.show("failure", 403, kind="role")
        if is_post and not visit.session.issued(visit.form.get("csrf", "")):
            return await visit.show("failure", 403, kind="stale form")
        return None


def cookie_session(visit: Visit) -> Session | None:
    """The one that the browser's cookie was made for, although it may have ended."""
    cookie, service = visit.request.cookies.get(COOKIE), visit.service
    return Session.of_cookie(cookie, service.access.holders, service.settings) if cookie else None


async def live_session(visit: Visit) -> Session | None:
    session = cookie_session(visit)
    return session if session and await visit.service.sessions.use(session) else None


async def _session_of_token(visit: Visit) -> Session | None:
    """After the cookie, since a proxy may send an Authorization of its own."""
    holder = await visit.call.holder()
    return Session(holder, key_of(visit.call.token)) if holder else None


async def _ask_to_sign_in(visit: Visit) -> Response:
    if visit.request.method == "POST":
        return await visit.show("sign_in", 401, next=visit.here, problem="ended")
    if visit.call.token:
        return await visit.show("sign_in", 401, next=visit.here, problem="unknown")
    return redirect(SIGN_IN, next=visit.here if visit.here != HOME else None)
