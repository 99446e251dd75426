"""Follows the store's challenger, and chooses the applications that it decides."""

import hashlib
import threading
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from logging import Logger

from app.serving.served import Served
from app.serving.switch import StopSwitch
from model_store import ModelStore
from model_store.state import Challenge

# A worker draws new ids only once every other has had time to hear of the share.
NOTICE_SECONDS = 1.0
LOADING_SECONDS = 10.0  # after the notice, for which an id of the challenger's waits for it
RETRY_SECONDS = 1.0


def draw(version: str, application_id: str) -> float:
    """Uniform from 0 up to 1. The version is hashed too, so that each trial meets other people."""
    digest = hashlib.sha256(f"{version}:{application_id}".encode()).digest()
    return int.from_bytes(digest[:6]) / (1 << 48)


@dataclass(frozen=True)
class _Term:
    """One challenge at one share, from when this worker heard of it.

    `tried` is set once there is no load to wait for, and outlasts a change of share.
    """

    challenge: Challenge
    widest_share: float
    share_before: float
    opens_at: float
    tried: threading.Event

    @property
    def share(self) -> float:
        share = self.challenge.share
        return share if time.monotonic() >= self.opens_at else min(share, self.share_before)


class ChallengerWatcher:
    """`follow` is for one thread at a time, and the rest for any. A shadow is never loaded."""

    def __init__(
        self, store: ModelStore, switch: StopSwitch, warm: Callable[[str], Served], log: Logger
    ) -> None:
        self.loaded: Served | None = None
        self.problem: str | None = None
        self._store, self._switch, self._warm, self._log = store, switch, warm, log
        self._term: _Term | None = None
        self._noting = threading.Lock()
        self._retry_at = 0.0

    def follow(self, notice: float = NOTICE_SECONDS) -> None:
        term = self._current(notice)
        if term is None:
            self.loaded = self.problem = None
            return
        if term.tried.is_set() and time.monotonic() < self._retry_at:
            return
        name = term.challenge.version
        try:
            known = self._loaded_as(name)
            if known is None or known.version.summary.checksum != self._store.checksum(name):
                self.loaded = None
                self.loaded = self._warm(name)
                self._log.info("%s decides its share as challenger.", name)
            self.problem = None
        except Exception as error:
            problem = f"The challenger {name} cannot be loaded, so it decides nothing: {error}"
            if problem != self.problem:
                self._log.error("%s", problem)
            self.loaded, self.problem = None, problem
            self._retry_at = time.monotonic() + RETRY_SECONDS
        term.tried.set()

    def seconds_until_open(self) -> float:
        term = self._current()
        return max(0, term.opens_at - time.monotonic()) if term else 0

    def choose(
        self, ids: Collection[str], latest_versions: Callable[[list[str]], Mapping[str, str]]
    ) -> tuple[Served, set[str]] | None:
        """The challenger with its ids. One that the ledger knows keeps to the side that it had."""
        term = self._current()
        if term is None:
            return None
        name, share = term.challenge.version, term.share
        draws = {key: at for key in ids if (at := draw(name, key)) < term.widest_share}
        earlier = latest_versions(list(draws)) if draws else {}
        owed = {key for key, version in earlier.items() if version == name}
        if owed:  # another worker may have loaded it sooner
            term.tried.wait(max(0, term.opens_at + LOADING_SECONDS - time.monotonic()))
        drawn = {key for key, at in draws.items() if at < share and key not in earlier}
        served = self._loaded_as(name)
        return (served, owed | drawn) if served else None

    def _loaded_as(self, name: str) -> Served | None:
        loaded = self.loaded
        return loaded if loaded and loaded.version.name == name else None

    def _current(self, notice: float = NOTICE_SECONDS) -> _Term | None:
        with self._noting:
            state, last = self._switch.state, self._term
            challenge = named if (named := state.challenger) and named.share else None
            if last and (challenge is None or challenge.version != last.challenge.version):
                last.tried.set()
                last = self._term = None
            if challenge and (last is None or last.challenge != challenge):
                before, tried = (last.share, last.tried) if last else (0, threading.Event())
                opens_at = time.monotonic() + notice
                self._term = _Term(challenge, state.widest_share, before, opens_at, tried)
            return self._term
