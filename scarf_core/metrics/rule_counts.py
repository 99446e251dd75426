"""How many labelled rows each rule catches, and how those loans turned out."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.formats import share
from scarf_core.metrics.diagnostics import FEWEST_ROWS
from scarf_core.metrics.performance import rate
from scarf_core.model import Model
from scarf_core.schema import BAD

OFTEN_UNSETTLED = 0.1


def count_rules(model: Model, rows: Floats, labels: Ints) -> dict[str, Any] | None:
    """JSON as in docs/reference/report.md. A row counts under every rule that catches it."""
    if (book := model.rulebook) is None:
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
        "passed": tally(~checks.stopped),
    }


def rule_warnings(counts: dict[str, Any] | None) -> Iterator[str]:
    if counts is None:
        return
    for rule in counts["rules"]:
        if (unsettled := rule["unsettled"] / counts["rows"]) > OFTEN_UNSETTLED:
            yield (
                f"Rule {rule['code']} cannot be settled for {share(unsettled, 0)} of the rows, "
                "which lack a value that it needs, so it refers them. To let them through, begin "
                "it with `COLUMN is not missing and`."
            )
    for field in counts["required"]:
        if (gaps := field["caught"] / counts["rows"]) > OFTEN_UNSETTLED:
            yield f"{share(gaps, 0)} of the rows lack {field['column']!r}, and are referred for it."
