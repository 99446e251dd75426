"""Follows the store's champion and stop switch, so that every worker agrees."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass

from app.errors import UnavailableError, log_fault
from model_store import ModelStore, Version
from model_store.errors import StoreError
from model_store.state import State
from scarf_core.scorer import Scorer

POLL_SECONDS = 0.2
RETRY_SECONDS = 2.0
_NO_CHAMPION = (
    "No model is champion yet. Train one with `scarf train DATA --target COLUMN`, "
    "or choose one with `scarf models promote VERSION`."
)
_WARMING = "The service has just started, and is loading its champion. Try again shortly."
_UNLOADABLE = "The champion cannot be loaded from the store. The service's log says why."
log = logging.getLogger("scarf")


@dataclass(frozen=True, eq=False)
class Champion:
    version: Version
    scorer: Scorer


class ChampionWatcher:
    """`champion` is swapped whole and already warm, so a reader needs no lock."""

    def __init__(self, store: ModelStore, on_swap: Callable[[Version], None]) -> None:
        self.champion: Champion | None = None
        self.warm = asyncio.Event()  # the first load has ended, with or without a champion
        self._store, self._on_swap = store, on_swap
        self._state = State()
        self._problems: dict[str, str] = {}
        self._retry_at: dict[str, float] = {}
        self._reading, self._loading = asyncio.Lock(), asyncio.Lock()
        # Threads of its own: nothing that hangs elsewhere can hold up the stop switch.
        self._threads = ThreadPoolExecutor(2, "champion")

    @property
    def halted(self) -> bool:
        return self._state.halted

    @property
    def warning(self) -> str | None:
        return _UNLOADABLE if self._problems else None

    def require(self) -> Champion:
        if self.champion is None:
            raise UnavailableError(
                self.warning or (_NO_CHAMPION if self.warm.is_set() else _WARMING)
            )
        return self.champion

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self.read_state()
        # Two loops, so that a slow load does not delay the stop switch either.
        polls = [asyncio.create_task(_poll(step)) for step in (self.read_state, self.load_champion)]
        polls.append(asyncio.create_task(self._load_first()))
        try:
            yield
        finally:
            for poll in polls:
                poll.cancel()
            await asyncio.wait(polls)
            self._threads.shutdown(wait=False)

    async def refresh(self) -> None:
        await self.read_state()
        await self.load_champion()

    async def read_state(self) -> None:
        """A state file that is unreadable or gone changes nothing."""
        async with self._reading:
            try:
                loop = asyncio.get_running_loop()
                state = await loop.run_in_executor(self._threads, self._store.state)
                if self._state.history and not state.history:
                    raise StoreError(f"The state file of {self._store.root} has gone.")
            except StoreError as error:
                self._complain("state", f"{error} Keeping the last known champion and switch.")
                return
            if state.halted != self.halted:
                log.warning("The stop switch is %s.", "on" if state.halted else "off")
            self._state = state
            self._problems.pop("state", None)

    async def load_champion(self) -> None:
        async with self._loading:
            name = self._state.champion
            if name is None or (self.champion and self.champion.version.name == name):
                self._problems.pop("version", None)
                return
            if time.monotonic() < self._retry_at.get(name, 0):
                return
            try:
                loop = asyncio.get_running_loop()
                self.champion = await loop.run_in_executor(self._threads, self._warm, name)
            except Exception as error:
                self._retry_at[name] = time.monotonic() + RETRY_SECONDS
                self._complain("version", f"Refused {name}: {error}")
                return
            self._problems.pop("version", None)
            log.info("Serving %s.", name)

    async def _load_first(self) -> None:
        await self.load_champion()
        self.warm.set()

    def _warm(self, name: str) -> Champion:
        version = self._store.load(name)
        champion = Champion(version, Scorer(version.model))
        self._on_swap(version)
        return champion

    def _complain(self, subject: str, problem: str) -> None:
        if self._problems.get(subject) != problem:
            log.error("%s", problem)
        self._problems[subject] = problem


async def _poll(step: Callable[[], Awaitable[None]]) -> None:
    while True:
        await asyncio.sleep(POLL_SECONDS)
        try:
            await step()
        except Exception as error:
            log_fault("following the store", error)
