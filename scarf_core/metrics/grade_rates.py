"""Each grade's predicted and observed default rate, as laid out in docs/reference/report.md."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from scarf_core.arrays import Floats, Ints
from scarf_core.grades import Grade, grade_places
from scarf_core.metrics.diagnostics import FEWEST_ROWS
from scarf_core.metrics.performance import rate
from scarf_core.schema import BAD


def grade_rates(
    grades: Sequence[Grade], probabilities: Floats, labels: Ints
) -> list[dict[str, Any]] | None:
    risks, found = probabilities[:, BAD], []
    places = grade_places(grades, risks)
    for place, grade in enumerate(grades):
        inside = places == place
        rows, defaults = int(inside.sum()), int((labels[inside] == BAD).sum())
        row: dict[str, Any] = {"name": grade.name, "rows": rows}
        row["predicted"] = float(risks[inside].mean()) if rows >= FEWEST_ROWS else None
        row["observed"] = asdict(rate(defaults, rows)) if rows >= FEWEST_ROWS else None
        found.append(row)
    return found or None
