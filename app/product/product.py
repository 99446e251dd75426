"""One product's parts, and all that a route or a page may ask of them."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import Any, TypeVar

from app import promotion
from app.errors import BusyError
from app.ledger.database import Database
from app.ledger.decisions import Ledger
from app.ledger.events import events_after, log_store
from app.ledger.outcomes import Receipt
from app.loans.reports import Report, record_outcomes
from app.loans.servicing.receipt import ServicingReceipt
from app.loans.servicing.recording import Sent, record_servicing
from app.monitoring.metrics import Metrics
from app.notices.due import DueNotices
from app.notices.issuing import Notices
from app.product.health import Health
from app.product.lineup import log_of
from app.product.record_keeper import RecordKeeper
from app.recalibration import child_process
from app.review.cases import ReviewCases
from app.review.holding import Holding
from app.serving.batcher import DecisionBatcher
from app.serving.champion import ChampionWatcher
from app.serving.decider import Decider
from app.settings import Settings
from app.webhooks.sender import Sender
from model_store import ModelStore
from model_store.objections import Acceptance
from model_store.state import State

Result = TypeVar("Result")
Promoted = tuple[State, promotion.Impact]


class Product:
    """It has threads of its own, and knows nothing of HTTP. A change holds here on return."""

    def __init__(self, name: str, folder: Path, settings: Settings, metrics: Metrics) -> None:
        self.name, self.settings, log = name, settings, log_of(name)
        self.metrics = metrics
        metrics.expect_decisions()
        self.store = ModelStore(folder, settings.second_approver)
        self.ledger = Ledger(Database.configured(folder, settings, "claim"))
        self.review = ReviewCases(self.ledger, self.store, settings)
        self.holding = Holding(self.ledger.database, self.review)
        self.watcher = ChampionWatcher(self.store, metrics.start_counting, log)
        self.notices = Notices(self.ledger.database, self.store, self.review, self.watcher)
        self.due_notices = DueNotices(self.ledger.database, settings.notice_days)
        self.batcher = DecisionBatcher(
            Decider(self.watcher, self.ledger, metrics),
            settings.max_queued,
            settings.ledger_timeout_seconds,
            log,
        )
        self.health = Health(self.ledger, self.store, self.watcher, settings, log)
        self._keeper = RecordKeeper(self.ledger.database, self.watcher.switch, log)
        self._sender = Sender(name, self.ledger.database, self.store, settings, log)
        self._recalibrating = asyncio.Lock()
        self._ledger_threads = ThreadPoolExecutor(4, "ledger")
        self._switch_threads = ThreadPoolExecutor(4, "switch")  # so that no flood delays a halt

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        with closing(self.ledger.database), closing(self.health), closing(self._keeper):
            try:
                async with self.watcher.running():
                    jobs = [self.health.follow_outcomes(), self._keeper.run()]
                    jobs += self.health.follow_alarms(), self._sender.run()
                    tasks = list(map(asyncio.create_task, jobs))
                    yield
                    for task in tasks:
                        task.cancel()
                    await self.batcher.close()
            finally:
                self._ledger_threads.shutdown(wait=False, cancel_futures=True)
                self._switch_threads.shutdown(wait=False)

    async def on_ledger_thread(self, work: Callable[[], Result]) -> Result:
        """Unlike with `asyncio.to_thread`, a hung database then holds up no other kind of call."""
        return await asyncio.get_running_loop().run_in_executor(self._ledger_threads, work)

    async def record_outcomes(self, reports: Iterable[Report], by: str) -> Receipt:
        database, store = self.ledger.database, self.store
        receipt = await self.on_ledger_thread(
            lambda: record_outcomes(database, store, list(reports), by)
        )
        await self.health.count_outcomes()
        return receipt

    async def record_servicing(self, read: Callable[[], Sent], by: str) -> ServicingReceipt:
        asked = self.ledger.database, self.store, self.settings
        receipt = await self.on_ledger_thread(lambda: record_servicing(*asked, read(), by))
        await self.health.count_outcomes()
        return receipt

    async def events(self, after: int, most: int, is_admin: bool) -> list[dict[str, Any]]:
        """Others see only the verdicts, and not the reviewer's words."""

        def read() -> list[dict[str, Any]]:
            database = self.ledger.database
            if is_admin:
                log_store(database, self.store)
                return events_after(database, after, most)
            found = events_after(database, after, most, ["verdict"])
            return [event | {"reason": None, "note": None} for event in found]

        return await self.on_ledger_thread(read)

    async def promote(
        self, version: str, by: str, acceptance: Acceptance, instead_of: str | None = None
    ) -> Promoted:
        asked = self.store, self.settings, version, by, acceptance, instead_of
        changed = await asyncio.to_thread(promotion.promote, *asked)
        await self.watcher.refresh()
        return changed

    async def roll_back(self, by: str, acceptance: Acceptance, to: str | None = None) -> Promoted:
        asked = self.store, self.settings, by, acceptance, to
        changed = await asyncio.to_thread(promotion.roll_back, *asked)
        await self.watcher.refresh()
        return changed

    async def challenge(
        self, version: str, by: str, share: float, acceptance: Acceptance
    ) -> tuple[State, list[str]]:
        asked = self.store, self.settings, version, by, share, acceptance
        changed = await asyncio.to_thread(promotion.challenge, *asked)
        await self.watcher.refresh_challenger()
        return changed

    async def end_challenge(self, by: str, version: str | None = None) -> State:
        changed = await asyncio.to_thread(self.store.end_challenge, by, version)
        await self.watcher.refresh_challenger()
        return changed

    async def approve(self, proposal_id: str, by: str) -> State:
        asked = self.store, self.settings, proposal_id, by
        changed = await asyncio.to_thread(promotion.approve, *asked)
        await self.watcher.refresh()
        await self.watcher.refresh_challenger()
        return changed

    async def reject(self, proposal_id: str, by: str, reason: str | None) -> State:
        return await asyncio.to_thread(self.store.reject, proposal_id, by, reason)

    async def set_halted(
        self, halted: bool, by: str, reason: str | None = None, seen: int | None = None
    ) -> State:
        return await self._switch(lambda: self.store.set_halted(halted, by, reason, seen))

    async def set_brake(
        self, stress: float | None, by: str, reason: str | None, seen: int | None = None
    ) -> State:
        return await self._switch(lambda: self.store.set_brake(stress, by, reason, seen))

    async def set_offers(self, are_on: bool, by: str, reason: str) -> State:
        change = self.store.resume_offers if are_on else self.store.stop_offers
        return await self._switch(lambda: change(by, reason))

    async def _switch(self, change: Callable[[], State]) -> State:
        changed = await asyncio.get_running_loop().run_in_executor(self._switch_threads, change)
        await self.watcher.read_state()
        return changed

    async def recalibrate(self, body: bytes, by: str) -> dict[str, Any]:
        if self._recalibrating.locked():
            raise BusyError("Another recalibration is running. Try again when it ends.")
        async with self._recalibrating:
            # Read now, since a rollback may come while the child process starts.
            champion = (await asyncio.to_thread(self.store.summary)).name
            result = await child_process.run(self.store, self.settings, champion, body, by)
        await self.watcher.refresh()
        return result
