"""`scarf servicing`"""

import json
import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.options import DEFAULT_STORE, JsonOption, StoreOption
from app.cli.outcomes import DayFirst, DecimalMark, Encoding, Sheet, following_outcomes, such_as
from model_store.state import actor
from scarf_core.errors import DataError

if TYPE_CHECKING:
    from app.loans.servicing.receipt import ServicingReceipt

_SKIPPED = {
    "incomplete": "lack an id, an as_of or the days past due",
    "negative_days": "have negative days past due, where a loan that is paid ahead needs 0",
    "future": "have an as_of in the future",
    "unknown": "have an id that is not in the ledger",
    "ambiguous": "fit several decisions, and need the decision_id of the one that was booked",
    "before_decision": "are dated before their loan's decision",
}


def import_file(
    file: Annotated[
        Path,
        typer.Argument(
            help="A table with application_id or decision_id, as_of and days_past_due, and "
            "optionally closed, charged_off and loss."
        ),
    ],
    sheet: Sheet = None,
    day_first: DayFirst = None,
    encoding: Encoding = None,
    decimal: DecimalMark = None,
    correction: Annotated[
        bool,
        typer.Option(
            "--correction", help="Its rows replace those of the same day, and may undo defaults."
        ),
    ] = False,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Record loans' days past due, and the outcomes that follow. Files may come in any order."""
    import numpy as np

    from app.loans.servicing.recording import Sent, record_servicing
    from app.settings import read_settings
    from model_store import ModelStore
    from training.data.files.source import Layout
    from training.data.servicing_file import read_servicing_file

    read = read_servicing_file(file, Layout(sheet, encoding), day_first, decimal)
    sent = Sent(*read[:-1], read.places.lines, np.full(len(read.loan), correction))
    models, settings = ModelStore(store), read_settings()
    with following_outcomes(models, settings) as database:
        receipt = record_servicing(database, models, settings, sent, actor(), from_file=True)
    if as_json:
        print(json.dumps(asdict(receipt)))
    else:
        _print(receipt, read.places.unit)
    if receipt.absent is None:
        raise DataError("None of the file's rows was recorded. Check the file, and --store.")
    if receipt.ambiguous.count:
        raise DataError("Some rows fit several decisions, and were not recorded. The rest were.")


def _print(receipt: "ServicingReceipt", unit: str) -> None:
    skipped = {what: getattr(receipt, name) for name, what in _SKIPPED.items()}
    print(
        f"Rows: {receipt.recorded:,} recorded, {receipt.replaced:,} in place of another, "
        f"{receipt.repeated:,} already known, {receipt.outranked:,} outranked, "
        f"{sum(rows.count for rows in skipped.values()):,} skipped."
    )
    reopened = f", {receipt.reopened:,} open again" if receipt.reopened else ""
    print(f"New outcomes: {receipt.defaulted:,} defaulted, {receipt.repaid:,} repaid{reopened}.")
    for what, rows in skipped.items():
        if rows.count:
            named = f" They name loans {such_as(rows.ids)}." if rows.ids else ""
            where = f"The first is {unit} {rows.places[0]}.{named}"
            print(f"Warning: {rows.count:,} skipped row(s) {what}. {where}", file=sys.stderr)
    if (absent := receipt.absent) and absent.count:
        lacked = (
            f"{absent.count:,} of {absent.open_loans:,} open loan(s) have no row in "
            f"{absent.month}, {such_as(absent.ids)}. They count as unknown, and not as current."
        )
        if absent.lacks_most:
            print(f"Warning: the file lacks most open loans. {lacked}", file=sys.stderr)
        else:
            print(lacked)


COMMANDS: dict[str, Callable[..., None]] = {"import": import_file}
