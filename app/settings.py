"""What the environment tells the service."""

import re
from typing import Literal, get_args

from pydantic import Field, SecretStr, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from app import limits
from scarf_core.errors import SettingsError

Role = Literal["decide", "outcomes", "review", "senior", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
CONSOLE_ROLES: tuple[Role, ...] = ("review", "senior", "admin")
_TOKEN = re.compile(r"[!-~]+")


class Settings(BaseSettings):
    """Each field is read from `SCARF_` and its name in capitals."""

    model_config = SettingsConfigDict(env_prefix="SCARF_", env_ignore_empty=True, frozen=True)

    decide_token: SecretStr = SecretStr("")
    outcomes_token: SecretStr = SecretStr("")
    review_token: SecretStr = SecretStr("")
    senior_token: SecretStr = SecretStr("")
    admin_token: SecretStr = SecretStr("")
    review_amount_limit: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    second_approver: bool = False
    session_idle_minutes: float = Field(default=30, gt=0, le=limits.SESSION_SECONDS / 60)
    oidc_issuer: str = ""
    oidc_client_id: str = ""
    oidc_client_secret: SecretStr = SecretStr("")
    oidc_groups: str = ""
    oidc_groups_claim: str = "groups"
    database_url: SecretStr | None = None
    products: str | None = None
    ledger_timeout_seconds: float = Field(default=5, ge=0.1, le=600)
    max_queued: int = Field(default=2048, ge=1)
    max_connections: int = Field(default=4096, ge=1, le=1_000_000)
    window: int = Field(default=1000, ge=1, le=100_000)
    outcome_horizon_days: float | None = Field(default=None, ge=0, le=limits.HORIZON_DAYS)
    default_days_past_due: int | None = Field(default=None, ge=1, le=limits.HORIZON_DAYS)
    referral_lapse_days: float | None = Field(default=None, gt=0, le=limits.HORIZON_DAYS)
    notice_days: float = Field(default=30, ge=0, le=limits.HORIZON_DAYS)
    webhook_url: SecretStr | None = None
    webhook_secret: SecretStr | None = None
    docs: bool = True
    log_calls: bool = True

    @field_validator(*(f"{role}_token" for role in ROLES))
    @classmethod
    def _fits_a_header(cls, tokens: SecretStr, field: ValidationInfo) -> SecretStr:
        listed = split_tokens(tokens)
        if tokens.get_secret_value() and not listed:
            raise ValueError("it holds no token")
        if not all(_TOKEN.fullmatch(token) and name.isprintable() for name, token in listed):
            raise ValueError(
                "write token or name:token for each holder, separated by commas, "
                "where a token is visible ASCII without spaces"
            )
        if field.field_name in ("review_token", "senior_token") and not all(n for n, _ in listed):
            raise ValueError("write name:token for each reviewer, separated by commas")
        return tokens

    @field_validator("oidc_groups")
    @classmethod
    def _gives_roles(cls, groups: str) -> str:
        if not all(group and role in CONSOLE_ROLES for group, role in split_groups(groups)):
            raise ValueError(
                "write group:role for each group, separated by commas, "
                "where a role is review, senior or admin"
            )
        return groups

    def tokens_of(self, role: Role) -> list[tuple[str, str]]:
        return split_tokens(getattr(self, f"{role}_token"))


def split_tokens(tokens: SecretStr) -> list[tuple[str, str]]:
    """Each holder's name, which may be empty, and token."""
    entries = (entry.split(":", 1) for entry in _entries(tokens.get_secret_value()))
    return [("".join(name).strip(), token.strip()) for *name, token in entries]


def split_groups(groups: str) -> list[tuple[str, str]]:
    """Each group and its role. A group's name may hold colons."""
    entries = (entry.rpartition(":") for entry in _entries(groups))
    return [(group.strip(), role.strip()) for group, _, role in entries]


def _entries(text: str) -> list[str]:
    return [entry for entry in text.split(",") if entry.strip()]


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        first = error.errors()[0]
        why = first["msg"].removeprefix("Value error, ")
        raise SettingsError(f"SCARF_{str(first['loc'][0]).upper()} is unusable: {why}.") from None
