"""Bearer tokens, and the roles that they hold."""

import hashlib
import hmac
from typing import Literal

from app.errors import ForbiddenError, UnknownCallerError
from app.settings import Settings, split_tokens

Role = Literal["decide", "outcomes", "admin"]


class Access:
    def __init__(self, settings: Settings, on_loopback: bool) -> None:
        given: dict[Role, list[str]] = {
            "decide": split_tokens(settings.decide_token),
            "outcomes": split_tokens(settings.outcomes_token),
            "admin": split_tokens(settings.admin_token),
        }
        self._open_role = "decide" if on_loopback and not given["decide"] else None
        self._digests = [
            (hashlib.sha256(token.encode()).digest(), role)
            for role, tokens in given.items()
            for token in tokens
        ]

    def needs_token(self, role: Role | None) -> bool:
        return role is not None and role != self._open_role

    def admit(self, role: Role | None, authorization: bytes) -> str:
        """The caller's name for the record: a fingerprint of the token, never the token."""
        if not self.needs_token(role):
            return "anonymous"
        scheme, _, token = authorization.partition(b" ")
        # Digests have one length, and all are compared, so timing reveals nothing of a token.
        offered = hashlib.sha256(token.strip()).digest()
        held = [held for digest, held in self._digests if hmac.compare_digest(digest, offered)]
        if not held or scheme.lower() != b"bearer":
            raise UnknownCallerError(
                "Send `Authorization: Bearer TOKEN`, with a token from the service's "
                f"SCARF_{str(role).upper()}_TOKEN. A role with no token set is closed."
            )
        if role not in held and "admin" not in held:
            raise ForbiddenError(f"This token does not have the {role} role.")
        return f"token:{offered[:4].hex()}"
