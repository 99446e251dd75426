"""`scarf serve`"""

import sys
from typing import Annotated

import typer

from app.cli.options import DEFAULT_STORE, StoreOption
from scarf_core.errors import SettingsError


def serve(
    context: typer.Context,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port to listen on. 0 picks a free one.")
    ] = 8000,
    workers: Annotated[
        int, typer.Option(min=1, max=256, help="How many processes to run. Use one for each core.")
    ] = 1,
    product: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=FOLDER",
            help="One of several products, with its store, in place of --store. Repeatable.",
        ),
    ] = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Serve the champion over HTTP until stopped."""
    from app.api.server import run_server
    from app.product.lineup import ALONE, read_products
    from app.settings import read_settings

    is_store_given = getattr(context.get_parameter_source("store"), "name", "") == "COMMANDLINE"
    if product and is_store_given:
        raise SettingsError("Give either --store or --product, and not both.")
    if not (product or is_store_given):
        product = [entry for entry in (read_settings().products or "").split(",") if entry.strip()]
    stores = read_products(product) if product else {ALONE: store}
    run_server(stores, host, port, workers, _announce)


def _announce(url: str) -> None:
    print(f"Serving on {url} (Ctrl-C stops it).", file=sys.stderr, flush=True)
