"""A sign-in to the console. Its cookie says who it is, and `session_files` whether it has ended."""

import hmac
import secrets
import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Mapping
from typing import NamedTuple, Self

import orjson

from app.access.callers import Caller, group_member, key_of
from app.settings import Settings


class Session(NamedTuple):
    """`key` comes from the token, or from the provider's secret, so changing that ends it.

    `terms` are the cookie's, and are empty for a token that came in a header.
    """

    caller: Caller
    key: bytes
    terms: str = ""

    @classmethod
    def begin(cls, caller: Caller, key: bytes, groups: list[str] | None = None) -> Self:
        """`groups` are those of a person whom the provider signed in."""
        member = orjson.dumps([caller.name, groups]) if groups else b""
        nonce = secrets.token_hex(16)
        return cls(caller, key, f"{int(time.time())}.{nonce}.{packed(member)}")

    @classmethod
    def of_cookie(
        cls, cookie: str, holders: Mapping[bytes, Caller], settings: Settings
    ) -> Self | None:
        """The cookie does not name a token, so each is tried. Roles are those of today."""
        terms = cookie.rpartition(".")[0]
        for key, caller in holders.items():
            if _is_same(_cookie(key, terms), cookie):
                return cls(caller, key, terms)
        if settings.oidc_issuer and _is_same(_cookie(key := provider_key(settings), terms), cookie):
            name, groups = orjson.loads(unpacked(terms.rpartition(".")[2]))
            return cls(group_member(name, groups, settings), key, terms)
        return None

    @property
    def began(self) -> int:
        return int(self.terms.partition(".")[0])

    @property
    def cookie(self) -> str:
        return _cookie(self.key, self.terms)

    @property
    def csrf_token(self) -> str:
        return sign(self.key, "form", self.terms)

    def issued(self, csrf_token: str) -> bool:
        return _is_same(self.csrf_token, csrf_token)


def provider_key(settings: Settings) -> bytes:
    secret = settings.oidc_client_secret.get_secret_value()
    return key_of(f"{settings.oidc_issuer} {settings.oidc_client_id} {secret}".encode())


def sign(key: bytes, purpose: str, text: str) -> str:
    return hmac.digest(key, f"{purpose}:{text}".encode(), "sha256").hex()


def packed(content: bytes) -> str:
    """As text that a cookie or a file's name can hold."""
    return urlsafe_b64encode(content).decode().rstrip("=")


def unpacked(text: str) -> bytes:
    return urlsafe_b64decode(f"{text}==")


def _cookie(key: bytes, terms: str) -> str:
    return f"{terms}.{sign(key, 'cookie', terms)}"


def _is_same(expected: str, offered: str) -> bool:
    return hmac.compare_digest(expected.encode(), offered.encode())
