"""What the app factory is handed, and what every route may use."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from app.deciding.champion import ChampionWatch
from app.deciding.desk import Desk
from app.ledger.decisions import Ledger
from app.ledger.outcomes import OutcomeBook
from app.monitoring.logs import JsonLog
from app.monitoring.metrics import Metrics
from app.monitoring.monitor import Monitor, Snapshot
from app.monitoring.probe import Probe
from app.service.access import Access
from app.settings import Settings
from model_store import ModelStore

MONITOR_PATIENCE_SECONDS = 4.0
OUTCOME_POLL_SECONDS = 4.0
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Parts:
    settings: Settings
    access: Access
    store: ModelStore
    watch: ChampionWatch
    desk: Desk
    ledger: Ledger
    outcomes: OutcomeBook
    metrics: Metrics
    monitor: Monitor
    log: JsonLog | None
    recalibrating: asyncio.Lock = field(init=False, default_factory=asyncio.Lock)
    _ledger_threads: ThreadPoolExecutor = field(
        init=False, default_factory=lambda: ThreadPoolExecutor(4, "ledger")
    )

    @cached_property
    def ledger_writable(self) -> Probe[None]:
        return Probe(self.ledger.check_writable)

    @cached_property
    def recent_counts(self) -> Probe[dict[str, int]]:
        return Probe(lambda: self.ledger.recent_counts(self.settings.window))

    @cached_property
    def snapshot(self) -> Probe[Snapshot]:
        return Probe(
            lambda: self.monitor.recent_snapshot(self.watch.require().version),
            MONITOR_PATIENCE_SECONDS,
        )

    def log_call(self, request_id: str, route: str, status: int, took: float, caller: str) -> None:
        if self.log is not None and self.settings.log_calls:
            self.log.call(request_id, route, status, took, caller)

    async def on_ledger_thread(self, work: Callable[[], Result]) -> Result:
        """Unlike `asyncio.to_thread`, a hung database then holds up no other kind of call."""
        return await asyncio.get_running_loop().run_in_executor(self._ledger_threads, work)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        following = asyncio.create_task(self._follow_outcomes())
        try:
            async with self.watch.running():
                logging.getLogger("scarf").info("Worker %d has started.", os.getpid())
                yield
                await self.desk.close()
        finally:
            following.cancel()
            self.monitor.close()
            self.snapshot.close()
            self._ledger_threads.shutdown(wait=False, cancel_futures=True)
            self.ledger_writable.close()
            self.recent_counts.close()
            self.ledger.database.close()
            if self.log is not None:  # a worker may end by its signal, with no exit handlers
                self.log.drain()

    async def _follow_outcomes(self) -> None:
        """Keeps a worker that is seldom scraped from having a long count to make when it is."""
        while True:
            await asyncio.sleep(OUTCOME_POLL_SECONDS)
            if champion := self.watch.champion:
                self.monitor.follow_outcomes(champion.version)
