"""The champion and the stop switch, with the history of who changed them."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

VERSION_NAME = "v[1-9][0-9]{0,8}"

VersionName = Annotated[str, Field(pattern=f"^{VERSION_NAME}$")]
Action = Literal["promote", "rollback", "halt", "resume"]


@dataclass(frozen=True)
class Change:
    """`version` is the champion after the change."""

    action: Action
    version: VersionName | None
    by: str
    at: str


@dataclass(frozen=True)
class State:
    """`previous` holds earlier champions, the latest last, for rollback."""

    champion: VersionName | None = None
    previous: tuple[VersionName, ...] = ()
    halted: bool = False
    history: tuple[Change, ...] = ()
    format: Literal[1] = 1
