"""A scorecard as the table that a person reads, for the report and as a spreadsheet."""

import math
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from scarf_core.arrays import Floats
from scarf_core.errors import SettingsError
from scarf_core.families.scorecard import Scorecard
from scarf_core.model import Model
from scarf_core.schema import Feature
from scarf_core.spelling import MISSING_WORDS
from training.data.models.bin_text import ANY_OTHER, BASE, MISSING, SPECIAL_CODE, level_text
from training.data.models.ranges import number_text, range_text
from training.data.writer import TableWriter

COLUMNS = ("feature", "bin", "points")
MOST_NAMED = 20  # of the categories that score as an unseen one does


class Line(NamedTuple):
    """A bin, which is either described in `text` or holds the category `levels`."""

    points: float
    text: str = ""
    levels: tuple[str, ...] = ()


def points_table(model: Model) -> dict[str, list[Line]] | None:
    """The lines of each feature that earns points, or None if the model is no scorecard."""
    card, bins = model.family, model.encoder.bins
    if not (isinstance(card, Scorecard) and bins):
        return None
    table = {}
    for at, feature in enumerate(model.schema.features):
        if (points := card.points_of(at)).any():
            is_number = feature.kind == "number"
            lines = (
                _ranges(feature, bins.edges_of(at), points)
                if is_number
                else _groups(feature, points)
            )
            table[feature.name] = [*lines, Line(float(points[-1]), MISSING)]
    return table


def _ranges(feature: Feature, edges: Floats, points: Floats) -> Iterator[Line]:
    tops = [*edges.tolist(), math.inf]
    bottoms = [-math.inf, *tops[:-1]]
    codes, ranges, low = [], [], -math.inf
    for bottom, top, earned in zip(bottoms, tops, points.tolist(), strict=False):
        if top in feature.special_codes and math.nextafter(bottom, math.inf) == top:
            codes.append(Line(earned, f"{SPECIAL_CODE} {number_text(top)}"))
        else:
            ranges.append((earned, top))
    for earned, run in groupby(ranges, lambda pair: pair[0]):
        high = list(run)[-1][1]
        yield Line(earned, range_text(low, high))
        low = high
    yield from codes


def _groups(feature: Feature, points: Floats) -> Iterator[Line]:
    """Categories of equal points share a line, and many that score as unseen ones go unsaid."""
    other, earned = float(points[0]), points[1:-1].tolist()
    is_long = np.sum(points[1:-1] == other) > MOST_NAMED
    named = [
        (worth, level)
        for worth, level in zip(earned, feature.levels, strict=True)
        if worth != other or level in MISSING_WORDS or not is_long
    ]
    for worth, group in groupby(sorted(named), lambda pair: pair[0]):
        yield Line(worth, levels=tuple(level for _, level in group))
    yield Line(other, ANY_OTHER)


def export_points(model: Model, version: str, path: Path) -> None:
    """With a row for each category, so that no separator can be mistaken."""
    if (table := points_table(model)) is None:
        raise SettingsError(
            f"Version {version} is of the family {model.family.kind}, which has no points table. "
            "Train one with --family scorecard."
        )
    rows = [(BASE, "", cast(Scorecard, model.family).base)]
    for name, lines in table.items():
        name = "'" * name.startswith("'") + name  # the reader takes one off, as a spreadsheet does
        for line in lines:
            rows += [
                (name, text, line.points) for text in [*map(level_text, line.levels)] or [line.text]
            ]
    with TableWriter(path, COLUMNS, private=False) as writer:
        writer.write(dict(zip(COLUMNS, zip(*rows, strict=True), strict=True)))
