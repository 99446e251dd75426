"""`scarf serve`"""

import sys
from typing import Annotated

import typer

from app.cli.options import DEFAULT_STORE, StoreOption


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port to listen on. 0 picks a free one.")
    ] = 8000,
    workers: Annotated[
        int, typer.Option(min=1, max=256, help="How many processes to run. Use one for each core.")
    ] = 1,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Serve the champion over HTTP until stopped."""
    from app.api.server import run_server

    run_server(store, host, port, workers, _announce)


def _announce(url: str) -> None:
    print(f"Serving on {url} (Ctrl-C stops it).", file=sys.stderr, flush=True)
