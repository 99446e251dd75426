"""The champion, its challenger and the stop switch, with the history of who changed them."""

import getpass
import os
import socket
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import takewhile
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


@dataclass(frozen=True)
class Challenge:
    """A challenge's start, new share or end. It follows the first `after` entries of `history`."""

    action: Literal["challenge", "end_challenge"]
    version: VersionName
    by: str
    at: str
    share: Annotated[float, Field(ge=0, le=1)]
    after: Annotated[int, Field(ge=0, lt=2**31)]


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class State:
    """`previous` holds earlier champions, the latest last, for rollback.

    `challenges` are apart from `history`, because release 1.0 passes over a key that it does not
    know, but refuses the whole file for an unknown action, and would then miss a halt.
    """

    champion: VersionName | None = None
    previous: tuple[VersionName, ...] = ()
    halted: bool = False
    history: tuple[Change, ...] = ()
    format: Literal[1] = 1
    challenges: tuple[Challenge, ...] = ()

    @property
    def challenger(self) -> Challenge | None:
        """The challenge under way."""
        last = self.challenges[-1] if self.challenges else None
        return last if last and last.action == "challenge" else None

    @property
    def widest_share(self) -> float:
        """The most that the challenge under way has had."""
        own = takewhile(lambda change: change.action == "challenge", reversed(self.challenges))
        return max((change.share for change in own), default=0)

    def changes(self) -> list[Change | Challenge]:
        """The history and the challenges, in the order in which they happened."""
        merged: list[Change | Challenge] = list(self.history)
        for challenge in reversed(self.challenges):
            merged.insert(challenge.after, challenge)
        return merged

    def describe_challenge(self) -> dict[str, Any]:
        own = self.challenger
        return {"challenger": own.version if own else None, "share": own.share if own else None}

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
