"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_STORE = Path("models")

StoreOption = Annotated[
    Path,
    typer.Option(
        "--store", envvar="SCARF_STORE", metavar="FOLDER", help="The folder of model versions."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON in place of text.")]
SchedulerOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler, such as tcp://HOST:8786."),
]
