"""`scarf inspect`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.options import TABLE_FLAGS, ConfigFile, Data, JsonOption, book_flags, with_flags
from scarf_core.errors import SettingsError


@with_flags(TABLE_FLAGS, book_flags("group", "applications", "amount", "loss", "incumbent"))
def inspect(
    data: Data,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE.toml", help="Write the choices as a new file for --config."),
    ] = None,
    config: ConfigFile = None,
    as_json: JsonOption = False,
    **flags: Any,
) -> None:
    """Show what training would take each column for, and every doubt. Nothing is trained."""
    from app.cli.console import print_result
    from model_store.drafts import drafted_file
    from training.config import load_config, read_toml
    from training.inspection.config_file import config_text
    from training.inspection.summary import summarise
    from training.inspection.survey import survey

    rules = load_config(config, flags).rules(data)
    if out and out.is_file():  # it may hold the lender's own edits
        raise SettingsError(f"{out} already exists. Choose another name, or remove it.")
    found = survey(data, rules)
    lines = list(summarise(found))
    if out:
        with drafted_file(out) as file:
            file.write(config_text(found, read_toml(config) if config else {}).encode())
        command = shlex.join(["scarf", "train", str(data), "--config", str(out)])
        lines.append(f"\nWrote {out}. Correct it, and then run: {command}")
    print_result(found.describe(), lines, as_json)
