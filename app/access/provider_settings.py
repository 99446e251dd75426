"""Checks the settings of single sign-on, without loading its libraries."""

from contextlib import suppress
from urllib.parse import urlsplit

from app.access.tokens import is_loopback_name
from app.settings import Settings
from scarf_core.errors import SettingsError

_NEEDED = "oidc_issuer", "oidc_client_id", "oidc_client_secret", "oidc_groups"


def check_provider(settings: Settings) -> None:
    missing = [f"SCARF_{name.upper()}" for name in _NEEDED if not getattr(settings, name)]
    if 0 < len(missing) < len(_NEEDED):
        raise SettingsError(f"Single sign-on also needs {' and '.join(missing)}.")
    if not missing and not is_safe_address(settings.oidc_issuer):
        raise SettingsError("SCARF_OIDC_ISSUER must be an https address, unless it is on loopback.")


def is_safe_address(address: str) -> bool:
    with suppress(ValueError):
        parts = urlsplit(address)
        if parts.hostname and parts.port != 0 and address.isprintable():
            return parts.scheme == "https" or (
                parts.scheme == "http" and is_loopback_name(parts.hostname)
            )
    return False
