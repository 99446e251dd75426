"""Options that several commands share."""

import getpass
import os
import socket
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


def actor() -> str:
    """Who ran this command, for the record."""
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = f"uid {os.getuid()}"
    return f"{user}@{socket.gethostname()}"
