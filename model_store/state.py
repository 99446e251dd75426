"""The champion, its challenger and the stop switch, with the history of who changed them."""

import os
import pwd
import socket
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import takewhile
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, with_config

from model_store.objections import Objection

VERSION_NAME = "v[1-9][0-9]{0,8}"
MONITOR = "the monitor"  # in place of a person's name

VersionName = Annotated[str, Field(pattern=f"^{VERSION_NAME}$")]
Action = Literal["promote", "rollback", "halt", "resume"]


@dataclass(frozen=True)
class Change:
    """`version` is the champion after the change. `accepted` are the objections that it met."""

    action: Action
    version: VersionName | None
    by: str
    at: str
    accepted: tuple[Objection, ...] = ()
    reason: str | None = None


@dataclass(frozen=True)
class Challenge:
    """A challenge's start, new share or end. It follows the first `after` entries of `history`."""

    action: Literal["challenge", "end_challenge"]
    version: VersionName
    by: str
    at: str
    share: Annotated[float, Field(ge=0, le=1)]
    after: Annotated[int, Field(ge=0, lt=2**31)]
    accepted: tuple[Objection, ...] = ()
    reason: str | None = None

    @property
    def follows_breach(self) -> bool:
        """Whether the monitor took its share away."""
        return self.by == MONITOR


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class State:
    """`previous` holds earlier champions, the latest last, for rollback."""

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
        """The largest share that the challenge under way has had."""
        current = takewhile(lambda change: change.action == "challenge", reversed(self.challenges))
        return max((change.share for change in current), default=0)

    @property
    def is_breach_accepted(self) -> bool:
        """Whether a person gave the challenger its share in spite of a breach."""
        shared = takewhile(lambda change: change.share, reversed(self.challenges))
        return any(o.kind == "breached" for change in shared for o in change.accepted)

    def changes(self) -> list[Change | Challenge]:
        """The history and the challenges, in the order in which they happened."""
        merged: list[Change | Challenge] = list(self.history)
        for challenge in reversed(self.challenges):
            merged.insert(challenge.after, challenge)
        return merged

    def describe_challenge(self) -> dict[str, Any]:
        challenge = self.challenger
        return {
            "challenger": challenge.version if challenge else None,
            "share": challenge.share if challenge else None,
        }

    def describe(self) -> dict[str, Any]:
        previous = self.previous[-1] if self.previous else None
        return {"champion": self.champion, "previous": previous, "halted": self.halted}


def stamp() -> str:
    """The time now, as text that sorts in order."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def actor() -> str:
    """The process's real account. Variables such as `USER` are anyone's to set."""
    try:
        user = pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # a container's user may have no name
        user = f"uid {os.getuid()}"
    return f"{user}@{socket.gethostname()}"
