"""The champion, its challenger and the stop switch, with the history of who changed them."""

import math
import os
import pwd
import socket
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from itertools import takewhile
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import ConfigDict, Field, with_config

from model_store.objections import Objection
from scarf_core.certification.limits import LARGEST_STRESS
from scarf_core.formats import percent

VERSION_NAME = "v[1-9][0-9]{0,8}"
MONITOR = "the monitor"  # in place of a person's name

_MOST_WEIGHED = 120

VersionName = Annotated[str, Field(pattern=f"^{VERSION_NAME}$")]
Action = Literal[
    "promote",
    "rollback",
    "halt",
    "resume",
    "brake",
    "release",
    "stop_offers",
    "resume_offers",
    "propose",
    "reject",
    "second_approver_on",
    "second_approver_off",
]
Stress = Annotated[float, Field(gt=1, le=LARGEST_STRESS)]
Share = Annotated[float, Field(ge=0, le=1)]


class Signature(NamedTuple):
    """Who makes a change, and why. One that was proposed is `by` whoever proposed it."""

    by: str
    accepted: tuple[Objection, ...] = ()
    reason: str | None = None
    approved_by: str | None = None
    proposal_id: str | None = None


@dataclass(frozen=True)
class Terms:
    """A change that lets more be approved. A resume, an eased brake or a release has no version."""

    action: Literal["promote", "challenge", "resume", "brake", "release", "resume_offers"]
    version: VersionName | None = None
    checksum: str | None = None
    share: Share = 0
    stress: Stress | None = None

    def __str__(self) -> str:
        if self.action in ("brake", "release"):
            return f"ease the brake to {self.stress:g}" if self.stress else "release the brake"
        if self.action == "resume_offers":
            return "resume counter-offers"
        if self.action == "challenge":
            return f"give {self.version} {percent(self.share)} of applications"
        return f"promote {self.version}" if self.version else "resume automatic decisions"


@dataclass(frozen=True)
class Change:
    """`version` is the champion after the change. `accepted` are the objections that it met."""

    action: Action
    version: VersionName | None
    by: str
    at: str
    accepted: tuple[Objection, ...] = ()
    reason: str | None = None
    approved_by: str | None = None
    proposal_id: str | None = None
    terms: Terms | None = None  # of a proposal that is made or rejected
    stress: Stress | None = None  # of the brake


class Step(NamedTuple):
    """What the monitor calls for. `evidence` names a month of arrears, or a breach.

    A brake that is on moves only if it is under `least`, so that noise cannot ratchet it up.
    """

    stress: float
    evidence: str
    reason: str
    least: float = math.inf


@dataclass(frozen=True)
class Challenge:
    """A challenge's start, new share or end. It follows the first `after` entries of `history`."""

    action: Literal["challenge", "end_challenge"]
    version: VersionName
    by: str
    at: str
    share: Share
    after: Annotated[int, Field(ge=0, lt=2**31)]
    accepted: tuple[Objection, ...] = ()
    reason: str | None = None
    approved_by: str | None = None
    proposal_id: str | None = None

    @property
    def follows_breach(self) -> bool:
        """Whether the monitor took its share away."""
        return self.by == MONITOR


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class State:
    """`previous` holds earlier champions, the latest last, for rollback.

    `weighed` has the latest evidence for the brake, each with the stress that it called for.
    """

    champion: VersionName | None = None
    previous: tuple[VersionName, ...] = ()
    halted: bool = False
    history: tuple[Change, ...] = ()
    format: Literal[1] = 1
    challenges: tuple[Challenge, ...] = ()
    weighed: tuple[tuple[str, float], ...] = ()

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

    @property
    def needs_second_approver(self) -> bool:
        actions = (change.action for change in reversed(self.history))
        return next((a for a in actions if a.startswith("second_")), None) == "second_approver_on"

    @cached_property
    def brake(self) -> Change | None:
        """The change that set it, while it is on. It outlasts any change of version."""
        changes = (c for c in reversed(self.history) if c.action in ("brake", "release"))
        return last if (last := next(changes, None)) and last.stress else None

    @property
    def stress(self) -> float | None:
        return self.brake.stress if self.brake else None

    @cached_property
    def offers(self) -> Change | None:
        """The last time that counter-offers were stopped or resumed, under whichever version."""
        return next((c for c in reversed(self.history) if c.action.endswith("_offers")), None)

    @property
    def offers_are_stopped(self) -> bool:
        return self.offers is not None and self.offers.action == "stop_offers"

    def is_news(self, step: Step) -> bool:
        """Evidence acts once, so a person's release holds until there is more."""
        return step.stress > dict(self.weighed).get(step.evidence, 0)

    def stepped(self, step: Step, signed: Signature) -> Self:
        others = [pair for pair in self.weighed if pair[0] != step.evidence][1 - _MOST_WEIGHED :]
        state = replace(self, weighed=(*others, (step.evidence, step.stress)))
        is_outgrown = self.stress is None or self.stress < min(step.stress, step.least)
        return state.braked(step.stress, signed) if is_outgrown else state

    def braked(self, stress: float | None, signed: Signature) -> Self:
        return self.recorded("brake" if stress else "release", signed, stress=stress)

    def recorded(
        self, action: Action, signed: Signature, terms: Terms | None = None, **more: Any
    ) -> Self:
        change = Change(action, self.champion, at=stamp(), terms=terms, **signed._asdict(), **more)
        return replace(self, history=(*self.history, change))

    def promoted(self, name: str, signed: Signature) -> Self:
        previous = (*self.previous, self.champion) if self.champion else ()
        state = replace(self.without_challenger(signed.by), champion=name, previous=previous)
        return state.recorded("promote", signed)

    def rolled_back(self, signed: Signature) -> Self:
        *earlier, name = self.previous
        state = replace(self.without_challenger(signed.by), champion=name, previous=tuple(earlier))
        return state.recorded("rollback", signed)

    def challenged(self, name: str, share: float, signed: Signature) -> Self:
        is_same = self.challenger and self.challenger.version == name
        state = self if is_same else self.without_challenger(signed.by)
        place = len(self.history)
        begun = Challenge("challenge", name, signed.by, stamp(), float(share), place, *signed[1:])
        return replace(state, challenges=(*state.challenges, begun))

    def without_challenger(self, by: str) -> Self:
        if self.challenger is None:
            return self
        end = Challenge("end_challenge", self.challenger.version, by, stamp(), 0, len(self.history))
        return replace(self, challenges=(*self.challenges, end))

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
        live = {"champion": self.champion, "previous": previous, "halted": self.halted}
        return live | {"brake": self.stress}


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
