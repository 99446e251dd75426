"""`scarf backup`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from app.cli.options import DEFAULT_STORE, JsonOption, StoreOption


def backup(
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="A new folder for the copy.")],
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Copy the versions, the state and a SQLite ledger, while the service runs."""
    from app.backup import back_up
    from app.cli.console import warn
    from app.ledger.ownership import read_link
    from app.settings import read_settings
    from model_store import ModelStore

    on_postgres = read_settings().database_url is not None and read_link(store) is None
    made = back_up(ModelStore(store), out)
    if on_postgres or made.decisions is None:
        made.warnings.append(
            "A ledger in PostgreSQL is not included. Run pg_dump first and `scarf backup` after "
            "it, so that every dumped decision has its version."
        )
    warn(made.warnings)
    if as_json:
        print(json.dumps(asdict(made)))
    else:
        ledger = "no ledger" if made.decisions is None else f"{made.decisions:,} decision(s)"
        print(f"Copied {len(made.versions):,} version(s), the state and {ledger} to {out}.")
