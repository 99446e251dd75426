"""What the monitor says as the page is drawn, whatever period the page covers."""

from contextlib import closing
from dataclasses import dataclass

from app.ledger.database import Database
from app.monitoring.monitor import Monitor
from app.settings import Settings
from model_store import ModelStore
from model_store.errors import StoreError
from scarf_core.drift.early_warning import EarlyWarning


@dataclass(frozen=True)
class Today:
    """`certificate` is the champion's state by its outcomes alone, and `brake` is the stress."""

    version: str
    certificate: str
    confirmed: bool
    drift_alarms: list[str]
    early_warning: EarlyWarning
    brake: float | None
    offers_stopped: bool


def ask_monitor(database: Database, store: ModelStore, settings: Settings) -> Today | None:
    """None without a champion, since a ledger outlives its versions."""
    try:
        champion = store.load()
    except StoreError:
        return None
    with closing(Monitor(database, store, settings)) as monitor:
        snapshot = monitor.snapshot(champion)
    return Today(
        champion.name,
        snapshot.certificate.outcomes_state,
        snapshot.certificate.is_green,
        snapshot.drift.firing,
        snapshot.early_warning,
        snapshot.brake.stress,
        bool(snapshot.offers and snapshot.offers.stopped),
    )
