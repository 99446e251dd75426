"""`scarf demo`, and `scarf traffic`, which sends it simulated applications."""

import json
import os
import secrets
import shlex
import shutil
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from scarf_core.errors import ScarfError, SettingsError
from scarf_core.formats import share

if TYPE_CHECKING:
    from scarf_client import Client

DEMO_STORE = Path("demo-models")
SOURCE = "a simulated loan book"
LOANS = 20_000
CONFIG = Path(__file__).with_name("demo.toml")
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
    downturn: Annotated[
        bool, typer.Option("--downturn", help="First lend for two years, into a downturn.")
    ] = False,
    store: Annotated[
        Path, typer.Option(envvar="SCARF_STORE", metavar="FOLDER", help="Where the model goes.")
    ] = DEMO_STORE,
) -> None:
    """Simulate a loan book, train on it, serve the model and its console, and say what to try."""
    from app.api.server import run_server
    from app.cli.console import plain_console
    from app.cli.demo_cases import APPLICATIONS, fill_queue
    from app.cli.summary import summarise
    from app.product.lineup import ALONE
    from app.settings import read_settings
    from model_store import ModelStore

    console, models = plain_console(), ModelStore(store)
    if not models.names():
        console.print("The demo's loan book is simulated: no real applicant is in it.")
        _train(store)
    elif not (serve or downturn):
        console.print(f"The store {store} already holds a model, and was left as it is.")
        return
    elif models.summary().provenance.source != SOURCE:
        raise SettingsError(
            f"The store {store} holds a model of real loans. "
            "Serve it with `scarf serve`, or give the demo another --store."
        )
    version = models.load()
    console.print(summarise(version))
    is_local = read_settings().database_url is None  # another ledger may hold real applications
    if downturn and not is_local:
        raise SettingsError("The downturn is simulated in SQLite. Unset SCARF_DATABASE_URL.")
    if downturn:
        from app.cli import demo_downturn as past

        count = past.MONTHLY * (past.CALM_MONTHS + past.BAD_MONTHS)
        for line in past.live_through_downturn(models, _applicants(Kind.ORDINARY, count, seed=2)):
            console.print(line)
        os.environ.setdefault("SCARF_OUTCOME_HORIZON_DAYS", str(past.HORIZON_DAYS))
        os.environ.setdefault("SCARF_REFERRAL_LAPSE_DAYS", "7")  # nobody reviewed the old ones
    if serve:
        if is_local:
            fill_queue(store, version, _applicants(Kind.ORDINARY, APPLICATIONS, seed=1))
        invite = partial(_invitation, store, _grant("review", "reviewer"), _grant("admin", "admin"))
        run_server({ALONE: store}, host, port, 1, lambda url: console.print(invite(url)))


def _grant(role: str, name: str) -> str:
    """A token, which joins any that are set, and ends with the process."""
    token, setting = secrets.token_hex(16), f"SCARF_{role.upper()}_TOKEN"
    os.environ[setting] = f"{os.environ.get(setting, '')},demo-{name}:{token}"
    return token


def _train(store: Path) -> None:
    from dataclasses import replace

    from app.cli.train import train_and_publish
    from model_store import ModelStore
    from training.config import load_config
    from training.data import table_from_frame
    from training.simulation import simulate_loans

    config = load_config(CONFIG, {})
    table = replace(table_from_frame(simulate_loans(LOANS), config.rules()), source=SOURCE)
    train_and_publish(table, config.settings(), ModelStore(store))


def _invitation(store: Path, reviewer_token: str, admin_token: str, url: str) -> str:
    body = json.dumps({"application_id": "A-1042", "features": EXAMPLE})
    token = ' -H "Authorization: Bearer $SCARF_DECIDE_TOKEN"' * ("SCARF_DECIDE_TOKEN" in os.environ)
    scarf = "scarf" if shutil.which("scarf") else shlex.quote(str(Path(sys.argv[0]).absolute()))
    return (
        f"\nThe service is running. To decide its referrals, open {url}/console and sign in with "
        "one of these tokens, which were made for this run. An admin's also opens the overview, "
        f"the models and the stop switch:\n\n{admin_token}\n\n"
        f"A reviewer's opens the queue alone:\n\n{reviewer_token}\n\n"
        f"Its API page is at {url}/docs. In another terminal, try:\n\n"
        f"curl -s {url}/decide{token} -H 'Content-Type: application/json' -d '{body}'\n\n"
        "With late_payments at 4, a rule declines it. The rule, the directions and the labels in "
        f"the reasons are in {CONFIG}\n\n"
        "To see a drift alarm fire and clear, watch the monitor while you send traffic:\n\n"
        f"{scarf} monitor --watch --store {shlex.quote(str(store.absolute()))}\n"
        f"{scarf} traffic shifted --url {url}    # then try ordinary, and gappy\n\n"
        "Press Ctrl-C to stop it."
    )


BATCH = 50


class Kind(StrEnum):
    ORDINARY = "ordinary"
    SHIFTED = "shifted"
    GAPPY = "gappy"


def traffic(
    kind: Annotated[
        Kind, typer.Argument(help="ordinary, shifted (a downturn) or gappy (no credit scores).")
    ] = Kind.ORDINARY,
    url: Annotated[str, typer.Option(help="Where the demo listens.")] = "http://127.0.0.1:8000",
    count: Annotated[int, typer.Option(min=1, max=100_000, help="Applications to send.")] = 1000,
    rate: Annotated[float, typer.Option(min=1, help="Applications a second.")] = 200,
    seed: Annotated[
        int | None, typer.Option(min=0, help="A seed, to repeat the same applicants.")
    ] = None,
) -> None:
    """Send simulated applications to the demo, to watch an alarm fire and clear."""
    from scarf_client import Application

    _check_url(url)
    decided: Counter[str] = Counter()
    with _client(url) as service:
        if service.model()["provenance"]["source"] != SOURCE:
            raise SettingsError(
                "That service runs a model of real loans, and simulated applications would stay "
                "in its ledger. Give --url the address of `scarf demo`."
            )
        applicants = _applicants(kind, count, secrets.randbits(32) if seed is None else seed)
        started = time.monotonic()
        for sent in range(0, count, BATCH):
            time.sleep(max(0, started + sent / rate - time.monotonic()))
            batch = map(Application, applicants[sent : sent + BATCH])
            decided.update(reply.decision for reply in service.decide_batch(batch))
    shares = ", ".join(f"{action} {share(n / count, 0)}" for action, n in sorted(decided.items()))
    print(f"Sent {count:,} {kind} applications: {shares}.")


@contextmanager
def _client(url: str) -> Iterator["Client"]:
    """The client has its own base of errors, which `main` would show as a traceback."""
    from app.settings import read_settings
    from scarf_client import Client, ServiceError

    settings = read_settings()
    tokens = settings.tokens_of("decide") or settings.tokens_of("admin")
    try:
        with Client(url, tokens[0][1] if tokens else None, attempts=2) as client:
            yield client
    except ServiceError as error:
        raise ScarfError(str(error)) from None


def _check_url(url: str) -> None:
    import httpx

    with suppress(httpx.InvalidURL):
        if (parsed := httpx.URL(url)).scheme in ("http", "https") and parsed.host:
            return
    raise SettingsError("--url must look like http://127.0.0.1:8000.")


def _applicants(kind: Kind, count: int, seed: int) -> list[dict[str, Any]]:
    from training.simulation import TARGET, simulate_loans

    loans = simulate_loans(count, seed).drop(columns=["loan_id", TARGET])
    if kind is Kind.SHIFTED:
        loans["credit_score"] -= 60
        loans["annual_income"] *= 0.7
    elif kind is Kind.GAPPY:
        loans["credit_score"] = None
    applicants: list[dict[str, Any]] = json.loads(loans.to_json(orient="records"))
    return applicants
