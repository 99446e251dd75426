"""The people and programs that the settings name, and the roles that they hold."""

import hashlib
import hmac
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from app import limits
from app.errors import ForbiddenError
from app.settings import CONSOLE_ROLES, ROLES, Role, Settings, split_groups
from scarf_core.errors import SettingsError


class Caller(NamedTuple):
    """`name` is for the record: the holder's own, or else a fingerprint of the token."""

    name: str
    roles: frozenset[Role] = frozenset()

    @property
    def is_admin(self) -> bool:
        return "admin" in self.roles

    def holds(self, role: Role | None) -> bool:
        return role in self.roles or self.is_admin or (role == "review" and "senior" in self.roles)

    def require(self, role: Role | None) -> None:
        if not self.holds(role):
            raise ForbiddenError(f"This token does not have the {role} role.")


UNKNOWN, ANONYMOUS = Caller("unknown"), Caller("anonymous")


def key_of(secret: bytes) -> bytes:
    """Stands for a token, and signs its cookies. It is not the digest that a record shows."""
    return hmac.digest(secret, b"console session", "sha256")


def token_holders(settings: Settings) -> dict[bytes, Caller]:
    """By the key of each token. Refuses tokens that would make the service or its record unsafe."""
    roles: dict[str, set[Role]] = defaultdict(set)
    names: dict[str, str] = {}
    for role in ROLES:
        setting = f"SCARF_{role.upper()}_TOKEN"
        for name, token in settings.tokens_of(role):
            if len(token) < limits.SHORTEST_TOKEN:
                raise SettingsError(
                    f"{setting} has a token of under {limits.SHORTEST_TOKEN} characters, which "
                    "could be guessed. Make one with `openssl rand -hex 32`."
                )
            if name and names.setdefault(token, name) != name:
                raise SettingsError(f"{setting} gives one token to two names. Give each their own.")
            roles[token].add(role)
    if settings.second_approver and any(t not in names for _, t in settings.tokens_of("admin")):
        raise SettingsError(
            "SCARF_SECOND_APPROVER must tell admins apart, so write name:token for each in "
            "SCARF_ADMIN_TOKEN."
        )
    return {
        key_of(token.encode()): Caller(names.get(token) or _fingerprint(token), frozenset(held))
        for token, held in roles.items()
    }


def group_member(name: str, groups: Collection[str], settings: Settings) -> Caller:
    """A person whom the identity provider puts in these groups."""
    given = {role for group, role in split_groups(settings.oidc_groups) if group in groups}
    return Caller(name, frozenset(role for role in CONSOLE_ROLES if role in given))


def _fingerprint(token: str) -> str:
    return f"token:{hashlib.sha256(token.encode()).hexdigest()[:8]}"
