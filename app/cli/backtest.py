"""`scarf backtest`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.options import (
    IMPORT_FLAGS,
    TRAINING_FLAGS,
    ConfigFile,
    Data,
    JsonOption,
    SchedulerOption,
    with_flags,
)


@with_flags(TRAINING_FLAGS, IMPORT_FLAGS)
def backtest(
    data: Data,
    out: Annotated[
        Path, typer.Option(metavar="FOLDER", help="Where the table, plot and summary go.")
    ],
    periods: Annotated[
        int, typer.Option(metavar="N", help="How many of the latest periods to judge.")
    ] = 4,
    period_length: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="month, quarter, half-year or year.",
            show_default="the shortest with 1,000 loans",
        ),
    ] = None,
    config: ConfigFile = None,
    as_json: JsonOption = False,
    scheduler: SchedulerOption = None,
    **flags: Any,
) -> None:
    """See whether the limits would have held in past periods, and at what stress."""
    from app.cli.console import print_result, progress_bars, warn
    from scarf_core.errors import SettingsError
    from training.backtest.folder import FILES, check_writable, write_backtest
    from training.backtest.periods import Calendar
    from training.backtest.summary import summarise
    from training.backtest.walk import loans_to_replay, walk_forward
    from training.cluster import on_cluster
    from training.config import load_config
    from training.data import load_table

    calendar, chosen = Calendar(periods, period_length), load_config(config, flags)
    settings = chosen.settings()
    table = loans_to_replay(load_table(data, chosen.rules(data)), settings)
    if data.resolve() in [(out / name).resolve() for name in FILES]:
        raise SettingsError(f"The backtest would write over {data}. Give --out another folder.")
    check_writable(out)
    warn(table.warnings)
    with on_cluster(scheduler), progress_bars() as progress:
        found = walk_forward(table, settings, calendar, progress)
    write_backtest(found, out)
    lines = [summarise(found), f"\nWrote {', '.join(FILES)} to {out}."]
    print_result(found.describe(), lines, as_json)
