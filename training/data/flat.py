"""Recognises the ledger's flat export, which holds booked loans only."""

from collections.abc import Collection

import pyarrow.compute as pc

from scarf_core.certification.certificate import Doubt
from training.data.cells.column import Column

DATE = "decision_date"  # where the version's own table had no date
IDS = ("decision_id", "application_id", "customer_id")
VERSION, LOSS = "ledger_version", "ledger_loss"

BOOKED_ONLY = Doubt(
    "booked_only",
    "The table is an export of the ledger's booked loans, so this version may approve applicants "
    "who were always declined or referred, and whom nobody has seen repay. Train with "
    "--with-ledger, which holds them back.",
)


def ledger_columns(names: Collection[str]) -> tuple[str, ...]:
    """Those that the export added, which are never features. Any other table has none."""
    if VERSION not in names and LOSS not in names:
        return ()
    return tuple(name for name in (*IDS, VERSION, LOSS) if name in names)


def as_sent(column: Column) -> Column:
    """Without the apostrophe that keeps a spreadsheet from taking text for a formula."""
    if not column.is_text:
        return column
    cells = pc.replace_substring_regex(column.distinct, r"^'(\s*[=+\-@])", r"\1")
    return Column.joined([Column(column.name, cells, column.index)])
