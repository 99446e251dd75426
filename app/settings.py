"""What the environment tells the service."""

import re

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from app import limits
from scarf_core.errors import SettingsError

_TOKEN = re.compile(r"[!-~]+")


class Settings(BaseSettings):
    """Each field is read from `SCARF_` and its name in capitals."""

    model_config = SettingsConfigDict(env_prefix="SCARF_", env_ignore_empty=True, frozen=True)

    decide_token: SecretStr = SecretStr("")
    outcomes_token: SecretStr = SecretStr("")
    review_token: SecretStr = SecretStr("")
    admin_token: SecretStr = SecretStr("")
    database_url: SecretStr | None = None
    products: str | None = None
    ledger_timeout_seconds: float = Field(default=5, ge=0.1, le=600)
    max_queued: int = Field(default=2048, ge=1)
    max_connections: int = Field(default=4096, ge=1, le=1_000_000)
    window: int = Field(default=1000, ge=1, le=100_000)
    outcome_horizon_days: float | None = Field(default=None, ge=0, le=limits.HORIZON_DAYS)
    referral_lapse_days: float | None = Field(default=None, gt=0, le=limits.HORIZON_DAYS)
    webhook_url: SecretStr | None = None
    webhook_secret: SecretStr | None = None
    docs: bool = True
    log_calls: bool = True

    @field_validator("decide_token", "outcomes_token", "admin_token")
    @classmethod
    def _fits_a_header(cls, tokens: SecretStr) -> SecretStr:
        listed = split_tokens(tokens)
        if tokens.get_secret_value() and not listed:
            raise ValueError("it holds no token")
        if not all(_TOKEN.fullmatch(token) for token in listed):
            raise ValueError("tokens are visible ASCII without spaces, separated by commas")
        return tokens

    @field_validator("review_token")
    @classmethod
    def _names_reviewers(cls, tokens: SecretStr) -> SecretStr:
        listed = split_reviewers(tokens)
        is_usable = all(n and n.isprintable() and _TOKEN.fullmatch(token) for n, token in listed)
        if tokens.get_secret_value() and not (listed and is_usable):
            raise ValueError(
                "write name:token for each reviewer, separated by commas, "
                "where a token is visible ASCII without spaces"
            )
        if len({token for _, token in listed}) < len(set(listed)):
            raise ValueError("two reviewers have the same token")
        return tokens


def split_tokens(tokens: SecretStr) -> list[str]:
    return [token.strip() for token in tokens.get_secret_value().split(",") if token.strip()]


def split_reviewers(tokens: SecretStr) -> list[tuple[str, str]]:
    """Each reviewer's name and token."""
    parts = (listed.partition(":") for listed in split_tokens(tokens))
    return [(name.strip(), token.strip()) for name, _, token in parts]


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        first = error.errors()[0]
        why = first["msg"].removeprefix("Value error, ")
        raise SettingsError(f"SCARF_{str(first['loc'][0]).upper()} is unusable: {why}.") from None
