"""Follows the store's champion, challenger and stop switch, so that every worker agrees."""

import asyncio
import ctypes
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from logging import Logger

from app.errors import UnavailableError, log_fault
from app.serving.challenger import NOTICE_SECONDS, ChallengerWatcher
from app.serving.served import Served
from app.serving.switch import StopSwitch
from model_store import ModelStore, Version
from scarf_core.scorer import Scorer

POLL_SECONDS = 0.2
RETRY_SECONDS = 1.0
_NO_CHAMPION = (
    "No model is champion yet. Train one with `scarf train DATA --target COLUMN`, "
    "or choose one with `scarf models promote VERSION`."
)
_WARMING = "The service has just started, and is loading its champion. Try again shortly."
_UNLOADABLE = "The store's state or champion cannot be loaded. The service's log says why."


class ChampionWatcher:
    """`champion` is swapped whole and already warm, so a reader needs no lock."""

    def __init__(self, store: ModelStore, on_swap: Callable[[Version], None], log: Logger) -> None:
        self.champion: Served | None = None
        self.warm = asyncio.Event()  # the first load has ended, with or without a champion
        self._store, self._on_swap, self._log = store, on_swap, log
        self.switch = StopSwitch(store, log)
        self.challenger = ChallengerWatcher(store, self.switch, self._warm, log)
        self._problem: str | None = None
        self._retry_at: dict[str, float] = {}
        self._loading, self._loading_challenger = asyncio.Lock(), asyncio.Lock()
        # Threads of its own: nothing that hangs elsewhere can hold up the stop switch.
        self._threads = ThreadPoolExecutor(4, "champion")

    @property
    def halted(self) -> bool:
        return self.switch.is_on

    @property
    def warning(self) -> str | None:
        return _UNLOADABLE if self._problem or self.switch.problem else None

    def require(self) -> Served:
        if self.champion is None:
            raise UnavailableError(
                self.warning or (_NO_CHAMPION if self.warm.is_set() else _WARMING)
            )
        return self.champion

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self.read_state()
        # A loop each, so that a slow load delays neither the stop switch nor a rollback.
        steps = self.read_state, self._keep_up, self._keep_up_challenger
        polls = [asyncio.create_task(_poll(step)) for step in steps]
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

    async def refresh_challenger(self) -> None:
        """Returns once the challenger's share holds in this worker."""
        await self.read_state()
        await self._load_challenger()
        await asyncio.sleep(self.challenger.seconds_until_open())

    async def read_state(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._threads, self.switch.read)

    async def load_champion(self) -> None:
        async with self._loading:
            await asyncio.get_running_loop().run_in_executor(self._threads, self._load)

    async def _load_challenger(self, notice: float = NOTICE_SECONDS) -> None:
        async with self._loading_challenger:
            loop = asyncio.get_running_loop()
            await loop.run_in_executor(self._threads, self.challenger.follow, notice)

    async def _keep_up_challenger(self) -> None:
        await self.warm.wait()
        await self._load_challenger()

    async def _keep_up(self) -> None:
        await self.load_champion()
        await asyncio.get_running_loop().run_in_executor(self._threads, self.switch.restore)

    def _load(self) -> None:
        """A version is known by its checksum, since a restored store can give a name twice."""
        name = self.switch.state.champion
        if name is None:
            if self.champion:  # a halt or a resume has begun a new state in place of a lost one
                self._complain("The store names no champion. Promote one before any restart.")
            return
        if time.monotonic() < self._retry_at.get(name, 0):
            return
        try:
            serving = self.champion.version.summary if self.champion else None
            if serving and serving.name == name:
                if self._store.checksum(name) == serving.checksum:
                    self._problem = None
                    return
                self.champion, self._problem = None, f"The store now holds another {name}."
                self._log.warning("%s", self._problem)
            self.champion, self._problem = self._warm(name), None
            self._log.info("Serving %s.", name)
        except Exception as error:
            self._retry_at[name] = time.monotonic() + RETRY_SECONDS
            self._complain(f"Refused {name}: {error}")

    def _complain(self, problem: str) -> None:
        if problem != self._problem:
            self._log.error("%s", problem)
        self._problem = problem

    async def _load_first(self) -> None:
        await self.load_champion()
        await self._load_challenger(notice=0)  # the others have heard of it already
        self.warm.set()

    def _warm(self, name: str) -> Served:
        version = self._store.load(name)
        served = Served(version, Scorer(version.model))
        self._on_swap(version)
        # glibc would keep the load's scratch memory, which is as large as the model.
        with suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)
        return served


async def _poll(step: Callable[[], Awaitable[None]]) -> None:
    while True:
        await asyncio.sleep(POLL_SECONDS)
        try:
            await step()
        except Exception as error:
            log_fault("following the store", error)
