"""`scarf train`."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.options import DEFAULT_STORE, JsonOption, SchedulerOption, StoreOption
from app.cli.policy_options import (
    Confidence,
    CostBadApproval,
    CostGoodDecline,
    CostReview,
    MaxBadRate,
    MaxError,
    MaxGoodDeclineRate,
    MaxReferralRate,
)
from app.cli.table_options import (
    Bad,
    ConfigFile,
    Data,
    Date,
    Decimal,
    Drop,
    Protected,
    Sheet,
    Target,
)
from model_store.actor import actor

if TYPE_CHECKING:
    from model_store import ModelStore, Version
    from training.settings import Settings
    from training.tables import LoanTable


def train(
    data: Data,
    target: Target = None,
    bad: Bad = None,
    drop: Drop = None,
    protected: Protected = None,
    date: Date = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    config: ConfigFile = None,
    cost_bad_approval: CostBadApproval = None,
    cost_good_decline: CostGoodDecline = None,
    cost_review: CostReview = None,
    max_error: MaxError = None,
    max_bad_rate: MaxBadRate = None,
    max_good_decline_rate: MaxGoodDeclineRate = None,
    max_referral_rate: MaxReferralRate = None,
    confidence: Confidence = None,
    family: Annotated[
        str | None, typer.Option(help="forest or robust-linear.", show_default="forest")
    ] = None,
    robust_budget: Annotated[
        float | None,
        typer.Option(help="Refer approvals that a change this long, rank-scaled, might overturn."),
    ] = None,
    robust_feature: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A feature that applicants can influence. Repeatable."),
    ] = None,
    preset: Annotated[str | None, typer.Option(help="'paper' follows the SCARF paper.")] = None,
    trees: Annotated[int | None, typer.Option(help="Trees to grow.", show_default="500")] = None,
    seed: Annotated[int | None, typer.Option(help="Fixes all chance.", show_default="0")] = None,
    promote: Annotated[bool, typer.Option("--promote", help="Make it the champion.")] = False,
    as_json: JsonOption = False,
    scheduler: SchedulerOption = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Train a new version on a table of past loans."""
    from app.cli.progress import plain_console
    from app.cli.summary import standing, summarise
    from model_store import ModelStore
    from training.cluster import on_cluster
    from training.config import load_config
    from training.tables import load_table

    flags = {
        "target": target,
        "bad": bad,
        "drop": drop or None,
        "protected": protected or None,
        "date": date,
        "decimal": decimal,
        "sheet": sheet,
        "costs.bad_approval": cost_bad_approval,
        "costs.good_decline": cost_good_decline,
        "costs.review": cost_review,
        "limits.max_error": max_error,
        "limits.max_bad_rate": max_bad_rate,
        "limits.max_good_decline_rate": max_good_decline_rate,
        "limits.max_referral_rate": max_referral_rate,
        "limits.confidence": confidence,
        "family": family,
        "robust_budget": robust_budget,
        "robust_features": robust_feature or None,
        "preset": preset,
        "trees": trees,
        "seed": seed,
        "promote": promote or None,
    }
    chosen = load_config(config, flags)
    rules, settings, models = chosen.rules(), chosen.settings(), ModelStore(store)
    models.check_writable()
    with on_cluster(scheduler):
        version = train_and_publish(load_table(data, rules), settings, models, chosen.promote)
    if as_json:
        is_champion = models.state().champion == version.name
        print(json.dumps(version.describe() | {"champion": is_champion}, allow_nan=False))
    else:
        plain_console().print(f"{summarise(version)}\n\n{standing(version.summary, models)}")


def train_and_publish(
    table: "LoanTable", settings: "Settings", store: "ModelStore", promote: bool
) -> "Version":
    from app.cli.progress import plain_console, progress_bars, warn
    from app.cli.summary import warn_if_infeasible
    from scarf_core.answers import Answerer
    from training import pipeline

    console = plain_console(stderr=True)
    console.print(f"Read {len(table.labels):,} loans from {table.source}:")
    width = min(40, max(len(note.name) for note in table.columns))
    for note in table.columns:
        console.print(f"  {note.name:{width}}  {note.role:9}  {note.detail}".rstrip())
    warn(table.warnings)
    with progress_bars() as progress:
        version = pipeline.train(table, settings, progress)
    Answerer(version.model)  # compiles here what a server would otherwise hold in memory for good
    version = store.publish(version, by=actor())
    warn(version.summary.provenance.warnings[len(table.warnings) :])
    warn_if_infeasible(version.summary)
    if promote and version.summary.certificate.status != "infeasible":
        store.promote(version.name, by=actor())
    return version
