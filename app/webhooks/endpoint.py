"""The receiver, and one signed call to it. Only a service with webhooks imports this."""

import asyncio
import base64
import ssl
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple

import httpx
from standardwebhooks.webhooks import Webhook

from app.access.tokens import is_loopback_name
from app.settings import Settings
from scarf_core.errors import SettingsError

DEADLINE_SECONDS = 15.0
LEAST_SECRET_BYTES = 24
_UNAVAILABLE = (408, 429, 502, 503, 504)  # statuses that say nothing of the event itself


class Failure(NamedTuple):
    """`cause` is safe to log. A refusal is an answer that another event might not get."""

    cause: str
    is_refusal: bool = False


class Endpoint:
    def __init__(self, settings: Settings) -> None:
        url, secret = settings.webhook_url, settings.webhook_secret
        if not (url and secret):
            raise SettingsError("Set both SCARF_WEBHOOK_URL and SCARF_WEBHOOK_SECRET, or neither.")
        self._url = _read_url(url.get_secret_value())
        self._signer = Webhook(_read_secret(secret.get_secret_value()))

    @property
    def is_exposed(self) -> bool:
        """Whether calls may cross a network unencrypted."""
        return self._url.scheme == "http" and not is_loopback_name(self._url.host)

    async def post(self, message_id: str, payload: str) -> Failure | None:
        """It follows no redirect, and reads only the reply's head, whose size httpx bounds."""
        now, trust = datetime.now(UTC), await asyncio.to_thread(_system_trust)
        headers = {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(message_id, now, payload),
        }
        try:
            async with (
                asyncio.timeout(DEADLINE_SECONDS),  # httpx's own starts anew with each byte
                httpx.AsyncClient(verify=trust, trust_env=False, timeout=None) as client,
                client.stream("POST", self._url, content=payload, headers=headers) as reply,
            ):
                status = reply.status_code
        except TimeoutError:
            return Failure(f"no answer in {DEADLINE_SECONDS:g} seconds")
        except httpx.ConnectError as error:
            return Failure(f"no connection: {error}")
        except (httpx.HTTPError, OSError) as error:  # whose message may quote the URL
            return Failure(type(error).__name__)
        return None if reply.is_success else Failure(f"status {status}", status not in _UNAVAILABLE)


@cache
def _system_trust() -> ssl.SSLContext:
    return ssl.create_default_context()


def _read_url(text: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(text)
        is_whole = url.host and 0 < (url.port or 1) < 2**16 and " " not in text
        if url.scheme in ("http", "https") and is_whole:
            return url
    raise SettingsError("SCARF_WEBHOOK_URL must look like https://HOST/PATH or http://HOST/PATH.")


def _read_secret(text: str) -> bytes:
    with suppress(ValueError):
        encoded = text.removeprefix("whsec_").rstrip("=")
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
        if text.startswith("whsec_") and len(key) >= LEAST_SECRET_BYTES:
            return key
    raise SettingsError(
        f"SCARF_WEBHOOK_SECRET must be whsec_ and then at least {LEAST_SECRET_BYTES} random bytes "
        "in base64. Make one with `echo whsec_$(openssl rand -base64 32)`."
    )
