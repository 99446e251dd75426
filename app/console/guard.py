"""What stands before every page: the sign-in, the role, the checks on forms, and the headers."""

from collections.abc import Awaitable, Callable

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from app.api.auth import Role
from app.api.errors import status_of
from app.api.middleware import call_of
from app.console.forms import is_from_another_site, read_form
from app.console.sessions import Session
from app.console.visit import HOME, SIGN_IN, Visit, redirect
from app.errors import log_fault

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
            visit.session = _session_of(visit)
            response = await self._refusal(visit) or await self._handler(visit)
        except Exception as error:
            if (status := status_of(error)) == 500:
                log_fault("showing a page", error)
            response = await visit.show("failure", status, kind=status, detail=str(error))
        if visit.session:
            call.caller = visit.session.caller
        if response.status_code == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
        response.headers.update(_HEADERS)
        return response

    async def _refusal(self, visit: Visit) -> Response | None:
        request, session, is_post = visit.request, visit.session, self.method == "POST"
        if (self.role or self.path == SIGN_IN) and not visit.service.access.signers:
            return await visit.show("failure", 403, kind="closed")
        if is_post:
            if is_from_another_site(request.headers):
                return await visit.show("failure", 403, kind="another site")
            visit.form = await read_form(request)
        if self.role is None:
            return None
        if session is None:
            return await _ask_to_sign_in(visit)
        if not session.caller.holds(self.role):
            return await visit.show("failure", 403, kind="role")
        if is_post and not session.issued(visit.form.get("csrf", "")):
            return await visit.show("failure", 403, kind="stale form")
        return None


def _session_of(visit: Visit) -> Session | None:
    """A proxy may send an Authorization of its own, so an unknown one leaves it to the cookie."""
    access, cookie = visit.service.access, visit.request.cookies.get(COOKIE)
    if (token := _bearer_token(visit)) and (session := Session.of_token(access, token)):
        return session
    return Session.of_cookie(access, cookie) if cookie else None


def _bearer_token(visit: Visit) -> str | None:
    scheme, _, token = visit.request.headers.get("authorization", "").partition(" ")
    return token if scheme.lower() == "bearer" else None


async def _ask_to_sign_in(visit: Visit) -> Response:
    if visit.request.method == "POST":
        return await visit.show("sign_in", 401, next=visit.here, problem="ended")
    if _bearer_token(visit):
        return await visit.show("sign_in", 401, next=visit.here, problem="unknown")
    return redirect(SIGN_IN, next=visit.here if visit.here != HOME else None)
