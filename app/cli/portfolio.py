"""`scarf portfolio`."""

import json
import math
from pathlib import Path
from typing import Annotated

import typer

from app.cli.ledger import Since, Until, open_ledger
from app.cli.options import DEFAULT_STORE, JsonOption, StoreOption
from app.ledger import timestamps
from app.limits import HORIZON_DAYS
from scarf_core.errors import SettingsError


def portfolio(
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Where the page goes. Optional with --json."),
    ] = None,
    since: Since = None,
    until: Until = None,
    horizon_days: Annotated[
        float | None,
        typer.Option(
            metavar="N",
            min=0,
            max=HORIZON_DAYS,
            help="How long an outcome takes. Younger vintages are marked immature.",
            show_default="SCARF_OUTCOME_HORIZON_DAYS, or each version's",
        ),
    ] = None,
    amount: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="The field of an application that holds the amount lent.",
            show_default="each version's",
        ),
    ] = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Write what the book did, month by month, as one self-contained page."""
    from app.cli.console import plain_console, warn
    from app.loans.versions import DecidingVersions
    from app.portfolio.ageing import read_ageing
    from app.portfolio.book import MISDATED, read_book
    from app.portfolio.figures import describe
    from app.portfolio.page import render
    from app.portfolio.today import ask_monitor
    from app.settings import read_settings
    from model_store import ModelStore
    from scarf_pages.rendering import require_page_name, write_page

    if out is not None:
        require_page_name(out, "portfolio")
    elif not as_json:
        raise SettingsError("Say where the page goes with --out FILE.html, or give --json.")
    if since is not None and until is not None and since >= until:
        raise SettingsError("--since must be earlier than --until.")
    settings, models = read_settings(), ModelStore(store)
    if horizon_days is None:
        horizon_days = settings.outcome_horizon_days
    elif math.isnan(horizon_days):  # which older releases of typer let through
        raise SettingsError("--horizon-days must be a number of days.")
    versions = DecidingVersions(models, timestamps.now(), horizon_days, amount)
    with open_ledger(store) as ledger:
        book = read_book(ledger.database, versions, since, until)
        ageing = read_ageing(ledger.database, book)
        # Not with --horizon-days, since the monitor keeps what it finds in the store.
        today = ask_monitor(ledger.database, models, settings)
    if out is not None:
        write_page(render(book, ageing, today, since, until), out)
    if book.misdated:
        warn([f"{book.misdated:,} {MISDATED}, and are left out."])
    if as_json:
        print(json.dumps(describe(book, ageing, today)))
    else:
        decided = book.actions.total()
        plain_console().print(f"Wrote the portfolio of {decided:,} decision(s) to {out}.")
