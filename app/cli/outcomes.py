"""`scarf outcomes`"""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.ledger import open_record
from app.cli.options import DEFAULT_STORE, JsonOption, StoreOption
from model_store.state import actor
from scarf_core.errors import DataError

if TYPE_CHECKING:
    from app.ledger.database import Database
    from app.ledger.outcomes import Receipt
    from app.settings import Settings
    from model_store import ModelStore

_SHOWN_IDS = 5

Sheet = Annotated[str | None, typer.Option(help="The sheet of a workbook.")]
DayFirst = Annotated[
    bool | None,
    typer.Option("--day-first/--month-first", help="How to read dates like 03/04/2026."),
]
Encoding = Annotated[
    str | None, typer.Option(help="The file's encoding, if it is not Unicode or Western.")
]
DecimalMark = Annotated[
    str | None, typer.Option(help="The decimal mark, '.' or ',', if the losses leave it in doubt.")
]


def import_file(
    file: Annotated[
        Path,
        typer.Argument(
            help="A table with decision_id or application_id, outcome, and optionally observed_at "
            "and loss."
        ),
    ],
    sheet: Sheet = None,
    day_first: DayFirst = None,
    encoding: Encoding = None,
    no_header: Annotated[
        bool,
        typer.Option("--no-header", help="The columns are decision_id, outcome and observed_at."),
    ] = False,
    decimal: DecimalMark = None,
    correction: Annotated[
        bool,
        typer.Option("--correction", help="Its rows correct earlier ones, and may undo defaults."),
    ] = False,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Record outcomes from a CSV, Parquet or Excel file. Importing it again is harmless."""
    from app.errors import RequestError
    from app.ledger.timestamps import from_datetime
    from app.loans.reports import Report, record_outcomes
    from app.settings import read_settings
    from model_store import ModelStore
    from training.data.outcomes import read_outcomes

    rows = read_outcomes(file, sheet, day_first, encoding, no_header, decimal)
    known = [row for row in rows if row.outcome]
    reports = [
        Report(
            None if row.application_id else row.decision_id,
            row.outcome,
            from_datetime(row.observed_at) if row.observed_at else None,
            row.loss,
            row.application_id,
            correction,
        )
        for row in known
    ]
    models = ModelStore(store)
    with following_outcomes(models, read_settings()) as database:
        try:
            receipt = record_outcomes(database, models, reports, actor(), from_file=True)
        except RequestError as error:
            raise DataError(f"{known[error.index or 0].place}: {error}") from None
    are_lost = receipt.ambiguous or receipt.knows_no_id
    receipt.pending += len(rows) - len(known)
    if as_json:
        print(json.dumps(receipt.describe()))
    else:
        _print(receipt, correction)
    if are_lost:
        raise DataError(
            "Some outcomes fit several decisions, and were not recorded. The rest were."
            if receipt.ambiguous
            else "The ledger has none of the file's ids. Check the file, and --store."
        )


@contextmanager
def following_outcomes(store: "ModelStore", settings: "Settings") -> Iterator["Database"]:
    """Gives the ledger. It then counts the outcomes that were added, and warns of any breach."""
    from app.monitoring.outcomes import OutcomeFollower

    with open_record(store.root) as ledger:
        follower = OutcomeFollower(ledger.database, store, settings)
        follower.catch_up()
        yield ledger.database
        follower.catch_up()
    for name, finding in follower.breaches():
        print(f"Warning: the certificate of {name} is breached. {finding.text}", file=sys.stderr)


def such_as(ids: list[str]) -> str:
    return "such as " + ", ".join(repr(given[:40]) for given in ids[:_SHOWN_IDS])


def _print(receipt: "Receipt", correction: bool) -> None:
    ambiguous = f"{len(receipt.ambiguous):,} ambiguous, " if receipt.ambiguous else ""
    print(
        f"{receipt.recorded:,} recorded, {receipt.corrected:,} corrected, "
        f"{receipt.repeated:,} already known, {receipt.outdated:,} outdated, "
        f"{ambiguous}{receipt.pending:,} without an outcome yet."
    )
    kind = "decision id(s)" if receipt.ambiguous is None else "id(s)"
    _warn_of(receipt.unknown, f"{kind} are not in the ledger", "--json lists them all.")
    _warn_of(
        receipt.needs_correction or [],
        "decision(s) keep their outcome, since a row would undo a default or a later report",
        "These corrections were made before. To make one again, give it a new observed_at."
        if correction
        else "If the file is right, and is not merely an old one, import it with --correction.",
    )
    _warn_of(
        [unclear.application_id for unclear in receipt.ambiguous or ()],
        "application(s) got no outcome, since it is unclear which decision was booked",
        "--json lists their decisions. Give the decision_id of the one that was booked.",
    )


def _warn_of(ids: list[str], what: str, advice: str) -> None:
    if ids:
        print(f"Warning: {len(ids):,} {what}, {such_as(ids)}. {advice}", file=sys.stderr)


COMMANDS: dict[str, Callable[..., None]] = {"import": import_file}
