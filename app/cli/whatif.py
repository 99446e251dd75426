"""`scarf whatif`."""

import atexit
import gc
from collections.abc import Iterator
from pathlib import Path
from textwrap import fill
from typing import Annotated, Any

import typer

from app.cli.options import (
    COST_FLAGS,
    CUTOFF_FLAGS,
    DEFAULT_STORE,
    LATER_FILE_FLAGS,
    LIMIT_FLAGS,
    ConfigFile,
    JsonOption,
    StoreOption,
    VersionOption,
    book_flags,
    with_flags,
)
from scarf_core.spelling import printable

_TERMS = ("horizon_days", "as_of", "group", "population_bad_rate", "loss_given_default")


@with_flags(COST_FLAGS, LIMIT_FLAGS, CUTOFF_FLAGS, book_flags(*_TERMS), LATER_FILE_FLAGS)
def whatif(
    data: Annotated[
        Path | None,
        typer.Argument(help="Applications, with or without outcomes, in place of the test loans."),
    ] = None,
    version: VersionOption = None,
    config: ConfigFile = None,
    as_json: JsonOption = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a page with a slider.")
    ] = None,
    store: StoreOption = DEFAULT_STORE,
    **flags: Any,
) -> None:
    """Estimate what other cut-offs, costs and limits would do. It writes no version.

    Costs, limits and cut-offs that are not given stay as the version has them.
    """
    from app.cli.console import print_result
    from model_store import ModelStore
    from scarf_pages.rendering import require_page_name, write_page
    from training.whatif import page
    from training.whatif.request import what_if

    atexit.register(gc.freeze)  # collecting Numba's objects on the way out takes a tenth of the run
    if out:
        require_page_name(out, "strategy table")
    store_flag = None if store == DEFAULT_STORE else store
    found = what_if(ModelStore(store), version, data, config, flags | {"store": store_flag})
    if out:
        write_page(page.render(found), out)
    print_result(found, _lines(found, out), as_json)


def _lines(found: dict[str, Any], out: Path | None) -> Iterator[str]:
    from app.cli.console import aligned
    from training.whatif import wording

    yield f"What if: {found['version']}. {wording.ESTIMATES}"
    yield from map(printable, wording.introduction(found))
    for table in wording.tables(found):
        yield f"\n{table.title}"
        for at, line in enumerate(aligned([table.heads, *table.rows]), -1):
            yield (f">{line[1:]}" if at == table.marked else line).rstrip()
        yield fill(table.note, 96, initial_indent="  ", subsequent_indent="  ")
    if (settings := wording.settings(found)).rows:
        yield f"\n{settings.title}"
        yield from (f"  {label:12}  {flags}" for label, flags in settings.rows)
        yield f"  {settings.note}"
    if out:
        yield f"\nWrote the page to {out}."
    yield f"\nTo make these costs and limits real, run this. {found['command_note']}"
    yield f"  {printable(found['command'])}"
