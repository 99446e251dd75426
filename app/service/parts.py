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
from app.monitoring.metrics import Metrics
from app.monitoring.probe import Probe
from app.service.access import Access
from app.settings import Settings
from model_store import ModelStore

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

    async def on_ledger_thread(self, work: Callable[[], Result]) -> Result:
        """Unlike `asyncio.to_thread`, a hung database then holds up no other kind of call."""
        return await asyncio.get_running_loop().run_in_executor(self._ledger_threads, work)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            async with self.watch.running():
                logging.getLogger("scarf").info("Worker %d has started.", os.getpid())
                yield
                await self.desk.close()
        finally:
            self._ledger_threads.shutdown(wait=False, cancel_futures=True)
            self.ledger_writable.close()
            self.recent_counts.close()
            self.ledger.database.close()
