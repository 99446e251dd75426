"""`scarf monitor`."""

import time
from contextlib import closing
from typing import Annotated

import typer

from app.cli.options import DEFAULT_STORE, JsonOption, StoreOption

WATCH_SECONDS = 2


def monitor(
    watch: Annotated[bool, typer.Option("--watch", help="Refresh until Ctrl-C.")] = False,
    as_json: JsonOption = False,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Show drift, the certificate's live state and what review is worth, from the ledger."""
    from app.cli.console import plain_console
    from app.cli.ledger import open_ledger
    from app.cli.monitor_view import (
        show_brake,
        show_challenger,
        show_offers,
        show_review,
        show_snapshot,
        show_warning,
    )
    from app.monitoring.challenger import ChallengerMonitor, Overview
    from app.monitoring.monitor import Monitor
    from app.settings import read_settings
    from model_store import ModelStore

    console, models = plain_console(), ModelStore(store)
    version = models.load()
    with (
        open_ledger(store) as ledger,
        closing(Monitor(ledger.database, models, read_settings())) as watcher,
    ):
        challenger = ChallengerMonitor(ledger.database, models, watcher)
        while True:
            state = models.state()
            if state.champion != version.name:
                version = models.load()
            snapshot = watcher.snapshot(version)
            challenge = state.challenger
            view = challenger.view(challenge, version, patience=None) if challenge else None
            if as_json:
                print(Overview(**dict(snapshot), challenger=view).model_dump_json(), flush=True)
            else:
                with console:  # one write, so that a refresh does not flicker
                    if watch:
                        console.clear()
                    show_warning(console, snapshot.early_warning)
                    show_brake(console, snapshot.brake)
                    show_offers(console, snapshot.offers)
                    console.print()
                    show_snapshot(console, snapshot, state.halted)
                    show_review(console, snapshot)
                    if view:
                        show_challenger(console, view, version.name)
            if not watch:
                return
            time.sleep(WATCH_SECONDS)
