"""`scarf train`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import typer

from app.cli.models import store_to_change
from app.cli.options import (
    DEFAULT_STORE,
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

if TYPE_CHECKING:
    from model_store import ModelStore, Version
    from training.data import LoanTable
    from training.settings import Settings


@with_flags(TRAINING_FLAGS)
def train(
    data: Data,
    config: ConfigFile = None,
    promote: PromoteOption = False,
    as_json: JsonOption = False,
    scheduler: SchedulerOption = None,
    store: StoreOption = DEFAULT_STORE,
    **flags: Any,
) -> None:
    """Train a new version on a table of past loans."""
    from app import promotion
    from app.cli.console import print_result, warn
    from app.cli.summary import next_step, summarise
    from training.cluster import on_cluster
    from training.config import load_config
    from training.data import load_table

    chosen = load_config(config, flags | {"promote": promote or None})
    rules, settings, models = chosen.rules(data), chosen.settings(), store_to_change(store)
    models.check_writable()
    champion = models.state().champion
    with on_cluster(scheduler):
        version = train_and_publish(load_table(data, rules), settings, models)
    debut = promotion.debut(models, None, version.name, actor(), champion, chosen.promote)
    warn(debut.warnings)
    found = version.describe() | {
        "champion": debut.is_champion,
        "proposal_id": debut.proposal_id,
        "objections": list(map(asdict, debut.objections)),
        "incumbent": version.validation["diagnostics"]["incumbent"],
    }
    lines = [summarise(version), "", next_step(version.name, debut.objections, models)]
    print_result(found, lines, as_json)
    if chosen.promote and not (debut.is_champion or debut.proposal_id):
        raise typer.Exit(1)


def train_and_publish(table: "LoanTable", settings: "Settings", store: "ModelStore") -> "Version":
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
        version = pipeline.train(table, settings, progress)
    Scorer(version.model)  # compiles here what a server would otherwise hold in memory for good
    version = store.publish(version, by=actor())
    warn(version.summary.provenance.warnings[len(table.warnings) :])
    return version
