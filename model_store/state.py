"""The champion and the stop switch, with the history of who changed them."""

import getpass
import os
import socket
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, with_config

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


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class State:
    """`previous` holds earlier champions, the latest last, for rollback."""

    champion: VersionName | None = None
    previous: tuple[VersionName, ...] = ()
    halted: bool = False
    history: tuple[Change, ...] = ()
    format: Literal[1] = 1

    def describe(self) -> dict[str, Any]:
        previous = self.previous[-1] if self.previous else None
        return {"champion": self.champion, "previous": previous, "halted": self.halted}


def stamp() -> str:
    """The time now, as text that sorts in order."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def actor() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = f"uid {os.getuid()}"
    return f"{user}@{socket.gethostname()}"
