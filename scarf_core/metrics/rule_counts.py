"""How many labelled rows each rule catches, and how those loans turned out."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.formats import share
from scarf_core.metrics.diagnostics import FEWEST_ROWS
from scarf_core.metrics.performance import rate
from scarf_core.model import Model
from scarf_core.schema import BAD, UNSEEN

OFTEN_UNSETTLED, OFTEN_UNKNOWN = 0.1, 0.01


def count_rules(model: Model, rows: Floats, labels: Ints) -> dict[str, Any] | None:
    """JSON as in docs/reference/report.md. A row counts under every rule that catches it."""
    if (book := model.rulebook) is None:
        return None
    schema = model.schema
    tested = (name for name in schema.positions if name in book.reads and name in book.listed)
    closed = [name for name in tested if schema.is_closed(schema.inputs[schema.positions[name]])]
    if not (book.rules or book.required or book.retired or closed):
        return None
    checks = book.check(rows)

    def tally(caught: Bools) -> dict[str, Any]:
        count, bad = int(caught.sum()), int((labels[caught] == BAD).sum())
        is_shown = model.schema.is_binary and count >= FEWEST_ROWS
        return {"caught": count, "bad_rate": asdict(rate(bad, count)) if is_shown else None}

    return {
        "rows": len(labels),
        "rules": [
            {**asdict(rule), **tally(fired), "unsettled": int(unsettled.sum())}
            for rule, fired, unsettled in zip(
                book.rules, checks.fired.T, checks.unsettled.T, strict=True
            )
        ],
        "required": [
            {"column": name, **tally(missing)}
            for name, missing in zip(book.required, checks.missing.T, strict=True)
        ],
        "unknown_values": [
            {"column": name, "share": _new_share(rows[:, schema.positions[name]])}
            for name in closed
        ],
        "passed": tally(~checks.stopped),
    }


def _new_share(column: Floats) -> float:
    """Good and Turing: new values turn up about as often as values that were seen only once."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    return float(counts[(values == UNSEEN) | (counts == 1) & (values >= 0)].sum() / len(column))


def rule_warnings(counts: dict[str, Any] | None) -> Iterator[str]:
    if counts is None:
        return
    for rule in counts["rules"]:
        if (unsettled := rule["unsettled"] / counts["rows"]) > OFTEN_UNSETTLED:
            yield (
                f"Rule {rule['code']} cannot be settled for {share(unsettled, 0)} of the rows, "
                "so it refers them. To let through those that lack a value, begin it with "
                "`COLUMN is not missing and`."
            )
    for new in counts["unknown_values"]:
        if new["share"] > OFTEN_UNKNOWN:
            yield (
                f"About {share(new['share'], 0)} of new applications will have a value in "
                f"{new['column']!r} that training never saw, and will be referred. If any "
                "value is to be expected there, name the column in open_columns."
            )
    for field in counts["required"]:
        if (gaps := field["caught"] / counts["rows"]) > OFTEN_UNSETTLED:
            yield f"{share(gaps, 0)} of the rows lack {field['column']!r}, and are referred for it."
