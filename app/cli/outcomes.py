"""`scarf outcomes`"""

import json
import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from app.cli.ledger import open_ledger
from app.cli.options import DEFAULT_STORE, JsonOption, StoreOption
from model_store.state import actor
from scarf_core.errors import DataError

_SHOWN_IDS = 5


def import_file(
    file: Annotated[
        Path,
        typer.Argument(help="A table with decision_id, outcome and optionally observed_at."),
    ],
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
    day_first: Annotated[
        bool | None, typer.Option("--day-first/--month-first", help="For dates like 03/04/2026.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(help="Of text that is not Unicode or Western.")
    ] = None,
    no_header: Annotated[
        bool, typer.Option("--no-header", help="The columns come unnamed, in the order above.")
    ] = False,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Record outcomes from a CSV, Parquet or Excel file. Importing it again is harmless."""
    from app.errors import RequestError
    from app.ledger.outcomes import OutcomeRepository, Report
    from app.ledger.timestamps import from_datetime
    from app.monitoring.outcomes import OutcomeFollower
    from app.settings import read_settings
    from model_store import ModelStore
    from training.data.outcomes import read_outcomes

    rows = read_outcomes(file, sheet, day_first, encoding, no_header)
    known = [row for row in rows if row.outcome]
    reports = [
        Report(
            row.decision_id,
            row.outcome,
            from_datetime(row.observed_at) if row.observed_at else None,
        )
        for row in known
    ]
    models = ModelStore(store)
    with open_ledger(store) as ledger:
        follower = OutcomeFollower(ledger.database, models, read_settings())
        follower.catch_up()
        try:
            receipt = OutcomeRepository(ledger.database, models).record(reports, actor())
        except RequestError as error:
            raise DataError(f"{known[error.index or 0].place}: {error}") from None
        follower.catch_up()
    receipt.pending += len(rows) - len(known)
    for name, finding in follower.breaches():
        print(f"Warning: the certificate of {name} is breached. {finding.text}", file=sys.stderr)
    if as_json:
        print(json.dumps(asdict(receipt)))
        return
    print(
        f"{receipt.recorded:,} recorded, {receipt.corrected:,} corrected, "
        f"{receipt.repeated:,} already known, {receipt.outdated:,} outdated, "
        f"{receipt.pending:,} without an outcome yet."
    )
    if receipt.unknown:
        shown = ", ".join(repr(given[:40]) for given in receipt.unknown[:_SHOWN_IDS])
        print(
            f"Warning: {len(receipt.unknown):,} decision id(s) are not in the ledger, "
            f"such as {shown}. --json lists them all.",
            file=sys.stderr,
        )


COMMANDS: dict[str, Callable[..., None]] = {"import": import_file}
