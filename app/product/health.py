"""What probes, scrapes and admins ask of a product. No answer waits long for the ledger."""

import asyncio
import threading
import time
from logging import Logger

from prometheus_client.core import Metric

from app.errors import or_none
from app.ledger.decisions import Ledger
from app.ledger.outages import OutageLog
from app.ledger.outbox import Outbox
from app.monitoring.challenger import ChallengerMonitor, ChallengerView, Overview
from app.monitoring.gauges import (
    brake_gauge,
    challenger_gauges,
    champion_gauges,
    downturn_gauges,
    monitor_gauges,
    notice_gauges,
    offer_gauges,
    webhook_gauge,
    window_gauges,
)
from app.monitoring.monitor import RECOUNT_PATIENCE_SECONDS, Monitor, Snapshot
from app.monitoring.probe import Probe
from app.notices.due import DueNotices
from app.product.alarms import follow_alarms
from app.serving.champion import ChampionWatcher
from app.settings import Settings
from app.webhooks.messages import FIELDS
from model_store import ModelStore

MONITOR_PATIENCE_SECONDS = 4.0
OUTCOME_POLL_SECONDS = 4.0
_NO_CHALLENGER = "The challenger cannot be loaded, so the champion decides all. The log says why."


class Health:
    def __init__(
        self,
        ledger: Ledger,
        store: ModelStore,
        watcher: ChampionWatcher,
        settings: Settings,
        log: Logger,
    ) -> None:
        self._ledger, self._watcher = ledger, watcher
        self._monitor = Monitor(ledger.database, store, settings)
        self._challenger = ChallengerMonitor(ledger.database, store, self._monitor)
        self._watching_challenger = threading.Lock()
        self._outages = OutageLog("The service is not ready.", log)
        self._writable = Probe(self._check_ledger)
        self._recent_counts = Probe(lambda: ledger.recent_counts(settings.window))
        outbox = Outbox(ledger.database, list(FIELDS))
        self._backlog = Probe(lambda: outbox.backlog_seconds() if settings.webhook_url else None)
        self._notices = Probe(DueNotices(ledger.database, settings.notice_days).backlog)
        self._minding = Probe(self._mind_brake, MONITOR_PATIENCE_SECONDS)
        self._snapshot = Probe(self._look_at_champion, MONITOR_PATIENCE_SECONDS)
        self._challenger_snapshot = Probe(self._look_at_challenger, MONITOR_PATIENCE_SECONDS)
        self._challenger_view = Probe(self._compare_challenger, MONITOR_PATIENCE_SECONDS)

    @property
    def warning(self) -> str | None:
        watcher = self._watcher
        return watcher.warning or (_NO_CHALLENGER if watcher.challenger.problem else None)

    async def require_ready(self) -> str:
        """The champion's name, if it is loaded and the ledger can be written."""
        name = self._watcher.require().version.name
        await self._writable.ask()
        return name

    async def overview(self) -> Overview:
        snapshot, view = await self._snapshot.ask(), None
        if challenge := self._watcher.switch.state.challenger:
            late = ChallengerView.of(challenge, "It was not scored in time. Ask again.")
            view = await or_none(self._challenger_view.ask(), "monitoring") or late
        return Overview(**dict(snapshot), challenger=view)

    async def gauges(self) -> list[Metric]:
        writable, recent, backlog, notices, snapshot, challengers = await asyncio.gather(
            or_none(self._writable.ask(), "monitoring"),
            or_none(self._recent_counts.ask(), "monitoring"),
            or_none(self._backlog.ask(), "monitoring"),
            or_none(self._notices.ask(), "monitoring"),
            or_none(self._snapshot.ask(), "monitoring"),
            or_none(self._challenger_snapshot.ask(), "monitoring"),
        )
        watcher = self._watcher
        name = watcher.champion.version.name if watcher.champion else None
        challenge = watcher.switch.state.challenger
        if challenge and challengers and challengers.model_version != challenge.version:
            challengers = None  # it is of the challenger that was just replaced
        return [
            *champion_gauges(name, not watcher.warning, watcher.halted),
            brake_gauge(watcher.switch.stress),
            *window_gauges(recent, bool(writable)),
            webhook_gauge(backlog),
            *(notice_gauges(*notices) if notices else ()),
            *monitor_gauges(snapshot),
            *downturn_gauges(snapshot),
            *offer_gauges(snapshot),
            *challenger_gauges(challenge, watcher.challenger.loaded is not None, challengers),
        ]

    async def count_outcomes(self) -> None:
        """Then minds the brake. A long count goes on in the background, and a failed one later."""
        champion = self._watcher.champion
        count = self._monitor.follow_outcomes(champion.version if champion else None)
        deadline = time.monotonic() + RECOUNT_PATIENCE_SECONDS
        # Polled, since waiting on a thread would take one from the pool that all products share.
        while not count.done() and time.monotonic() < deadline:
            await asyncio.sleep(0.005)
        await or_none(self._minding.ask(), "minding the brake")

    async def follow_outcomes(self) -> None:
        """Keeps the count current, so that a seldom scraped worker still answers quickly."""
        await self.count_outcomes()  # marks where reports begin, before any can come to this worker
        await self._watcher.warm.wait()
        while True:
            await self.count_outcomes()
            await asyncio.sleep(OUTCOME_POLL_SECONDS)

    async def follow_alarms(self) -> None:
        await follow_alarms(self._ledger.database, self._watcher, self._monitor.drift)

    def close(self) -> None:
        self._monitor.close()
        for part in vars(self).values():
            if isinstance(part, Probe):
                part.close()

    def _mind_brake(self) -> None:
        if champion := self._watcher.champion:
            self._monitor.mind_brake(champion.version)
            self._watcher.switch.unrecorded_stress = self._monitor.downturn.unrecorded_stress
            self._watcher.switch.read()

    def _look_at_champion(self) -> Snapshot:
        version = self._watcher.require().version
        if self._monitor.recent_snapshot(version).brake.stress != self._watcher.switch.stress:
            self._monitor.forget()
            self._watcher.switch.read()
        return self._monitor.recent_snapshot(version)

    def _look_at_challenger(self) -> Snapshot | None:
        """None for a shadow, on which a scrape spends nothing."""
        if loaded := self._watcher.challenger.loaded:
            with self._watching_challenger:
                return self._challenger.snapshot(loaded.version)
        return None

    def _compare_challenger(self) -> ChallengerView | None:
        watcher = self._watcher
        challenge, loaded = watcher.switch.state.challenger, watcher.challenger.loaded
        if challenge is None:
            return None
        with self._watching_challenger:
            champion = watcher.require().version
            view = self._challenger.view(challenge, champion, loaded.version if loaded else None)
        view.problem = watcher.challenger.problem or view.problem
        return view

    def _check_ledger(self) -> bool:
        """Logs the cause here, since a service that is not ready gets no deciding call."""
        with self._outages.attempt():
            self._ledger.check_writable()
        return True
