"""Tells who holds a bearer token, and admits a call."""

import ipaddress
from collections.abc import Mapping
from functools import lru_cache

from app.access.callers import ANONYMOUS, Caller, key_of, token_holders
from app.access.guesses import Guesses, Source
from app.errors import TooManyGuessesError, UnknownCallerError
from app.settings import Role, Settings

RawHeaders = Mapping[bytes, bytes]
_MOST_REMEMBERED = 4096
_OF_PROXIES = frozenset(
    (
        b"forwarded",
        b"via",
        b"x-real-ip",
        b"x-forwarded-for",
        b"x-forwarded-host",
        b"x-forwarded-proto",
    )
)


class Access:
    """`holders` are by the key of their token."""

    def __init__(self, settings: Settings, on_loopback: bool) -> None:
        self.holders = token_holders(settings)
        self._open_role = "decide" if on_loopback and not settings.tokens_of("decide") else None
        self._guesses = Guesses()
        self._remembered: dict[tuple[Source, bytes], Caller] = {}

    def needs_token(self, role: Role | None) -> bool:
        return role is not None and role != self._open_role

    def recall(self, source: Source, token: bytes) -> Caller | None:
        """Its holder, if that can be said at once. No guesser slows a token that was right here."""
        if (caller := self._remembered.get((source, token))) or not token:
            return caller
        return None if self._guesses.is_slowed(source) else self._look_up(source, token)

    async def holder_of(self, source: Source, token: bytes) -> Caller | None:
        if (caller := self.recall(source, token)) or not token:
            return caller
        has_waited = await self._guesses.wait_turn(source)
        if caller := self._look_up(source, token):
            return caller
        self._guesses.count(source, key_of(token))
        if has_waited:
            raise TooManyGuessesError(is_wrong=True)
        return None

    def admit(
        self, holder: Caller | None, headers: RawHeaders, role: Role | None, other: Role | None
    ) -> Caller:
        """Where no token is needed, one that is sent still counts, since an admin may see more."""
        if role is None or (role == self._open_role and _is_from_this_machine(headers)):
            return holder or ANONYMOUS
        if holder is None:
            raise UnknownCallerError(
                "This call was forwarded, or came from another site, so it needs a token. Set "
                "SCARF_DECIDE_TOKEN, and send `Authorization: Bearer TOKEN`."
                if role == self._open_role
                else "Send `Authorization: Bearer TOKEN`, with a token from the service's "
                f"SCARF_{role.upper()}_TOKEN. A role with no token set is closed."
            )
        if not holder.holds(other):
            holder.require(role)
        return holder

    def _look_up(self, source: Source, token: bytes) -> Caller | None:
        # Only a hash is compared, so timing reveals nothing of a token.
        if caller := self.holders.get(key_of(token)):
            if len(self._remembered) >= _MOST_REMEMBERED:
                del self._remembered[next(iter(self._remembered))]
            self._remembered[source, token] = caller
        return caller


def bearer_token(headers: RawHeaders) -> bytes:
    scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
    return token.strip() if scheme.lower() == b"bearer" else b""


def is_from_another_site(headers: RawHeaders) -> bool:
    """Browsers send Sec-Fetch-Site over TLS and to loopback, and elsewhere only Origin."""
    if site := headers.get(b"sec-fetch-site"):
        return site not in (b"same-origin", b"none")
    if (origin := headers.get(b"origin")) is None:
        return False
    hosts = headers.get(b"host"), headers.get(b"x-forwarded-host")
    return origin.partition(b"://")[2] not in filter(None, hosts)


def is_loopback_name(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower().removesuffix(".").rpartition(".")[2] == "localhost"


def _is_from_this_machine(headers: RawHeaders) -> bool:
    is_direct = _OF_PROXIES.isdisjoint(headers) and not is_from_another_site(headers)
    return is_direct and _is_own_host(headers.get(b"host", b"")[:300])


@lru_cache(64)
def _is_own_host(header: bytes) -> bool:
    """Another site can point its own name at loopback, but that name has a dot."""
    host = header.decode("latin-1").partition(":")[0]
    return "." not in host or host == "0.0.0.0" or is_loopback_name(host)
