"""Signing in with a token, and signing out."""

import asyncio
import re
from contextlib import suppress
from functools import partial
from urllib.parse import urlencode

from starlette.responses import Response

from app import limits
from app.access.callers import key_of
from app.access.sessions import Session
from app.console.guard import COOKIE, cookie_session, live_session
from app.console.visit import HOME, SIGN_IN, Visit, redirect
from app.errors import SessionsUnavailableError, TooManyGuessesError, or_none
from app.ledger.events import NewEvent, log_event
from app.product.lineup import NAME
from app.product.product import Product

SIGNED_OUT = "scarf_signed_out"  # a cookie, which makes the provider ask who comes next
_OWN_PAGE = re.compile(
    rf"(/products/{NAME})?{HOME}(?!/sign-)(/cases/(?P<case>[\w-]+)|(/[\w-]+)*)(\?[!-~]*)?", re.ASCII
)
_PROBLEMS = "throttled", "no sessions"


async def show_sign_in(visit: Visit) -> Response:
    onward, session = own_page(visit.asked("next")), await live_session(visit)
    if session and session.caller.holds("review"):
        return redirect(onward)
    problem = "ended" if COOKIE in visit.request.cookies else None
    if visit.asked("problem") in _PROBLEMS:
        problem = visit.asked("problem")
    return await visit.show("sign_in", next=onward, problem=problem)


async def sign_in(visit: Visit) -> Response:
    """A token that may be right is answered by a redirect, so that Reload cannot send it again."""
    onward, token = (
        own_page(visit.form.get("next", "")),
        visit.form.get("token", "").strip().encode(),
    )
    try:
        holder = await visit.service.access.holder_of(visit.call.source, token)
    except TooManyGuessesError as error:
        if not error.is_wrong:
            return redirect(SIGN_IN, next=onward, problem="throttled")
        return await visit.show("sign_in", 429, next=onward, problem="throttled")
    if holder is None or not holder.holds("review"):
        status, problem = (403, "role") if holder else (401, "unknown")
        return await visit.show("sign_in", status, next=onward, problem=problem)
    return await enter(visit, Session.begin(holder, key_of(token)), onward)


async def enter(visit: Visit, session: Session, onward: str) -> Response:
    """Begins the session, in place of any that the browser had."""
    sessions, page, draft = visit.service.sessions, _OWN_PAGE.fullmatch(onward), b""
    # The last session may have ended while a verdict was being typed.
    if visit.draft and page and page["case"]:
        typed = [field for field in visit.form.multi_items() if field[0] in visit.draft._fields]
        draft = urlencode([*typed, ("case", page["case"])]).encode()
        onward += f"{'&' if '?' in onward else '?'}unsent=1"
    try:
        if earlier := cookie_session(visit):
            await sessions.end(earlier)
        await sessions.begin(session, draft)
    except SessionsUnavailableError:
        return redirect(SIGN_IN, problem="no sessions")
    visit.session, response = session, redirect(onward)
    set_cookie(visit, response, COOKIE, session.cookie)
    if SIGNED_OUT in visit.request.cookies:
        set_cookie(visit, response, SIGNED_OUT, "", 0)
    return response


async def sign_out(visit: Visit) -> Response:
    """It asks for no proof that its page is fresh, since a stale tab must sign out too."""
    if session := await live_session(visit):
        await visit.service.sessions.end(session)
        visit.session = session
        await release_holds(visit, visit.name)
    response = redirect(SIGN_IN)
    set_cookie(visit, response, COOKIE, "", 0)
    if visit.service.provider:
        set_cookie(visit, response, SIGNED_OUT, "1", 2 * limits.SESSION_SECONDS)
    return response


def set_cookie(
    visit: Visit, response: Response, name: str, value: str, seconds: int | None = None
) -> None:
    """Lax, so that a link to a case from the lender's own system finds the reviewer signed in."""
    path = HOME if visit.service.alone else "/"
    response.set_cookie(name, value, seconds, path=path, secure=is_https(visit), httponly=True)


def own_page(wanted: str) -> str:
    """Any other address gives way to the queue's."""
    return wanted if _OWN_PAGE.fullmatch(wanted) else HOME


def is_https(visit: Visit) -> bool:
    """A false claim only makes the claimant's own cookie stricter, so any of these is believed."""
    headers = visit.request.headers
    claims = headers.get("origin", ""), headers.get("x-forwarded-proto", "")
    forwarded = headers.get("forwarded", "").lower().replace('"', "")
    return any(claim.lower().startswith("https") for claim in claims) or "proto=https" in forwarded


async def release_holds(visit: Visit, name: str, event: NewEvent | None = None) -> None:
    """In each product, which also logs the `event`. A session ends without the ledger too."""

    def release(product: Product) -> None:
        product.holding.release(name)
        if event:
            log_event(product.ledger.database, event)

    releases = (
        or_none(product.on_ledger_thread(partial(release, product)), "ending a session")
        for product in visit.service.products.values()
    )
    with suppress(TimeoutError):
        await asyncio.wait_for(asyncio.gather(*releases), 1)
