"""`scarf simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from scarf_core.errors import SettingsError

MOST_ROWS = 1_000_000


def simulate(
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="A new .csv, .tsv, .gz or .parquet file.")
    ],
    rows: Annotated[int, typer.Option(min=1, max=MOST_ROWS, help="How many loans.")] = 8000,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives other loans.")] = 1,
) -> None:
    """Write a table of simulated loans, to try SCARF on."""
    from training.data import TableWriter
    from training.simulation import TARGET, simulate_loans

    if out.exists():  # it may hold real loans
        raise SettingsError(f"{out} already exists. Choose another name, or remove it.")
    loans = simulate_loans(rows, seed)
    with TableWriter(out, list(loans.columns), private=False) as writer:
        writer.write({name: loans[name].to_numpy() for name in loans.columns})
    print(f"Wrote {rows:,} simulated loans to {out}. Their outcomes are in the column {TARGET}.")
