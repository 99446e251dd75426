"""`scarf train`."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli.options import (
    BOOK_FLAGS,
    COST_FLAGS,
    DEFAULT_STORE,
    LIMIT_FLAGS,
    MODEL_FLAGS,
    TABLE_FLAGS,
    ConfigFile,
    Data,
    JsonOption,
    SchedulerOption,
    StoreOption,
    with_flags,
)
from model_store.state import actor

if TYPE_CHECKING:
    from model_store import ModelStore, Version
    from training.data import LoanTable
    from training.settings import Settings


@with_flags(TABLE_FLAGS, BOOK_FLAGS, COST_FLAGS, LIMIT_FLAGS, MODEL_FLAGS)
def train(
    data: Data,
    config: ConfigFile = None,
    promote: Annotated[
        bool, typer.Option("--promote", help="Make the new version the champion.")
    ] = False,
    as_json: JsonOption = False,
    scheduler: SchedulerOption = None,
    store: StoreOption = DEFAULT_STORE,
    **flags: Any,
) -> None:
    """Train a new version on a table of past loans."""
    from app.cli.console import plain_console
    from app.cli.summary import standing, summarise
    from model_store import ModelStore
    from training.cluster import on_cluster
    from training.config import load_config
    from training.data import load_table

    chosen = load_config(config, flags | {"promote": promote or None})
    rules, settings, models = chosen.rules(), chosen.settings(), ModelStore(store)
    models.check_writable()
    with on_cluster(scheduler):
        version = train_and_publish(load_table(data, rules), settings, models, chosen.promote)
    if as_json:
        is_champion = models.state().champion == version.name
        more = {
            "champion": is_champion,
            "incumbent": version.validation["diagnostics"]["incumbent"],
        }
        print(json.dumps(version.describe() | more, allow_nan=False))
    else:
        plain_console().print(f"{summarise(version)}\n\n{standing(version.summary, models)}")


def train_and_publish(
    table: "LoanTable", settings: "Settings", store: "ModelStore", promote: bool
) -> "Version":
    from app.cli.console import plain_console, progress_bars, warn
    from app.cli.summary import warn_if_infeasible
    from app.monitoring.impact import change_champion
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
    warn_if_infeasible(version.summary)
    if promote and version.summary.certificate.status != "infeasible":
        _, impact = change_champion(store, lambda: store.promote(version.name, by=actor()))
        warn(impact.warnings)
    return version
