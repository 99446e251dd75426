"""`scarf compare`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.ledger import MadeBy, Since, Until, open_ledger
from app.cli.options import (
    DEFAULT_STORE,
    LABEL_FLAGS,
    READING_FLAGS,
    JsonOption,
    StoreOption,
    with_flags,
)
from scarf_core.errors import DataError, SettingsError


@with_flags(READING_FLAGS, LABEL_FLAGS)
def compare(
    a: Annotated[str, typer.Argument(help="The old version.")],
    b: Annotated[str, typer.Argument(help="The new version.")],
    data: Annotated[
        Path | None,
        typer.Argument(help="A table of applications. Without it, the ledger's are used."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the applications whose decision changes."),
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The outcome, if not named as in training.")
    ] = None,
    id_column: Annotated[
        str | None, typer.Option("--id", metavar="COLUMN", help="A column to carry into --out.")
    ] = None,
    version: MadeBy = None,
    since: Since = None,
    until: Until = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
    **flags: Any,
) -> None:
    """Show who gains and who loses approval from version A to B, and how those loans did."""
    from app.cli.compare_view import notes, summarise
    from app.cli.console import print_result, progress_bars, warn
    from app.loans.paired import PairedRecords
    from model_store import ModelStore
    from scarf_core.metrics.comparison import ModelComparison, Side
    from scarf_core.recalibration.rules import decides_otherwise
    from training.data import TableWriter
    from training.data.named_labels import NamedLabels
    from training.data.paired import PairedTable

    named = NamedLabels.of(flags.pop("good"), flags.pop("bad"))
    flags["id_column"] = id_column
    reading = {name: value for name, value in flags.items() if value is not None}
    is_narrowed = (version, since, until) != (None, None, None)
    if data is not None and is_narrowed:
        raise SettingsError("--version, --since and --until narrow the ledger, and not a table.")
    if data is None and (reading or target or named):
        raise SettingsError("Flags such as --target and --id describe a table. Name one after B.")
    if out and data and out.resolve() == data.resolve():
        raise SettingsError("--out names the input file. Choose another name.")
    versions = map(ModelStore(store).load, (a, b))
    old, new = (Side(side.name, side.model, side.fitted_rows) for side in versions)
    comparison = ModelComparison(old, new, named.class_of)
    with ExitStack() as opened:
        source: PairedRecords | PairedTable
        if data is None:
            records = opened.enter_context(open_ledger(store)).records(version, since, until)
            source = PairedRecords(records, comparison.sides)
        else:
            source = PairedTable(data, comparison.sides, target, named, **reading)
        columns = [*source.keys, "decision_a", "decision_b", "outcome", "fitted"]
        writer = out and opened.enter_context(TableWriter(out, columns))
        progress = opened.enter_context(progress_bars())
        for batch in source:
            changed = comparison.add(batch)
            if writer and changed["outcome"]:
                writer.write(changed)
            progress("Comparing", comparison.swaps.rows, 0)
        if not (rows := comparison.swaps.rows):
            raise DataError(_nothing_to_compare(data, source.left_out, is_narrowed))
        progress("Comparing", rows, rows)
    found = {
        "source": "ledger" if data is None else "table",
        **comparison.describe(),
        "unreadable": dict(zip("ab", source.unreadable, strict=True)),
        "left_out": dict(source.left_out),
        "warnings": source.warnings,
    }
    found["notes"] = list(notes(found, source.has_outcomes))
    if decides_otherwise(old.model, new.model):
        found["notes"].append(
            f"{a} and {b} have different rules, and each is shown with those that it has. "
            "A difference between them may therefore come from the rules, and not from the models."
        )
    warn(source.warnings)
    written = [f"\nWrote the {found['changed']:,} that change to {out}."] if out else []
    print_result(found, [*summarise(found), *written], as_json)


def _nothing_to_compare(data: Path | None, left_out: dict[str, int], is_narrowed: bool) -> str:
    if data is not None:
        return f"{data.name} has no rows to compare on."
    if any(left_out.values()):
        return (
            "No stored application can be compared: {erased:,} were erased, and {unreadable:,} "
            "cannot be read by one of the versions. {others}Name a table after B."
        ).format(**left_out, others="The rest took an offer. " * ("takes_offer" in left_out))
    chosen = " that fit --version, --since and --until" * is_narrowed
    return f"The ledger has no decisions{chosen}. To compare on a table, name one after B."
