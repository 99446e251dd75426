"""The one place where a worker's parts are made and joined."""

from pathlib import Path

from fastapi import FastAPI

from app.deciding.champion import ChampionWatch
from app.deciding.clerk import Clerk
from app.deciding.desk import Desk
from app.ledger.database import Database
from app.ledger.decisions import Ledger
from app.ledger.outcomes import OutcomeBook
from app.monitoring.logs import JsonLog
from app.monitoring.metrics import Metrics
from app.monitoring.monitor import Monitor
from app.service.access import Access
from app.service.factory import create_app
from app.service.parts import Parts
from app.settings import Settings
from model_store import ModelStore


def build_service(
    store_folder: Path,
    settings: Settings,
    *,
    on_loopback: bool = False,
    metrics_folder: str | None = None,
    log: JsonLog | None = None,
) -> FastAPI:
    """`metrics_folder` is where several workers keep their counts. `log` gets a line a call."""
    store = ModelStore(store_folder)
    ledger = Ledger(Database.configured(store_folder, settings))
    metrics = Metrics(metrics_folder)
    watch = ChampionWatch(store, on_swap=metrics.start_counting)
    clerk = Clerk(watch, ledger, metrics)
    return create_app(
        Parts(
            settings=settings,
            access=Access(settings, on_loopback),
            store=store,
            watch=watch,
            desk=Desk(clerk, settings.max_queued, settings.ledger_timeout_seconds),
            ledger=ledger,
            outcomes=OutcomeBook(ledger.database, store),
            metrics=metrics,
            monitor=Monitor(ledger.database, store, settings),
            log=log,
        )
    )
