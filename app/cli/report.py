"""`scarf report`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.options import DEFAULT_STORE, StoreOption, VersionOption


def report(
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="Where the page goes.")],
    version: VersionOption = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Write a version's validation report, as one self-contained page."""
    from app.cli.console import plain_console
    from model_store import ModelStore
    from training.report.page import write_report

    models = ModelStore(store)
    loaded = models.load(version)
    write_report(loaded, out, models.track_record(loaded.summary))
    plain_console().print(f"Wrote the report on {loaded.name} to {out}.")
