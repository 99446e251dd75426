"""Two years of simulated lending for the demo's ledger, with a downturn in the last months."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np
import orjson

from app.cli.demo_cases import entries_of
from app.ledger import monitor_queries, timestamps
from app.ledger.database import Database
from app.ledger.decisions import Ledger
from app.loans.servicing.recording import Sent, record_servicing
from app.monitoring.monitor import Monitor
from app.settings import Settings
from model_store import ModelStore
from scarf_core.drift.arrears import month_of
from scarf_core.errors import SettingsError
from scarf_core.formats import share

CALM_MONTHS, BAD_MONTHS, MONTHLY, ODDS = 19, 5, 1000, 2.0
HORIZON_DAYS = 365


def live_through_downturn(store: ModelStore, applicants: list[dict[str, Any]]) -> Iterator[str]:
    """The real model decides and the real monitor brakes. It gives a line for each month."""
    from training.serviced_book import Book, Economy

    settings = Settings(database_url=None, outcome_horizon_days=HORIZON_DAYS)
    today = np.array([timestamps.now() // timestamps.DAY])
    first, version = int(month_of(today)[0]) - CALM_MONTHS - BAD_MONTHS, store.load()
    book, loan_ids = Book(Economy(turn=first + CALM_MONTHS, odds=ODDS), 0, first), []
    with (
        closing(Database.configured(store.root, settings)) as database,
        closing(Monitor(database, store, settings)) as monitor,
    ):
        if monitor_queries.latest_span(database, 1).last:
            raise SettingsError(
                f"The store {store.root} already has decisions, and the downturn begins two years "
                "ago. Give it a new --store, or leave out --downturn to serve this one."
            )
        yield "Month     Approved  Arrears / expected  Early warning  Brake"
        for number in range(CALM_MONTHS + BAD_MONTHS):
            month, start = np.datetime64(first + number, "M"), number * MONTHLY
            began = int(month.astype("datetime64[D]").astype(int)) * timestamps.DAY
            stamps = [began + at * 27 * timestamps.DAY // MONTHLY for at in range(MONTHLY)]
            some, stress = applicants[start : start + MONTHLY], store.state().stress
            entries = entries_of(version, some, stamps, 2001 + start, stress)
            Ledger(database).append(entries)
            approved = [entry for entry in entries if entry.decision == "approve"]
            book.lend(np.array([orjson.loads(e.reply)["probability_of_default"] for e in approved]))
            loan_ids += [entry.decision_id for entry in approved]
            record_servicing(database, store, settings, _sent(loan_ids, book.service()), "the demo")
            warning, stress = monitor.mind_brake(version), store.state().stress
            ratio = "" if warning.odds_ratio is None else f"{warning.odds_ratio:.1f}"
            turn = f"  <- default odds are {ODDS:g} times as high from here" * (
                number == CALM_MONTHS
            )
            yield (
                f"{month}   {share(len(approved) / MONTHLY, 0):>8}  {ratio:>18}  "
                f"{warning.state.replace('_', ' '):<13}  {stress or 'off':<5}{turn}"
            )


def _sent(loan_ids: list[str], file: dict[str, Any]) -> Sent:
    places = np.arange(len(file["loan"]))
    return Sent(
        ids=np.array([loan_ids[loan] for loan in file["loan"]], np.dtypes.StringDType()),
        by_decision=len(places),
        loan=places,
        day=np.full(len(places), float(file["day"])),
        days_past_due=file["days_past_due"].astype(float),
        closed=file["closed"],
        charged_off=file["charged_off"],
        loss=np.full(len(places), np.nan),
        place=places,
        correction=np.zeros(len(places), bool),
    )
