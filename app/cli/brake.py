"""`scarf brake`."""

from contextlib import closing, suppress
from typing import Annotated

import typer

from app.cli.models import explaining, store_in_use, store_to_change
from app.cli.options import DEFAULT_STORE, StoreOption, WhyOption
from model_store.state import actor
from scarf_core.errors import ScarfError, SettingsError


def brake(
    stress: Annotated[
        float | None, typer.Option(help="Set it for default odds of so many times the usual.")
    ] = None,
    release: Annotated[bool, typer.Option("--release", help="Take it off.")] = False,
    reason: WhyOption = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Show, set or release the brake, which refers the riskiest approvals in a downturn."""
    if release and stress is not None:
        raise SettingsError("Give --stress or --release, and not both.")
    if reason and not release and stress is None:
        raise SettingsError("Give --stress or --release. With neither, it only shows the brake.")
    models = store_in_use(store)
    if release or stress is not None:
        with explaining("brake", store, as_json=False):
            store_to_change(store).set_brake(stress, actor(), reason)

    from app.cli.console import plain_console
    from app.cli.ledger import open_ledger
    from app.cli.monitor_view import show_brake, show_ladder, show_warning
    from app.monitoring.downturn import brake_view
    from app.monitoring.monitor import Monitor
    from app.settings import read_settings

    version, console = models.load(), plain_console()
    view = brake_view(version, models.state(), None, lambda _: None)
    # The change is made by now, and only the evidence needs a ledger.
    with (
        suppress(ScarfError),
        open_ledger(store) as ledger,
        closing(Monitor(ledger.database, models, read_settings())) as monitor,
    ):
        snapshot = monitor.snapshot(version)
        show_warning(console, snapshot.early_warning)
        view = snapshot.brake
    show_brake(console, view)
    show_ladder(console, view)
