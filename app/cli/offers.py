"""`scarf offers`."""

from contextlib import closing, suppress
from typing import Annotated

import typer

from app.cli.models import explaining, store_in_use, store_to_change
from app.cli.options import DEFAULT_STORE, StoreOption, WhyOption
from model_store.state import actor
from scarf_core.errors import ScarfError, SettingsError


def offers(
    stop: Annotated[bool, typer.Option("--stop", help="Make no more counter-offers.")] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Make them again, and start their test afresh.")
    ] = False,
    reason: WhyOption = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Show how loans at an offered amount are doing, or stop or resume counter-offers."""
    if (stop and resume) or (reason and not (stop or resume)):
        raise SettingsError("Give one of --stop and --resume. With neither, it only shows them.")
    models = store_in_use(store)
    if stop or resume:
        with explaining("offers", store, as_json=False):
            changing = store_to_change(store)
            (changing.stop_offers if stop else changing.resume_offers)(actor(), reason)

    from app.cli.console import plain_console
    from app.cli.ledger import open_ledger
    from app.cli.monitor_view import show_offers
    from app.monitoring.monitor import Monitor
    from app.monitoring.offers import OfferCount, offers_view
    from app.settings import read_settings

    version, console = models.load(), plain_console()
    if not version.model.offers:
        console.print(f"{version.name} makes no counter-offers. Add [offers] with `scarf revise`.")
        return
    view = offers_view(OfferCount(), models.state())
    with (
        suppress(ScarfError),  # the change is made by now, and only the evidence needs a ledger
        open_ledger(store) as ledger,
        closing(Monitor(ledger.database, models, read_settings())) as monitor,
    ):
        view = monitor.snapshot(version).offers or view
    show_offers(console, view)
