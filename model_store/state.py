"""The champion and the stop switch, with the history of who changed them."""

from dataclasses import dataclass
from typing import Literal

Action = Literal["promote", "rollback", "halt", "resume"]


@dataclass(frozen=True)
class Change:
    """`version` is the champion after the change."""

    action: Action
    version: str | None
    by: str
    at: str


@dataclass(frozen=True)
class State:
    """`previous` holds earlier champions, the latest last, for rollback."""

    champion: str | None = None
    previous: tuple[str, ...] = ()
    halted: bool = False
    history: tuple[Change, ...] = ()
    format: Literal[1] = 1
