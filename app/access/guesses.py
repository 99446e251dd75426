"""Slows whoever offers many wrong tokens, without shutting out those who share their address."""

import asyncio
import time
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import NamedTuple

from app.errors import TooManyGuessesError

FREE_GUESSES = 10
FREE_GUESSES_BY_PROXY = 100  # since a caller can make up the addresses that it claims to forward
FORGOTTEN_SECONDS = 600
TURN_SECONDS = 0.25
LONGEST_WAIT_SECONDS = 5
_MOST_SOURCES = 4096


class Source(NamedTuple):
    """The address at the other end of a connection, and the one that it says it forwards for."""

    peer: str
    forwarded: bytes


@dataclass
class _Tally:
    wrong: set[bytes] = field(default_factory=set)  # so that one stale token counts once
    last: float = 0
    next_turn: float = 0


class Guesses:
    """Those that one worker has seen."""

    def __init__(self) -> None:
        self._tallies: OrderedDict[Source | str, _Tally] = OrderedDict()

    def is_slowed(self, source: Source) -> bool:
        return self._exceeded(source) is not None

    async def wait_turn(self, source: Source) -> bool:
        """Before a token is looked at, or a quick answer would tell. True if it had to wait."""
        if (tally := self._exceeded(source)) is None:
            return False
        if tally.next_turn > (now := time.monotonic()) + LONGEST_WAIT_SECONDS:
            raise TooManyGuessesError
        tally.next_turn = max(tally.next_turn, now) + TURN_SECONDS
        await asyncio.sleep(tally.next_turn - now)
        return True

    def count(self, source: Source, key: bytes) -> None:
        for place, free in _allowances(source):
            tally = self._tallies.setdefault(place, _Tally())
            self._tallies.move_to_end(place)
            if key not in tally.wrong:
                tally.last = time.monotonic()
            if len(tally.wrong) < free:
                tally.wrong.add(key)
        while len(self._tallies) > _MOST_SOURCES:
            self._tallies.popitem(last=False)

    def _exceeded(self, source: Source) -> _Tally | None:
        for place, free in _allowances(source):
            tally = self._tallies.get(place)
            if tally and time.monotonic() > tally.last + FORGOTTEN_SECONDS:
                del self._tallies[place]
            elif tally and len(tally.wrong) >= free:
                return tally
        return None


def _allowances(source: Source) -> list[tuple[Source | str, int]]:
    """The address comes first, so that its guesses do not fill the queue of all behind a proxy."""
    return [(source, FREE_GUESSES), (source.peer, FREE_GUESSES_BY_PROXY)]
