"""`scarf train`."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli.models import store_to_change
from app.cli.options import (
    DEFAULT_STORE,
    IMPORT_FLAGS,
    SERVICING_FLAGS,
    TRAINING_FLAGS,
    ConfigFile,
    Data,
    JsonOption,
    PromoteOption,
    SchedulerOption,
    StoreOption,
    with_flags,
)
from model_store.state import actor
from scarf_core.errors import SettingsError

if TYPE_CHECKING:
    from model_store import ModelStore, Version
    from scarf_core.certification.applicants import Applicant
    from training.data import LoanTable
    from training.settings import Settings


@with_flags(TRAINING_FLAGS, SERVICING_FLAGS, IMPORT_FLAGS)
def train(
    data: Data,
    config: ConfigFile = None,
    with_ledger: Annotated[
        bool,
        typer.Option(
            "--with-ledger",
            help="Learn from the ledger's loans too, and certify on its latest applicants.",
        ),
    ] = False,
    promote: PromoteOption = False,
    as_json: JsonOption = False,
    scheduler: SchedulerOption = None,
    store: StoreOption = DEFAULT_STORE,
    **flags: Any,
) -> None:
    """Train a new version on a table of past loans."""
    from training.cluster import on_cluster
    from training.config import load_config
    from training.data import load_table

    chosen = load_config(config, flags | {"promote": promote or None})
    rules, settings, models = chosen.rules(data), chosen.settings(), store_to_change(store)
    models.check_writable()
    champion = models.state().champion
    with on_cluster(scheduler):
        table, applicants = load_table(data, rules), None
        if with_ledger:
            applicants, horizon, notes = _read_ledger(models, settings.horizon_days)
            table = replace(table, warnings=(*table.warnings, *notes))
            settings = replace(settings, horizon_days=horizon)
        version = train_and_publish(table, settings, models, applicants)
    announce(version, models, champion, chosen.promote, as_json)


def announce(
    version: "Version", models: "ModelStore", champion: str | None, promote: bool, as_json: bool
) -> None:
    """Promotes a new version if that was asked for, and says what became of it."""
    from app import promotion
    from app.cli.console import print_result, warn
    from app.cli.summary import next_step, summarise

    debut = promotion.debut(models, None, version.name, actor(), champion, promote)
    warn(debut.warnings)
    found = version.describe() | {
        "champion": debut.is_champion,
        "proposal_id": debut.proposal_id,
        "objections": list(map(asdict, debut.objections)),
        "incumbent": version.validation.get("diagnostics", {}).get("incumbent"),
    }
    lines = [summarise(version), "", next_step(version.name, debut.objections, models)]
    print_result(found, lines, as_json)
    if promote and not (debut.is_champion or debut.proposal_id):
        raise typer.Exit(1)


def _read_ledger(
    store: "ModelStore", horizon: float | None
) -> "tuple[list[Applicant], float, list[str]]":
    """With the horizon that was used, and a warning for each kind of decision that was left out."""
    from app.cli.ledger import open_record
    from app.ledger import timestamps
    from app.ledger.events import NewEvent, log_event
    from app.loans.applicants import matured_applicants
    from app.loans.maturity import horizon_of
    from app.loans.versions import DecidingVersions
    from app.settings import read_settings

    with open_record(store.root) as ledger:
        chosen = read_settings().outcome_horizon_days if horizon is None else horizon
        if (horizon := horizon_of(store.outline().summary, chosen)) is None:
            raise SettingsError(
                "--with-ledger needs --horizon-days: how long an outcome takes to be known."
            )
        log_event(ledger.database, NewEvent("export", actor(), None, {"to": "training"}))
        versions = DecidingVersions(store, timestamps.now(), horizon)
        applicants, left_out = matured_applicants(ledger, versions, horizon)
    notes = [f"Left out {n:,} of the ledger's decisions: {why}." for why, n in left_out.items()]
    return applicants, horizon, notes


def train_and_publish(
    table: "LoanTable",
    settings: "Settings",
    store: "ModelStore",
    applicants: "list[Applicant] | None" = None,
) -> "Version":
    from app.cli.console import plain_console, progress_bars, warn
    from scarf_core.scorer import Scorer
    from training import pipeline

    console = plain_console(stderr=True)
    console.print(f"Read {len(table.labels):,} loans from {table.source}:")
    width = min(40, max(len(note.name) for note in table.columns))
    for note in table.columns:
        console.print(f"  {note.name:{width}}  {note.role:9}  {note.detail}".rstrip())
    warn(table.warnings)
    with progress_bars() as progress:
        version = pipeline.train(table, settings, progress, applicants)
    Scorer(version.model)  # compiles here what a server would otherwise hold in memory for good
    version = store.publish(version, by=actor())
    warn([text for text in version.summary.provenance.warnings if text not in table.warnings])
    return version
