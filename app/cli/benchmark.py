"""`scarf benchmark`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.options import (
    CONFIDENCE_FLAG,
    COST_FLAGS,
    TABLE_FLAGS,
    ConfigFile,
    Data,
    SchedulerOption,
    with_flags,
)
from scarf_core.errors import SettingsError


def _study(metavar: str, help: str, default: str) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=default, rich_help_panel="Study")


@with_flags(TABLE_FLAGS, COST_FLAGS, CONFIDENCE_FLAG)
def benchmark(
    data: Data,
    out: Annotated[
        Path, typer.Option(metavar="FOLDER", help="Where the results go. Run again to resume.")
    ],
    config: ConfigFile = None,
    seeds: Annotated[
        str | None, _study("N|A,B,...", "How many seeds, or which ones.", "the paper's 10")
    ] = None,
    trees: Annotated[int | None, _study("N", "Trees in each forest.", "500")] = None,
    subsample: Annotated[int | None, _study("ROWS", "The most rows to fit on.", "all")] = None,
    held_rows: Annotated[
        int | None, _study("ROWS", "The most rows to certify on, and to test on.", "all")
    ] = None,
    models: Annotated[
        str | None,
        _study("A,B,...", "The models to compare with, such as logistic,boosting.", "all"),
    ] = None,
    regimes: Annotated[
        str | None,
        _study("A,B,...", "The data conditions to test, such as clean,shift,mcar.", "all"),
    ] = None,
    ablations: Annotated[
        str, _study("all|clean|none", "On which training data to regrow ablated forests.", "all")
    ] = "all",
    jobs: Annotated[int | None, _study("N", "Fits to run at once.", "one for each core")] = None,
    scheduler: SchedulerOption = None,
    **flags: Any,
) -> None:
    """Compare SCARF with other models on your table, clean and under stress."""
    from app.cli.console import plain_console, progress_bars, warn
    from training.cluster import on_cluster
    from training.config import load_config
    from training.data import load_table
    from training.data.book import without_copies
    from training.study.design import Design, parse_seeds
    from training.study.folder import opened
    from training.study.output.writing import describe, write_study
    from training.study.runner import run_study

    if jobs is not None and jobs < 1 and jobs != -1:
        raise SettingsError("--jobs must be at least 1. Leave it out to use every core.")
    chosen = load_config(config, flags | {"trees": trees})
    asked = Design(
        chosen.settings(),
        seeds=Design.seeds if seeds is None else parse_seeds(seeds),
        models=_names(models) or Design.models,
        regimes=_names(regimes) or Design.regimes,
        subsample=subsample,
        held_rows=held_rows,
        ablations=ablations,
    )
    table = without_copies(load_table(data, replace(chosen.rules(data), protect_traits=False)))
    design, notices = asked.suited_to(table)
    notes = [*describe(table, design), *notices]
    warn([*table.warnings, *notices])
    with opened(out, table, design) as folder:
        with on_cluster(scheduler), progress_bars() as progress:
            study = run_study(table, design, folder, jobs or -1, progress)
        costs = write_study(out, study, notes, table.schema.classes)
    plain_console().print(
        f"Mean cost with no limit (▲ dearer than SCARF, ▼ cheaper):\n\n{costs}\n\n"
        f"The rest is in {out / 'summary.md'}, beside the CSV files and plots."
    )


def _names(text: str | None) -> tuple[str, ...]:
    return tuple((text or "").lower().replace("-", "_").replace(",", " ").split())
