"""`scarf demo`."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

DEMO_STORE = Path("demo-models")
SOURCE = "a simulated loan book"
LOANS = 20_000
MAX_BAD_RATE = 0.05
EXAMPLE = {
    "amount": 12000,
    "annual_income": 48000,
    "credit_score": 668,
    "card_utilisation": 0.62,
    "late_payments": 1,
    "years_employed": 3,
    "purpose": "car",
    "housing": "rent",
}


def demo(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")] = 8000,
    serve: Annotated[bool, typer.Option(help="Start the service after training.")] = True,
    store: Annotated[
        Path, typer.Option(envvar="SCARF_STORE", metavar="FOLDER", help="Where the model goes.")
    ] = DEMO_STORE,
) -> None:
    """Simulate a loan book, train on it, serve the model and print a call to try."""
    from app.cli.progress import plain_console
    from app.cli.summary import summarise
    from app.launcher import run_server
    from model_store import ModelStore
    from scarf_core.errors import SettingsError

    console, models = plain_console(), ModelStore(store)
    if not models.names():
        console.print("The demo's loan book is simulated: no real applicant is in it.")
        _train(store)
    elif not serve:
        console.print(f"The store {store} already holds a model, and was left as it is.")
        return
    elif models.summary().provenance.source != SOURCE:
        raise SettingsError(
            f"The store {store} holds a model of real loans. "
            "Serve it with `scarf serve`, or give the demo another --store."
        )
    console.print(summarise(models.load()))
    if serve:
        run_server(
            store, host, port, 1, on_ready=lambda url: console.print(_invitation(url, store))
        )


def _train(store: Path) -> None:
    from dataclasses import replace

    from app.cli.train import train_and_publish
    from model_store import ModelStore
    from scarf_core.certification.limits import Limits
    from training.settings import Settings
    from training.simulation import TARGET, simulate_loans
    from training.tables import ColumnRules, table_from_frame

    rules = ColumnRules(TARGET, drop=("loan_id",), protected=("age",))
    table = replace(table_from_frame(simulate_loans(LOANS), rules), source=SOURCE)
    settings = Settings(limits=Limits(max_bad_rate=MAX_BAD_RATE), trees=200)
    train_and_publish(table, settings, ModelStore(store), promote=True)


def _invitation(url: str, store: Path) -> str:
    body = json.dumps({"application_id": "A-1042", "features": EXAMPLE})
    token = ' -H "Authorization: Bearer $SCARF_DECIDE_TOKEN"' * ("SCARF_DECIDE_TOKEN" in os.environ)
    scarf = "scarf" if shutil.which("scarf") else shlex.quote(str(Path(sys.argv[0]).absolute()))
    return (
        f"\nThe service is running, with its API page at {url}/docs. In another terminal, try:\n\n"
        f"curl -s {url}/decide{token} -H 'Content-Type: application/json' -d '{body}'\n\n"
        "To see a drift alarm fire and clear, watch the monitor while you send traffic:\n\n"
        f"{scarf} monitor --watch --store {shlex.quote(str(store.absolute()))}\n"
        f"{scarf} traffic shifted --url {url}    # then try ordinary, and gappy\n\n"
        "Press Ctrl-C to stop it."
    )
