"""The monitor. All it knows comes from the ledger and the store, so every process agrees."""

import copy
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress

from pydantic import BaseModel, Field

from app.ledger import timestamps
from app.ledger.database import Database
from app.loans.maturity import horizon_of
from app.monitoring.approvals import Matured
from app.monitoring.bursts import Bursts, with_held
from app.monitoring.downturn import BrakeView, Downturn, brake_view
from app.monitoring.guarantee import Guarantee, judge_guarantee
from app.monitoring.offers import OffersView, offers_view
from app.monitoring.outcomes import OutcomeCount, OutcomeFollower
from app.monitoring.review import Review, ReviewMonitor
from app.monitoring.window import Predicted, Window, WindowView
from app.settings import Settings
from model_store import ModelStore, Version
from model_store.errors import StoreError
from model_store.findings import TrackRecord
from model_store.state import State
from scarf_core.drift.detection import Drift
from scarf_core.drift.early_warning import EarlyWarning
from scarf_core.metrics.performance import Rate, rate

REUSE_SECONDS = 1.0  # so that eager scrapers cannot keep a core busy
RECOUNT_PATIENCE_SECONDS = 0.5


class Snapshot(BaseModel):
    model_version: str
    measured_at: str | None
    window: int = Field(description="How many of the latest decisions are looked at.")
    skipped: int = Field(description="Erased, or decided without a feature of the champion's.")
    drift: Drift
    held_alarms: list[str] = Field(description="Those that fire only for a burst that has passed.")
    certificate: Guarantee
    early_warning: EarlyWarning = Field(description="Of all versions' automatic approvals.")
    brake: BrakeView
    offers: OffersView | None = Field(description="Of all versions. Null if this one makes none.")
    predicted: Predicted
    outcome_horizon_days: float | None
    matured: Matured | None = Field(description="Null without a horizon or with over two classes.")
    observed_bad_rate: Rate | None = Field(description="Of matured approvals with an outcome.")
    recounting: bool = Field(description="Whether `matured` is about to be replaced.")
    review: Review | None = Field(
        description="Of all versions. Null for a challenger, and while it cannot be measured."
    )

    def hours_since(self, moment: str) -> float:
        """`review` holds times and not ages, so that workers give the same answer."""
        now = timestamps.from_text(self.measured_at or moment)
        return max(now - timestamps.from_text(moment), 0) / timestamps.HOUR


class Monitor:
    """`snapshot` blocks, and is for one thread at a time."""

    def __init__(self, database: Database, store: ModelStore, settings: Settings) -> None:
        self._database, self._store, self._settings = database, store, settings
        self._follower = OutcomeFollower(database, store, settings)
        self.downturn = Downturn(database, store)
        self._counter = ThreadPoolExecutor(1, "outcomes")
        self._starting = threading.Lock()
        self._reviews: ReviewMonitor | None = ReviewMonitor(database, store, settings)
        self._reset_window()

    def for_another(self) -> "Monitor":
        """For a second version and thread. Both share the count of outcomes, and close together."""
        other = copy.copy(self)
        other._reviews, other.downturn = None, Downturn(self._database, self._store)
        other._reset_window()
        return other

    def _reset_window(self) -> None:
        self._window = Window(self._database, self._store, self._settings.window)
        self._bursts = Bursts(self._database, self._window, self._settings.window)
        self._examining = threading.Lock()
        self._last: tuple[float, Snapshot, Version] | None = None
        self._waiting: tuple[Version | None, Future[None]] | None = None

    def recent_snapshot(self, version: Version) -> Snapshot:
        """One that is at most `REUSE_SECONDS` old."""
        now, last = time.monotonic(), self._last
        if not last or last[2] is not version or now - last[0] > REUSE_SECONDS:
            self._last = last = now, self.snapshot(version, RECOUNT_PATIENCE_SECONDS), version
        return last[1]

    def forget(self) -> None:
        """After a change that the next snapshot must show."""
        self._last = None

    def snapshot(self, version: Version, patience: float | None = None) -> Snapshot:
        """Past `patience` seconds, counts of outcomes and reviews go on in the background."""
        measured_at = timestamps.now()
        horizon = horizon_of(version.summary, self._settings.outcome_horizon_days)
        view, drift = self._examine(version, measured_at)
        counting = self.follow_outcomes(version)
        reviewing = [self._reviews.refresh(version)] if self._reviews else []
        recounting = counting not in wait([counting, *reviewing], patience).done
        if not recounting:
            counting.result()
        matured, finding, _ = self._count_of(version)
        warning, state = self.mind_brake(version), State()
        with suppress(StoreError):
            state = self._store.state()
        observed = rate(matured.defaulted, matured.defaulted + matured.repaid) if matured else None
        record = track_record_of(version, self._store)
        record = record._replace(finding=finding or record.finding)
        guarantee = judge_guarantee(record, drift.firing, matured, horizon is not None)
        calm_in = warning.month if warning.state == "quiet" and not record.breach else None
        return Snapshot(
            model_version=version.name,
            measured_at=timestamps.to_text(measured_at),
            window=self._settings.window,
            skipped=view.skipped,
            drift=drift,
            held_alarms=[kind for kind in drift.firing if kind not in view.drift.firing],
            certificate=guarantee.overtaken() if warning.state == "warning" else guarantee,
            early_warning=warning,
            brake=brake_view(version, self.downturn.in_force(state), calm_in, view.held),
            offers=offers_view(self._follower.offers.count, state)
            if version.model.offers
            else None,
            predicted=view.predicted,
            outcome_horizon_days=horizon,
            matured=matured,
            observed_bad_rate=observed,
            recounting=recounting,
            review=self._reviews.latest if self._reviews else None,
        )

    def mind_brake(self, version: Version) -> EarlyWarning:
        """For any thread. If it is the champion, the brake steps to what the evidence calls for."""
        warning = self.downturn.early_warning(version)
        count = self._count_of(version)
        if version.summary.revises and not count.finding:
            count = count._replace(finding=track_record_of(version, self._store).breach)
        self.downturn.act(version, warning, count)
        if (last := self._last) and last[1].early_warning != warning:
            self.forget()
        return warning

    def _count_of(self, version: Version) -> OutcomeCount:
        return self._follower.counts.get(version.summary.checksum, OutcomeCount())

    def drift(self, version: Version) -> Drift:
        """For any thread. It costs less than a snapshot, and little while the window is still."""
        return self._examine(version, timestamps.now())[1]

    def _examine(self, version: Version, now: int) -> tuple[WindowView, Drift]:
        with self._examining:
            view = self._window.examine(version)
            return view, with_held(view.drift, self._bursts.examine(version, view.newest, now))

    def follow_outcomes(self, champion: Version | None) -> Future[None]:
        """A count in the background that sees all that is recorded by now. It never blocks."""
        with self._starting:
            known, count = self._waiting or (None, None)
            if count is None or count.running() or count.done() or known is not champion:
                count = self._counter.submit(
                    self._follower.catch_up, [champion] if champion else []
                )
                self._waiting = champion, count
            return count

    def close(self) -> None:
        self._follower.stopping.set()
        self._counter.shutdown(wait=False, cancel_futures=True)
        if self._reviews:
            self._reviews.close()


def track_record_of(version: Version, store: ModelStore) -> TrackRecord:
    """For a service, which goes on while its store cannot be read."""
    try:
        return store.track_record(version.summary)
    except StoreError:
        return TrackRecord(version.summary.certificate)
