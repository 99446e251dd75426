"""Signs a person in through an OpenID Connect provider, by the code flow with PKCE."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import quote_plus

import httpx
from authlib.oauth2.rfc6749.parameters import prepare_grant_uri
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from authlib.oidc.core import CodeIDToken
from joserfc import jwt
from joserfc.errors import ExpiredTokenError, JoseError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry

from app.access.callers import group_member
from app.access.provider_settings import is_safe_address
from app.access.sessions import Session, provider_key, sign
from app.errors import ProviderUnavailableError, RefusedSignInError
from app.settings import Settings, split_groups

PATIENCE_SECONDS = 10
DISCOVERY_SECONDS = 600
CLOCK_SKEW_SECONDS = 30
_LONGEST_NAME = 200
_ALGORITHMS = [f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)]
_ENDPOINTS = "authorization_endpoint", "token_endpoint", "jwks_uri"
_WRONG_CLAIM = {
    "iss": "The provider's answer names another issuer than this service trusts.",
    "aud": "The provider's answer is meant for another audience than this service.",
    "azp": "The provider's answer is meant for another audience than this service.",
    "nonce": "The provider's answer has the wrong nonce, so it belongs to another sign-in.",
}
log = logging.getLogger("scarf")


class Provider:
    """A `seed` stays in the browser's cookie, and the state, nonce and verifier follow from it."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._key = settings, provider_key(settings)
        self._http = httpx.AsyncClient(timeout=None, limits=httpx.Limits(max_connections=16))
        self._metadata: dict[str, Any] = {}
        self._discovered = 0.0

    def state_of(self, seed: str) -> str:
        return self._derived("state", seed)[:32]

    async def address_for(self, seed: str, callback: str, must_ask: bool) -> str:
        """With `must_ask`, the provider is not to rely on a session of its own."""
        async with self._talking():
            metadata = await self._discover()
            wanted = [
                scope for scope in ("groups",) if scope in metadata.get("scopes_supported", ())
            ]
            address: str = prepare_grant_uri(
                metadata["authorization_endpoint"],
                self._settings.oidc_client_id,
                "code",
                callback,
                ["openid", "profile", "email", *wanted],
                self.state_of(seed),
                nonce=self._derived("nonce", seed),
                code_challenge=create_s256_code_challenge(self._derived("verifier", seed)),
                code_challenge_method="S256",
                prompt="login" if must_ask else None,
            )
        return address

    async def session_for(self, seed: str, callback: str, code: str) -> Session:
        settings = self._settings
        async with self._talking():
            metadata = await self._discover()
            tokens = await self._redeem(metadata, seed, callback, code)
            # Fetched each time, so that a key which the provider withdraws stops working at once.
            claims = self._verified(tokens, await self._get(metadata["jwks_uri"]), seed)
            address = metadata.get("userinfo_endpoint", "")
            if settings.oidc_groups_claim not in claims and is_safe_address(address):
                more = await self._get(address, Authorization=f"Bearer {tokens['access_token']}")
                claims = more | claims if more["sub"] == claims["sub"] else claims
        given = claims.get(settings.oidc_groups_claim)
        theirs = given if isinstance(given, list) else [given]
        groups = [group for group, _ in split_groups(settings.oidc_groups) if group in theirs]
        name = _name_in(claims)
        if not groups:
            raise RefusedSignInError(
                f"The provider knows you as {name}, but you are in no group that has a role here. "
                "Ask an admin to add you to one."
            )
        return Session.begin(group_member(name, groups, settings), self._key, groups)

    async def close(self) -> None:
        await self._http.aclose()

    async def _discover(self) -> dict[str, Any]:
        if not self._metadata or time.monotonic() > self._discovered + DISCOVERY_SECONDS:
            issuer = self._settings.oidc_issuer.rstrip("/")
            found = await self._get(f"{issuer}/.well-known/openid-configuration")
            if found["issuer"].rstrip("/") != issuer:
                raise RefusedSignInError(_WRONG_CLAIM["iss"])
            if not all(is_safe_address(found[name]) for name in _ENDPOINTS):
                raise RefusedSignInError("The provider names an address that lacks https.")
            self._metadata, self._discovered = found, time.monotonic()
        return self._metadata

    async def _redeem(self, metadata: dict[str, Any], seed: str, callback: str, code: str) -> Any:
        client = self._settings.oidc_client_id, self._settings.oidc_client_secret.get_secret_value()
        form = {"grant_type": "authorization_code", "code": code}
        form["redirect_uri"] = callback
        form["code_verifier"] = self._derived("verifier", seed)
        basic: Any = tuple(map(quote_plus, client))
        if "client_secret_basic" not in metadata.get(
            "token_endpoint_auth_methods_supported", ["client_secret_basic"]
        ):
            basic, (form["client_id"], form["client_secret"]) = None, client
        reply = await self._http.post(metadata["token_endpoint"], data=form, auth=basic)
        if reply.is_client_error:
            raise RefusedSignInError(
                "The provider did not confirm this sign-in. It may have been used already, or the "
                "service's client id or secret may be wrong."
            )
        return reply.raise_for_status().json()

    def _verified(self, tokens: Any, keys: Any, seed: str) -> dict[str, Any]:
        ours = {"iss": self._metadata["issuer"], "aud": self._settings.oidc_client_id}
        expected: Any = {name: {"essential": True, "value": value} for name, value in ours.items()}
        asked = {"client_id": self._settings.oidc_client_id, "nonce": self._derived("nonce", seed)}
        asked["access_token"] = tokens.get("access_token")
        try:
            registry = JWSRegistry(algorithms=_ALGORITHMS, strict_check_header=False)
            token = jwt.decode(tokens["id_token"], KeySet.import_key_set(keys), registry=registry)
            claims = CodeIDToken(token.claims, token.header, expected, asked)
            claims.validate(leeway=CLOCK_SKEW_SECONDS)
        except ExpiredTokenError:
            raise RefusedSignInError(
                "The provider's token has expired. If that happens again, a clock is wrong."
            ) from None
        except JoseError as error:
            other = "The provider's token is incomplete, or its signature is not the provider's."
            raise RefusedSignInError(_WRONG_CLAIM.get(getattr(error, "claim", ""), other)) from None
        return dict(claims)

    async def _get(self, address: str, **headers: str) -> Any:
        return (await self._http.get(address, headers=headers)).raise_for_status().json()

    def _derived(self, purpose: str, seed: str) -> str:
        return sign(self._key, purpose, seed)

    @asynccontextmanager
    async def _talking(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                yield
        except (TimeoutError, httpx.HTTPError, LookupError, TypeError, ValueError) as error:
            log.warning("The identity provider gave no usable answer (%s).", type(error).__name__)
            raise ProviderUnavailableError(
                "The identity provider did not answer, or its answer could not be read."
            ) from None


def _name_in(claims: dict[str, Any]) -> str:
    """An address that the provider has not checked could be a colleague's."""
    email = claims.get("email") if claims.get("email_verified") not in (False, "false") else None
    for name in (email, claims.get("preferred_username"), claims["sub"]):
        if isinstance(name, str) and 0 < len(name.strip()) <= _LONGEST_NAME and name.isprintable():
            return name.strip()
    raise RefusedSignInError("The provider gave no name by which your work could be recorded.")
