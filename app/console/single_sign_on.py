"""The way to the identity provider, and back."""

import logging
import re
import secrets
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from starlette.responses import RedirectResponse, Response

from app.api.errors import status_of
from app.console.signing_in import SIGNED_OUT, enter, is_https, own_page, set_cookie
from app.console.visit import SIGN_IN, Visit
from app.errors import NotFoundError, ProviderUnavailableError, RefusedSignInError

if TYPE_CHECKING:
    from app.access.provider import Provider

START, CALLBACK = f"{SIGN_IN}/start", f"{SIGN_IN}/callback"
ATTEMPT_SECONDS = 600
_ATTEMPT = "scarf_attempt_"  # a cookie for each, so that two tabs can sign in at once
_MOST_ATTEMPTS = 5
_LONGEST_ADDRESS = 500


async def start(visit: Visit) -> Response:
    provider, onward = _provider(visit), own_page(visit.asked("next")[:_LONGEST_ADDRESS])
    seed, cookies = secrets.token_hex(16), visit.request.cookies
    try:
        address = await provider.address_for(seed, _callback(visit), SIGNED_OUT in cookies)
    except (ProviderUnavailableError, RefusedSignInError) as error:
        return await _refuse(visit, error, onward)
    response, kept = RedirectResponse(address, 303), f"{seed}.{quote(onward, safe='')}"
    set_cookie(visit, response, _ATTEMPT + provider.state_of(seed), kept, ATTEMPT_SECONDS)
    earlier = [name for name in cookies if re.fullmatch(f"{_ATTEMPT}[0-9a-f]+", name)]
    for name in earlier[:-_MOST_ATTEMPTS]:
        set_cookie(visit, response, name, "", 0)
    return response


async def come_back(visit: Visit) -> Response:
    provider, state = _provider(visit), visit.asked("state")
    seed, _, kept = visit.request.cookies.get(_ATTEMPT + state, "").partition(".")
    onward, is_ours = own_page(unquote(kept)), bool(seed) and provider.state_of(seed) == state
    visit.call.is_logged = True
    try:
        if not visit.asked("code"):
            raise RefusedSignInError("The provider did not sign you in.")
        if not is_ours:
            raise RefusedSignInError(
                "This sign-in has the wrong state. It was not begun in this browser, or has been "
                f"used, or is over {ATTEMPT_SECONDS // 60} minutes old."
            )
        session = await provider.session_for(seed, _callback(visit), visit.asked("code"))
        response = await enter(visit, session, onward)
    except (ProviderUnavailableError, RefusedSignInError) as error:
        response = await _refuse(visit, error, onward)
        # Or the provider would send the same person back at once.
        set_cookie(visit, response, SIGNED_OUT, "1", ATTEMPT_SECONDS)
    if is_ours:
        set_cookie(visit, response, _ATTEMPT + state, "", 0)
    return response


def _provider(visit: Visit) -> "Provider":
    if visit.service.provider is None:
        raise NotFoundError("Single sign-on is not set up. Sign in with a token.")
    return visit.service.provider


def _callback(visit: Visit) -> str:
    """A false host gains nothing, since the provider goes back only to one that it was given."""
    headers = visit.request.headers
    host = (headers.get("x-forwarded-host") or headers.get("host", "")).partition(",")[0].strip()
    return f"{'https' if is_https(visit) else 'http'}://{host}{CALLBACK}"


async def _refuse(visit: Visit, error: Exception, onward: str) -> Response:
    if isinstance(error, RefusedSignInError):
        logging.getLogger("scarf").warning("A sign-in was refused. %s", error)
    shown = {"next": onward, "problem": "provider", "detail": str(error)}
    return await visit.show("sign_in", status_of(error), **shown)
