"""Who is signed in. A session lives in its cookie alone, so every worker knows it."""

import hmac
import secrets
import time
from typing import NamedTuple, Self

from app import limits
from app.api.auth import Access, Caller, signing_key


class Session(NamedTuple):
    """`key` comes from the caller's token, so removing a token ends its sessions.

    `terms` are the cookie's expiry and nonce, and are empty for a token that came in a header.
    """

    caller: Caller
    key: bytes
    terms: str = ""

    @classmethod
    def of_token(cls, access: Access, token: str) -> Self | None:
        caller = access.holder_of(token.encode())
        return cls(caller, signing_key(token.strip())) if caller else None

    @classmethod
    def of_cookie(cls, access: Access, cookie: str) -> Self | None:
        """The cookie does not name its holder, so each key is tried."""
        terms = cookie.rpartition(".")[0]
        for key, caller in access.signers.items():
            session = cls(caller, key, terms)
            if _is_same(session.cookie, cookie):
                return session if time.time() < int(terms.partition(".")[0]) else None
        return None

    def begun(self) -> Self:
        expiry = int(time.time()) + limits.SESSION_SECONDS
        return self._replace(terms=f"{expiry}.{secrets.token_hex(12)}")

    @property
    def cookie(self) -> str:
        return f"{self.terms}.{self._sign('cookie')}"

    @property
    def csrf_token(self) -> str:
        return self._sign("form")

    @property
    def is_admin(self) -> bool:
        return "admin" in self.caller.roles

    def issued(self, csrf_token: str) -> bool:
        return _is_same(self.csrf_token, csrf_token)

    def _sign(self, purpose: str) -> str:
        return hmac.digest(self.key, f"{purpose}:{self.terms}".encode(), "sha256").hex()


def _is_same(expected: str, offered: str) -> bool:
    return hmac.compare_digest(expected.encode(), offered.encode())
