"""An applicant's values, each beside the typical applicant's."""

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from app.review.version_details import CaseColumn, VersionDetails
from scarf_client import Reason
from scarf_core.errors import FeatureError
from scarf_core.formats import number
from scarf_core.reasons.wording import readable
from scarf_core.schema import MAX_TEXT_LENGTH, Feature
from scarf_core.spelling import text_key

_WIDEST_GAP = 3.0  # in standard deviations of the rank scale


class Figure(NamedTuple):
    """`value` is None if missing. `gap` runs from -1, far under the typical value, to 1.

    `reasons` are the places, from 1, of those that rest on it.
    """

    label: str
    value: str | None
    typical: str | None = None
    gap: float | None = None
    reasons: Sequence[int] = ()
    is_protected: bool = False


class Figures(NamedTuple):
    """What the model reads, with those behind the reasons first, and whatever else was sent."""

    read: list[Figure]
    others: list[Figure]


def figures_of(
    values: Mapping[str, Any], reasons: Sequence[Reason], details: VersionDetails | None
) -> Figures:
    columns = details.columns if details else {name: CaseColumn(readable(name)) for name in values}
    found = Figures([], [])
    for name, column in columns.items():
        if column.feature is None and name not in values:
            continue
        marks = [
            place
            for place, reason in enumerate(reasons, 1)
            if reason.feature == name or reason.code in column.codes
        ]
        own, usual = values.get(name), column.typical
        if details and name in details.schema.formulas:
            own, usual = _rounded(own), _rounded(usual)
        value, gap = _compared(column, own)
        is_gap = isinstance(usual, float) and math.isnan(usual)
        typical = "Missing" if is_gap else _compared(column, usual)[0]
        figure = Figure(column.label, value, typical, gap, marks, column.is_protected)
        (found.read if column.is_read else found.others).append(figure)
    found.read.sort(key=lambda figure: min(figure.reasons, default=math.inf))
    return found


def _rounded(value: Any) -> Any:
    """For a derived figure, whose digits may never end."""
    if not isinstance(value, float):
        return value
    return round(value, 2) if abs(value) >= 100 else float(f"{value:.5g}")


def _compared(column: CaseColumn, value: Any) -> tuple[str | None, float | None]:
    """The value in the lender's words, and its gap."""
    if feature := column.feature:
        with suppress(FeatureError):
            if math.isnan(code := feature.code(value)):
                return None, None
            if feature.kind == "number":
                gap = column.gap_of(code)
                return _amount(feature, code), gap and max(-1, min(1, gap / _WIDEST_GAP))
            if code >= 0:
                level = feature.levels[int(code)]
                return column.level_labels.get(level, level), None
    if value is None:
        return None, None
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    text = column.level_labels.get(text_key(text), text)
    return text[:MAX_TEXT_LENGTH] + "…" * (len(text) > MAX_TEXT_LENGTH), None


def _amount(feature: Feature, value: float) -> str:
    if value in feature.special_codes:
        return f"{number(value)} (a special code)"
    if feature.is_flag and value in (0, 1):
        return "yes" if value else "no"
    unit = feature.unit or ""
    return f"{number(value)}{unit}" if unit in ("", "%") else f"{number(value)} {unit}"
