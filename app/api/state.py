"""A worker's parts, which every route may use, and their start and stop."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TypeVar

from app.api.auth import Access
from app.api.budget import Budget
from app.ledger.database import Database
from app.ledger.decisions import Ledger
from app.ledger.outages import OutageLog
from app.ledger.outcomes import OutcomeRepository
from app.monitoring.challenger import ChallengerMonitor, ChallengerView
from app.monitoring.counts import Counts
from app.monitoring.logs import JsonLog
from app.monitoring.metrics import Metrics
from app.monitoring.monitor import RECOUNT_PATIENCE_SECONDS, Monitor, Snapshot
from app.monitoring.probe import Probe
from app.review.desk import Desk
from app.serving.batcher import DecisionBatcher
from app.serving.champion import ChampionWatcher
from app.serving.decider import Decider
from app.settings import Settings
from model_store import ModelStore

MONITOR_PATIENCE_SECONDS = 4.0
OUTCOME_POLL_SECONDS = 4.0
Result = TypeVar("Result")


class AppState:
    """`counts` are shared with the other workers. `log` gets a line a call."""

    def __init__(
        self,
        folder: Path,
        settings: Settings,
        on_loopback: bool,
        counts: Counts | None = None,
        log: JsonLog | None = None,
    ) -> None:
        self.settings, self.log = settings, log
        self.access = Access(settings, on_loopback)
        self.store = ModelStore(folder)
        self.ledger = Ledger(Database.configured(folder, settings))
        self.outcomes = OutcomeRepository(self.ledger.database, self.store)
        self.desk = Desk(self.ledger, self.outcomes, self.store, settings)
        self.metrics = Metrics(counts)
        self.watcher = ChampionWatcher(self.store, on_swap=self.metrics.start_counting)
        self.batcher = DecisionBatcher(
            Decider(self.watcher, self.ledger, self.metrics),
            settings.max_queued,
            settings.ledger_timeout_seconds,
        )
        self.monitor = Monitor(self.ledger.database, self.store, settings)
        self._outages = OutageLog("The service is not ready.")
        self.ledger_writable = Probe(self._check_ledger)
        self.recent_counts = Probe(lambda: self.ledger.recent_counts(settings.window))
        self.snapshot = Probe(
            lambda: self.monitor.recent_snapshot(self.watcher.require().version),
            MONITOR_PATIENCE_SECONDS,
        )
        self._challenger = ChallengerMonitor(self.ledger.database, self.store, self.monitor)
        self._watching_challenger = threading.Lock()
        self.challenger_snapshot = Probe(self._challenger_snapshot, MONITOR_PATIENCE_SECONDS)
        self.challenger_view = Probe(self._challenger_view, MONITOR_PATIENCE_SECONDS)
        self.recalibrating = asyncio.Lock()
        self.budget = Budget()
        self._ledger_threads = ThreadPoolExecutor(4, "ledger")

    async def on_ledger_thread(self, work: Callable[[], Result]) -> Result:
        """Unlike `asyncio.to_thread`, a hung database then holds up no other kind of call."""
        return await asyncio.get_running_loop().run_in_executor(self._ledger_threads, work)

    async def count_outcomes(self) -> None:
        """A long count goes on in the background, and one that fails is made again later."""
        champion = self.watcher.champion
        count = self.monitor.follow_outcomes(champion.version if champion else None)
        await asyncio.to_thread(wait, [count], RECOUNT_PATIENCE_SECONDS)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            async with self.watcher.running():
                following = asyncio.create_task(self._follow_outcomes())
                yield
                following.cancel()
                await self.batcher.close()
        finally:
            self.monitor.close()
            self.snapshot.close()
            self.challenger_snapshot.close()
            self.challenger_view.close()
            self._ledger_threads.shutdown(wait=False, cancel_futures=True)
            self.ledger_writable.close()
            self.recent_counts.close()
            self.ledger.database.close()
            if self.log is not None:  # a worker may end by its signal, with no exit handlers
                self.log.drain()

    def _challenger_snapshot(self) -> Snapshot | None:
        """None for a shadow, on which a scrape spends nothing."""
        if loaded := self.watcher.challenger.loaded:
            with self._watching_challenger:
                return self._challenger.snapshot(loaded.version)
        return None

    def _challenger_view(self) -> ChallengerView | None:
        challenge, loaded = self.watcher.switch.state.challenger, self.watcher.challenger.loaded
        if challenge is None:
            return None
        with self._watching_challenger:
            champion = self.watcher.require().version
            view = self._challenger.view(challenge, champion, loaded.version if loaded else None)
        view.problem = self.watcher.challenger.problem or view.problem
        return view

    def _check_ledger(self) -> bool:
        """A service that is not ready gets no deciding call that could log the cause."""
        with self._outages.attempt():
            self.ledger.check_writable()
        return True

    async def _follow_outcomes(self) -> None:
        """Keeps a worker that is seldom scraped from having a long count to make when it is."""
        await self.count_outcomes()  # marks where reports begin, before any can come to this worker
        await self.watcher.warm.wait()
        while True:
            await self.count_outcomes()
            await asyncio.sleep(OUTCOME_POLL_SECONDS)
