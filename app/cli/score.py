"""`scarf score`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.options import (
    DEFAULT_STORE,
    READING_FLAGS,
    Data,
    SchedulerOption,
    StoreOption,
    VersionOption,
    with_flags,
)


@with_flags(READING_FLAGS)
def score(
    data: Data,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .csv, .tsv, .gz or .parquet file.")],
    version: VersionOption = None,
    id_column: Annotated[
        str | None, typer.Option("--id", metavar="COLUMN", help="A column to carry through.")
    ] = None,
    scheduler: SchedulerOption = None,
    store: StoreOption = DEFAULT_STORE,
    **flags: Any,
) -> None:
    """Decide every row of a file, as the service would. Nothing goes into the ledger."""
    from app.cli.console import plain_console, progress_bars, warn
    from model_store import ModelStore
    from model_store.state import State
    from training.cluster import on_cluster
    from training.data import read_applications
    from training.scoring import CHUNK_ROWS, score_file

    loaded = ModelStore(store).load(version)
    state = State() if version else ModelStore(store).state()
    stream = read_applications(
        data, loaded.model.schema, id_column=id_column, chunk_rows=CHUNK_ROWS, **flags
    )
    with on_cluster(scheduler), progress_bars() as progress:
        tally = score_file(loaded, stream, out, lambda rows: progress("Scoring", rows, 0), state)
        progress("Scoring", tally.rows, tally.rows)
    if state.stress:
        warn([f"The brake, set for {state.stress:g} times the usual odds, applies to these rows."])
    if state.offers_are_stopped:
        warn(["Counter-offers are stopped, so no row has one."])
    warn([*stream.warnings, *tally.problems])
    warn(f"In {rows:,} row(s): {warning}" for warning, rows in tally.warnings.most_common())
    if tally.unreadable:
        warn([f"{tally.unreadable:,} unreadable row(s) were referred. See the column `error`."])
    counts = ", ".join(f"{count:,} {action}" for action, count in tally.decisions.items())
    plain_console().print(f"Scored {tally.rows:,} rows with {loaded.name} into {out}: {counts}.")
