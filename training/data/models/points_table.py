"""A points table in a spreadsheet: our own export, OptBinning's, scorecardpy's or a typed one."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, product
from pathlib import Path
from typing import Literal

import numpy as np

from scarf_core.arrays import Floats
from scarf_core.arrays.checks import LARGEST_SCALED
from scarf_core.errors import DataError
from scarf_core.families.scorecard import Scorecard
from scarf_core.features.bins import Bins
from scarf_core.schema import DecimalMark, Feature
from scarf_core.spelling import name_key
from training.data.cells.column import Column
from training.data.cells.number_text import parse_number
from training.data.files.opening import open_table
from training.data.files.source import Layout
from training.data.models.base import Input, ModelFile, Reading
from training.data.models.bin_text import ANY_OTHER, BASE_NAMES, MISSING
from training.data.models.characteristics import (
    Binned,
    Characteristic,
    Choices,
    Library,
    Row,
    read_characteristic,
)
from training.data.models.ranges import read_number

LARGEST_FILE, MOST_ROWS, MOST_READINGS = 8 * 2**20, 50_000, 256
HEADINGS = (
    ("feature", "variable", "characteristic", "factor", "field"),
    ("bin", "attribute", "range", "band", "value"),
    ("points", "score"),
)
_OPTBINNING = r"\(-inf, .*\)$|(?s:\[.*\](\nCategories.*)?$)|<\w+>"
_MARKS: tuple[DecimalMark, ...] = (".", ",")


def read_points_table(path: Path) -> ModelFile:
    cells = _cells(path)
    numbers = [parse_number(points) for *_, points in cells]
    mark: DecimalMark = "," if any(n and n.by_point is None for n in numbers) else "."
    rows, base, name = dict[str, list[Row]](), dict[str, float](), ""
    spellings: dict[str, str] = {}
    for place, feature, text, written in cells:
        # A spreadsheet names a feature once, in a cell that is merged down its bins.
        feature = feature.removeprefix("'")
        name = spellings.setdefault(name_key(feature), feature) if feature else name
        if not (text or written or name_key(name) in BASE_NAMES):
            continue
        points = read_number(written, mark)
        if points is None or abs(points) > LARGEST_SCALED / 1000:
            raise DataError(f"In {path.name}, {place} needs points, as a number up to 1,000,000.")
        if name_key(name) in BASE_NAMES and name_key(text) in ("", "nan", "na", "-") and not base:
            base[name] = points
        elif name and text:
            rows.setdefault(name, []).append(Row(place, text, points))
        else:
            raise DataError(
                f"In {path.name}, {place} has points but no feature or no bin. Fill them in. One "
                "row may have no bin, if its feature is 'base points'."
            )
    if not rows:
        raise DataError(f"The points table {path.name} has no bins. Give it a row for each.")
    library: Library = "scorecardpy" if "basepoints" in base else None
    # A typed table may end in "Missing" too, but seldom starts as OptBinning's does.
    if all(r[-1].text == "Missing" and re.match(_OPTBINNING, r[0].text) for r in rows.values()):
        library = "OptBinning"
    return PointsTable(rows, sum(base.values(), 0.0), library)


def _cells(path: Path) -> list[tuple[str, ...]]:
    """Each row's place, feature, bin and points."""
    refusal = f"{path.name} is no LightGBM or XGBoost model, and cannot be read as a points table."
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise DataError(f"It is over the limit of {LARGEST_FILE >> 20} MiB for one.")
        with open_table(path, sum(HEADINGS, ()), Layout()) as source:
            known, cells = {name_key(name): name for name in source.names}, list[tuple[str, ...]]()
            names = [next((known[h] for h in usual if h in known), None) for usual in HEADINGS]
            if None in names:
                raise DataError("That needs the columns feature (or variable), bin and points.")
            for batch in source.batches:
                if batch.problems:
                    raise DataError(next(iter(batch.problems.values())))
                columns = (Column.of("", source.cells(batch, name)) for name in names)
                texts = ([column.texts[at] for at in column.index] for column in columns)
                cells += zip((f"{source.unit} {n}" for n in batch.lines), *texts, strict=True)
                if len(cells) > MOST_ROWS:
                    raise DataError(f"It has over {MOST_ROWS:,} rows, which is the limit for one.")
    except DataError as error:
        raise DataError(f"{refusal} {error}") from None
    return cells


@dataclass(eq=False)
class PointsTable:
    rows: dict[str, list[Row]]
    base: float
    library: Library
    # One for each decimal mark that makes sense of the bins. `inputs` fills it.
    _meanings: list[list[Characteristic]] = field(default_factory=list)

    @property
    def description(self) -> str:
        return f"a points table of {sum(map(len, self.rows.values())):,} rows"

    @property
    def names(self) -> Sequence[str]:
        return list(self.rows)

    def inputs(self, columns: Sequence[Column | None]) -> dict[int, Input]:
        keys = [None if c is None else set(c.keys if c.is_text else ()) for c in columns]
        self._meanings, errors = [], []
        for mark in _MARKS:
            try:
                meaning = [
                    read_characteristic(name, rows, known, mark, self.library)
                    for (name, rows), known in zip(self.rows.items(), keys, strict=True)
                ]
                self._meanings += [meaning] * (meaning not in self._meanings)
            except DataError as error:
                errors.append(error)
        if not self._meanings:
            raise errors[0]
        return {
            place: Input(c.name, "number" if c.ranges else "category", (*c.levels,), (*c.codes,))
            for place, c in enumerate(self._meanings[0])
        }

    def readings(self, features: Mapping[int, Feature]) -> Iterator[Reading]:
        tried = set[bytes]()
        for meaning, choices in product(self._meanings, self._choices(features)):
            binned = [meaning[place].binned(f, choices) for place, f in features.items()]
            key = b"".join(part.edges.tobytes() + part.points.tobytes() for part in binned)
            if key not in tried:
                tried.add(key)
                yield PointsReading(list(features.values()), binned, self.base)
        if self.library == "OptBinning":
            raise DataError(" ".join(self._what_optbinning_left_out()))

    def _what_optbinning_left_out(self) -> Iterator[str]:
        yield "The points table does not give the points in --model-score."
        cells = [row.text for rows in self.rows.values() for row in rows]
        if not self.base and not any(min(r.points for r in rows) for rows in self.rows.values()):
            yield "It is intercept_based, so add a row 'base points' that holds its `intercept_`."
        if not any(re.search(r"\.\d{8}\)$", cell) for cell in cells):
            yield "OptBinning rounds the edges that it prints, so fit the card with show_digits=8."
        yield (
            "If the card has special codes, give them in [special_codes], since its table does not "
            "list them. Check that the column holds what `Scorecard.score` gave."
        )

    def _choices(self, features: Mapping[int, Feature]) -> Iterator[Choices]:
        open_ones = [(c, f) for p, f in features.items() if (c := self._meanings[0][p]).specials]
        rows = list(dict.fromkeys(name for found, _ in open_ones for name in found.specials))
        codes = sorted(
            {code for c, f in open_ones for code in f.special_codes if code not in c.codes}
        )
        # A code that was only guessed may have been an amount to the card.
        ways = [
            *islice(product([*rows, None], repeat=len(codes)), MOST_READINGS),
            [None] * len(codes),
        ]
        ends = (True,) if self.library == "OptBinning" else (True, False)
        gaps = (True,) if self.library else (True, False)
        for as_gaps, unlisted, way, closed_below in product(gaps, [None, *rows[:3]], ways, ends):
            named = zip([None, *codes], [unlisted, *way], strict=True)
            yield Choices(closed_below, dict(named), as_gaps)


@dataclass(frozen=True, eq=False)
class PointsReading:
    features: Sequence[Feature]
    binned: Sequence[Binned]
    base: float
    unit: Literal["points"] = "points"

    @cached_property
    def bins(self) -> Bins:
        return Bins.join([part.edges for part in self.binned])

    def scores(self, binned: Floats) -> Floats:
        for at, (feature, part) in enumerate(zip(self.features, self.binned, strict=True)):
            found = binned[:, at].astype(int)
            if len(lost := found[np.isnan(part.points)[found]]):
                what, remedy = "number", "Widen its first or last bin"
                if lost.max() == len(part.points) - 1:
                    lost, what, remedy = lost[lost == lost.max()], "gap", f"Add a row {MISSING!r}"
                elif feature.kind == "category":
                    what, remedy = "category", f"Add the categories, or a row {ANY_OTHER!r}"
                raise DataError(
                    f"The points table has no bin for the {what} that {len(lost):,} loan(s) have "
                    f"in {feature.name!r}. {remedy}, with the points that your model gives."
                )
        return self.family(0.0, 0.0).totals(binned)

    def family(self, slope: float, intercept: float) -> Scorecard:
        return Scorecard.join(
            [_filled(part, slope) for part in self.binned], self.base, slope, intercept
        )

    def moves(self, feature: int) -> set[int]:
        return set(np.sign(np.diff(self.binned[feature].ranges)).astype(int).tolist()) - {0}


def _filled(part: Binned, slope: float) -> Floats:
    """A number past the ends takes the nearest range's points, and anything else the riskiest."""
    riskiest = np.nanmax(part.points) if slope > 0 else np.nanmin(part.points)
    fills = np.full(len(part.points), riskiest)
    if len(part.ranges):
        fills[:-1] = np.where(np.append(part.edges, np.inf) <= part.lowest, *part.ranges[[0, -1]])
    return np.where(np.isnan(part.points), fills, part.points)
