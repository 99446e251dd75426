"""`scarf traffic`."""

import json
import time
from collections import Counter
from contextlib import suppress
from enum import StrEnum
from typing import Annotated, Any

import typer

from app.cli.demo import SOURCE
from scarf_core.errors import SettingsError

BATCH = 50


class Kind(StrEnum):
    ORDINARY = "ordinary"
    SHIFTED = "shifted"
    GAPPY = "gappy"


def traffic(
    kind: Annotated[
        Kind, typer.Argument(help="Shifted is a downturn, and gappy a broken feed of scores.")
    ] = Kind.ORDINARY,
    url: Annotated[str, typer.Option(help="Where the demo listens.")] = "http://127.0.0.1:8000",
    count: Annotated[int, typer.Option(min=1, max=100_000, help="Applications to send.")] = 1000,
    rate: Annotated[float, typer.Option(min=1, help="Applications a second.")] = 200,
    seed: Annotated[int | None, typer.Option(min=0, help="Repeats the same applicants.")] = None,
) -> None:
    """Send simulated applications to the demo, to watch an alarm fire and clear."""
    import secrets

    from app.client import Application, Client
    from app.settings import read_settings, split_tokens

    _check_url(url)
    settings = read_settings()
    tokens = split_tokens(settings.decide_token) or split_tokens(settings.admin_token)
    decided: Counter[str] = Counter()
    with Client(url, next(iter(tokens), None), attempts=2) as service:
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
    shares = ", ".join(f"{action} {n / count:.0%}" for action, n in sorted(decided.items()))
    print(f"Sent {count:,} {kind} applications: {shares}.")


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
