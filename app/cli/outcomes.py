"""`scarf outcomes`"""

import json
import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.ledger_access import open_ledger
from app.cli.options import DEFAULT_STORE, JsonOption, StoreOption
from model_store.actor import actor
from scarf_core.errors import DataError

if TYPE_CHECKING:
    from app.ledger.outcomes import Report

_COLUMNS = ("decision_id", "outcome", "observed_at")
_SHOWN_IDS = 5


def import_file(
    file: Annotated[
        Path,
        typer.Argument(help="A table with decision_id, outcome and optionally observed_at."),
    ],
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Record outcomes from a CSV, Parquet or Excel file. Importing it again is harmless."""
    from app.errors import RequestError
    from app.ledger.outcomes import OutcomeBook
    from model_store import ModelStore

    reports, places, pending = _read_reports(file, sheet)
    with open_ledger(store) as ledger:
        try:
            receipt = OutcomeBook(ledger.database, ModelStore(store)).record(reports, actor())
        except RequestError as error:
            raise DataError(f"{places[error.index or 0]}: {error}") from None
    if as_json:
        print(json.dumps(asdict(receipt) | {"pending": pending}))
        return
    print(
        f"{receipt.recorded:,} recorded, {receipt.corrected:,} corrected, "
        f"{receipt.repeated:,} already known, {receipt.outdated:,} outdated, "
        f"{pending:,} without an outcome yet."
    )
    if receipt.unknown:
        shown = ", ".join(repr(given[:40]) for given in receipt.unknown[:_SHOWN_IDS])
        print(
            f"Warning: {len(receipt.unknown):,} decision id(s) are not in the ledger, "
            f"such as {shown}. --json lists them all.",
            file=sys.stderr,
        )


COMMANDS: dict[str, Callable[..., None]] = {"import": import_file}


def _read_reports(file: Path, sheet: str | None) -> tuple[list["Report"], list[str], int]:
    """The reports, where each stands in the file, and how many rows have a blank outcome."""
    from app.ledger import moments
    from app.ledger.outcomes import Report
    from training.tables.files.opening import open_table
    from training.tables.files.typed import cell_text
    from training.tables.names import NameIndex

    reports, places, pending = [], [], 0
    with open_table(file, _COLUMNS, sheet) as source:
        index = NameIndex(source.names)
        names = [index.require(name, "the format of an outcomes file") for name in _COLUMNS[:2]]
        names += filter(None, [index.find("observed_at")])
        for batch in source.batches:
            if batch.problems:
                raise DataError(f"{batch.problems[min(batch.problems)]} Nothing was recorded.")
            columns = [batch.columns[source.names.index(name)].to_pylist() for name in names]
            for line, *cells in zip(batch.lines.tolist(), *columns, strict=True):
                decision_id, outcome, *dated = (cell_text(cell).strip() for cell in cells)
                if not outcome:
                    pending += 1
                    continue
                places.append(f"{source.unit.capitalize()} {line}")
                try:
                    observed_at = moments.from_text(dated[0]) if any(dated) else None
                except ValueError as error:
                    raise DataError(f"{places[-1]}, observed_at: {error}.") from None
                reports.append(Report(decision_id, outcome, observed_at))
    return reports, places, pending
