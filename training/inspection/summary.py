"""What was found, as a table for a terminal."""

import json
from collections.abc import Iterator

from scarf_core.formats import share_in_words
from scarf_core.spelling import printable
from training.inspection.survey import ON_DIRECTIONS, Survey, SurveyedColumn

_HEADINGS = ("Column", "Role", "Kind", "Gaps", "AUC", "Risk", "Typical values, or why")
_RISKS = {"riskier_when_higher": "rises with it", "safer_when_higher": "falls with it"}
_WIDEST = 40


def summarise(found: Survey) -> Iterator[str]:
    yield f"{len(found.table.labels):,} loans in {found.table.source}\n"
    rows = [_HEADINGS, *(tuple(map(printable, _row(column))) for column in found.columns)]
    widths = [min(_WIDEST, max(map(len, cells))) for cells in zip(*rows, strict=True)]
    for row in rows:
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        yield line.rstrip()
    yield (
        "\nAUC is that of the column alone: 0.5 tells nothing, and over 0.9 suggests a leak."
        "\nTypical numbers are the 5th, 50th and 95th percentiles."
    )
    if found.directions:
        yield f"\nSuggested directions, for the configuration\n  {ON_DIRECTIONS}"
        for key, names in found.directions.items():
            yield printable(f"  {key} = {json.dumps(names, ensure_ascii=False)}")
    doubts = [doubt for column in found.columns for doubt in column.doubts]
    for title, texts in (
        ("Doubts", [text for text in (*found.warnings, *doubts) if text not in found.questions]),
        ("Training stops until you settle these. The table above is on a guess.", found.questions),
    ):
        if texts:
            yield f"\n{title}"
            yield from (f"  - {text}" for text in texts)


def _row(column: SurveyedColumn) -> tuple[str, ...]:
    profile = column.profile
    typical = ", ".join(
        value[:24] if isinstance(value, str) else f"{value:.{max(4, len(f'{value:.0f}'))}g}"
        for value in profile.typical
    )
    notes = [typical] * (column.role == "feature")
    notes += [part for part in column.detail.split("; ") if "% missing" not in part]
    risk = _RISKS.get(profile.direction or "", profile.direction or "")
    return (
        column.name,
        column.role.replace("_", " "),
        column.kind or "",
        share_in_words(profile.missing) if profile.missing else "",
        "" if profile.auc is None else f"{profile.auc:.2f}",
        risk if profile.riskiest is None else f"highest for {profile.riskiest[:16]}",
        "; ".join(filter(None, notes)),
    )
