"""`scarf benchmark`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.options import SchedulerOption
from app.cli.policy_options import Confidence, CostBadApproval, CostGoodDecline, CostReview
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
from scarf_core.errors import SettingsError


def _study(metavar: str, help: str, default: str) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=default, rich_help_panel="Study")


def benchmark(
    data: Data,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="For the results. Rerun to resume.")],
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
    confidence: Confidence = None,
    seeds: Annotated[
        str | None, _study("N|A,B,...", "How many seeds, or which ones.", "the paper's 10")
    ] = None,
    trees: Annotated[int | None, _study("N", "Trees in each forest.", "500")] = None,
    subsample: Annotated[int | None, _study("ROWS", "Most rows to fit on.", "all")] = None,
    held_rows: Annotated[
        int | None, _study("ROWS", "Most rows to certify on, and to test on.", "all")
    ] = None,
    models: Annotated[
        str | None, _study("A,B,...", "To compare with SCARF, such as logistic,boosting.", "all")
    ] = None,
    regimes: Annotated[str | None, _study("A,B,...", "Such as clean,shift,mcar.", "all")] = None,
    ablations: Annotated[
        str, _study("all|clean|none", "On which training data to regrow ablated forests.", "all")
    ] = "all",
    jobs: Annotated[int | None, _study("N", "Fits to run at once.", "one for each core")] = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Compare SCARF with other models on your table, clean and under stress."""
    from app.cli.progress import plain_console, progress_bars, warn
    from training.cautions import without_copies
    from training.cluster import on_cluster
    from training.config import load_config
    from training.study.design import Design, parse_seeds
    from training.study.folder import opened
    from training.study.output.writing import describe, write_study
    from training.study.runner import run_study
    from training.tables import load_table

    if jobs is not None and jobs < 1 and jobs != -1:
        raise SettingsError("--jobs must be at least 1. Leave it out to use every core.")
    reading = {"target": target, "bad": bad, "date": date, "decimal": decimal, "sheet": sheet}
    chosen = load_config(
        config,
        reading
        | {"drop": drop or None, "protected": protected or None, "trees": trees}
        | {
            "costs.bad_approval": cost_bad_approval,
            "costs.good_decline": cost_good_decline,
            "costs.review": cost_review,
            "limits.confidence": confidence,
        },
    )
    asked = Design(
        chosen.settings(),
        seeds=Design.seeds if seeds is None else parse_seeds(seeds),
        models=_names(models) or Design.models,
        regimes=_names(regimes) or Design.regimes,
        subsample=subsample,
        held_rows=held_rows,
        ablations=ablations,
    )
    table = without_copies(load_table(data, chosen.rules()))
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
