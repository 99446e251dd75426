"""Signing in and out."""

import re

from starlette.datastructures import Headers, QueryParams
from starlette.responses import Response

from app.console.case import case_page
from app.console.guard import COOKIE
from app.console.queue import Filters
from app.console.sessions import Session
from app.console.visit import HOME, SIGN_IN, Visit, redirect
from app.product.lineup import ALONE, NAME

_OWN_PAGE = re.compile(
    rf"(/products/(?P<product>{NAME}))?{HOME}(?!/sign-)"
    r"(/cases/(?P<case>[\w-]+)|(/[\w-]+)*)(\?(?P<query>[!-~]*))?",
    re.ASCII,
)


async def show_sign_in(visit: Visit) -> Response:
    onward = _own_page(visit.asked("next"))[0]
    if visit.session and visit.session.caller.holds("review"):
        return redirect(onward)
    has_ended = COOKIE in visit.request.cookies
    return await visit.show("sign_in", next=onward, problem="ended" if has_ended else None)


async def sign_in(visit: Visit) -> Response:
    onward = _own_page(visit.form.get("next", ""))
    session = Session.of_token(visit.service.access, visit.form.get("token", ""))
    if session is None or not session.caller.holds("review"):
        status, problem = (403, "role") if session else (401, "unknown")
        visit.session = None
        return await visit.show("sign_in", status, next=onward[0], problem=problem)
    visit.session = session.begun()
    visit.addressed = visit.service.products.get(onward["product"] or ALONE)
    # The last session may have ended while a verdict was being typed.
    if visit.draft and visit.addressed and onward["case"]:
        filters = Filters.of(QueryParams(onward["query"] or ""))
        response = await case_page(visit, onward["case"], filters, problem="unsent")
    else:
        response = redirect(onward[0])
    # Lax, so that a link to a case from the lender's own system finds the reviewer signed in.
    secure = _is_https(visit.request.headers)
    response.set_cookie(
        COOKIE, visit.session.cookie, path=_cookie_path(visit), secure=secure, httponly=True
    )
    return response


async def sign_out(visit: Visit) -> Response:
    response = redirect(SIGN_IN)
    response.delete_cookie(COOKIE, path=_cookie_path(visit), httponly=True)
    return response


def _cookie_path(visit: Visit) -> str:
    return HOME if visit.service.alone else "/"


def _own_page(wanted: str) -> re.Match[str]:
    """Any other address gives way to the queue's."""
    page = _OWN_PAGE.fullmatch(wanted) or _OWN_PAGE.fullmatch(HOME)
    assert page is not None
    return page


def _is_https(headers: Headers) -> bool:
    """A false claim only makes the claimant's own cookie stricter, so any of these is believed."""
    claims = headers.get("origin", ""), headers.get("x-forwarded-proto", "")
    forwarded = headers.get("forwarded", "").lower().replace('"', "")
    return any(claim.lower().startswith("https") for claim in claims) or "proto=https" in forwarded
