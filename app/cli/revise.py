"""`scarf revise`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.models import store_to_change
from app.cli.options import (
    COST_FLAGS,
    CUTOFF_FLAGS,
    DEFAULT_STORE,
    LIMIT_FLAGS,
    READING_FLAGS,
    ConfigFile,
    JsonOption,
    PromoteOption,
    StoreOption,
    book_flags,
    with_flags,
)
from app.cli.train import announce
from model_store.state import actor


@with_flags(COST_FLAGS, LIMIT_FLAGS, CUTOFF_FLAGS, READING_FLAGS, book_flags("loss_given_default"))
def revise(
    data: Annotated[
        Path | None,
        typer.Argument(help="The table that trained it. Without it, only texts stay certified."),
    ] = None,
    config: ConfigFile = None,
    version: Annotated[
        str | None, typer.Option(help="The version to revise, if not the champion.")
    ] = None,
    promote: PromoteOption = False,
    as_json: JsonOption = False,
    store: StoreOption = DEFAULT_STORE,
    **flags: Any,
) -> None:
    """Make a child version with other rules, cut-offs, costs, limits or texts.

    The model stays the same, and so does every setting that is not given.
    """
    models = store_to_change(store)
    champion = models.state().champion  # first, since a rollback may come while the rest loads

    from app.cli.console import warn
    from training.config import load_config
    from training.revision import job

    chosen = load_config(config, flags | {"promote": promote or None})
    child = job.revise(models, version or champion, chosen, data, actor())
    warn(child.summary.provenance.warnings)
    announce(child, models, champion, chosen.promote, as_json)
