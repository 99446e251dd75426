"""The monitor. All it knows comes from the ledger and the store, so every process agrees."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait

from pydantic import BaseModel, Field

from app.ledger import timestamps
from app.ledger.database import Database
from app.monitoring.guarantee import Guarantee, judge_guarantee
from app.monitoring.matured import Matured, MaturedApprovals
from app.monitoring.window import Predicted, Window
from app.settings import Settings
from model_store import ModelStore, Version
from scarf_core.drift.detection import Drift
from scarf_core.metrics.performance import Rate, rate

REUSE_SECONDS = 1.0  # so that eager scrapers cannot keep a core busy
RECOUNT_PATIENCE_SECONDS = 0.5


class Snapshot(BaseModel):
    model_version: str
    measured_at: str | None
    window: int = Field(description="How many of the latest decisions are looked at.")
    skipped: int = Field(description="Erased, or decided without a feature of the champion's.")
    drift: Drift
    certificate: Guarantee
    predicted: Predicted
    outcome_horizon_days: float | None
    matured: Matured | None = Field(description="Null without a horizon or with over two classes.")
    observed_bad_rate: Rate | None = Field(description="Of matured approvals with an outcome.")
    recounting: bool = Field(description="Whether `matured` is about to be replaced.")


class Monitor:
    """`snapshot` blocks, and is for one thread at a time."""

    def __init__(self, database: Database, store: ModelStore, settings: Settings) -> None:
        self._database, self._settings = database, settings
        self._window = Window(database, store, settings.window)
        self._last: tuple[float, Snapshot] | None = None
        self._approvals: MaturedApprovals | None = None
        self._count: Future[None] | None = None
        self._counter = ThreadPoolExecutor(1, "outcomes")
        self._starting, self._stopping = threading.Lock(), threading.Event()

    def recent_snapshot(self, version: Version) -> Snapshot:
        """One that is at most `REUSE_SECONDS` old."""
        now, last = time.monotonic(), self._last
        if not last or last[1].model_version != version.name or now - last[0] > REUSE_SECONDS:
            self._last = last = now, self.snapshot(version, RECOUNT_PATIENCE_SECONDS)
        return last[1]

    def snapshot(self, version: Version, patience: float | None = None) -> Snapshot:
        """Past `patience` seconds, a count of outcomes goes on in the background."""
        measured_at, horizon = timestamps.now(), self._settings.outcome_horizon_days
        findings = self._window.examine(version)
        matured, observed, recounting = None, None, False
        if following := self.follow_outcomes(version):
            approvals, count = following
            recounting = not wait([count], patience).done
            if not recounting:
                count.result()
            if matured := approvals.latest:
                observed = rate(matured.defaulted, matured.defaulted + matured.repaid)
        alarms = [kind for kind, alarm in findings.drift.alarms.items() if alarm.firing]
        certificate = version.summary.certificate
        return Snapshot(
            model_version=version.name,
            measured_at=timestamps.to_text(measured_at),
            window=self._settings.window,
            skipped=findings.skipped,
            drift=findings.drift,
            certificate=judge_guarantee(certificate, alarms, matured, horizon is not None),
            predicted=findings.predicted,
            outcome_horizon_days=horizon,
            matured=matured,
            observed_bad_rate=observed,
            recounting=recounting,
        )

    def follow_outcomes(self, version: Version) -> tuple[MaturedApprovals, Future[None]] | None:
        """Starts a count in the background, unless one is under way. It never blocks."""
        horizon = self._settings.outcome_horizon_days
        if horizon is None or not version.model.schema.is_binary:
            return None
        with self._starting:
            if self._approvals is None or self._approvals.version != version.name:
                self._approvals = MaturedApprovals(self._database, version, horizon)
                self._count = None
            if self._count is None or self._count.done():
                self._count = self._counter.submit(self._approvals.catch_up, self._stopping)
            return self._approvals, self._count

    def close(self) -> None:
        self._stopping.set()
        self._counter.shutdown(wait=False, cancel_futures=True)
