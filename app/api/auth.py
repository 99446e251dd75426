"""Bearer tokens, and the roles that they hold."""

import hashlib
import hmac
from collections import defaultdict
from typing import Literal, NamedTuple

from app.errors import ForbiddenError, UnknownCallerError
from app.settings import Settings, split_reviewers, split_tokens

Role = Literal["decide", "outcomes", "review", "admin"]


class Caller(NamedTuple):
    """`name` is for the record: a reviewer's own, or a fingerprint of the token."""

    name: str
    roles: frozenset[Role] = frozenset()

    def holds(self, role: Role | None) -> bool:
        return role in self.roles or "admin" in self.roles

    def require(self, role: Role | None) -> None:
        if not self.holds(role):
            raise ForbiddenError(f"This token does not have the {role} role.")


UNKNOWN, _ANONYMOUS = Caller("unknown"), Caller("anonymous")


def signing_key(token: str) -> bytes:
    """For the console's cookies. It is not the digest, of which records show a part."""
    return hmac.digest(token.encode(), b"console session", "sha256")


class Access:
    """`callers` are by the SHA-256 of their token. `signers` may sign in, and are by their key."""

    def __init__(self, settings: Settings, on_loopback: bool) -> None:
        names = {token: name for name, token in split_reviewers(settings.review_token)}
        given: dict[Role, list[str]] = {
            "decide": split_tokens(settings.decide_token),
            "outcomes": split_tokens(settings.outcomes_token),
            "review": list(names),
            "admin": split_tokens(settings.admin_token),
        }
        self._open_role = "decide" if on_loopback and not given["decide"] else None
        roles: dict[str, set[Role]] = defaultdict(set)
        for role, tokens in given.items():
            for token in tokens:
                roles[token].add(role)
        self.callers: dict[bytes, Caller] = {}
        self.signers: dict[bytes, Caller] = {}
        for token, held in roles.items():
            digest = hashlib.sha256(token.encode()).digest()
            name = names.get(token, f"token:{digest[:4].hex()}")
            self.callers[digest] = caller = Caller(name, frozenset(held))
            if caller.holds("review"):
                self.signers[signing_key(token)] = caller

    def needs_token(self, role: Role | None) -> bool:
        return role is not None and role != self._open_role

    def holder_of(self, token: bytes) -> Caller | None:
        # Digests have one length, and all are compared, so timing reveals nothing of a token.
        offered = hashlib.sha256(token.strip()).digest()
        found = [
            caller for key, caller in self.callers.items() if hmac.compare_digest(key, offered)
        ]
        return found[0] if found else None

    def admit(self, role: Role | None, authorization: bytes, other: Role | None = None) -> Caller:
        """Where no token is needed, one that is sent still counts, since an admin may see more."""
        scheme, _, token = authorization.partition(b" ")
        caller = self.holder_of(token) if scheme.lower() == b"bearer" else None
        if not self.needs_token(role):
            return caller or _ANONYMOUS
        if caller is None:
            raise UnknownCallerError(
                "Send `Authorization: Bearer TOKEN`, with a token from the service's "
                f"SCARF_{str(role).upper()}_TOKEN. A role with no token set is closed."
            )
        if other not in caller.roles:
            caller.require(role)
        return caller
