"""One feature's rows of a points table, as the points of each of its bins."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import pairwise
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from scarf_core.arrays import Floats
from scarf_core.errors import DataError
from scarf_core.features.bins import level_edges
from scarf_core.schema import MAX_TEXT_LENGTH, DecimalMark, Feature
from scarf_core.spelling import MISSING_WORDS, text_key
from training.data.models import bin_text
from training.data.models.ranges import Range, below, read_range, with_codes

Library = Literal["OptBinning", "scorecardpy"] | None
Key = TypeVar("Key")
_CODE = re.compile(r"(?i)special(?: code| value)?:? (?=[-\d])")


class Row(NamedTuple):
    place: str  # such as "line 7"
    text: str
    points: float


class Binned(NamedTuple):
    """`points` are NaN where the table gives none.

    `ranges` has the points of a number's ranges from low to high, and the first starts at `lowest`.
    """

    edges: Floats
    points: Floats
    ranges: Floats
    lowest: float = -math.inf


class Choices(NamedTuple):
    """What the file leaves open.

    `closed_below` puts 40 in "40 to 60" and not in "25 to 40". `rows_of_codes` names the row of
    each special code that the file does not list, and under None that of unlisted categories.
    With `words_are_gaps`, an unlisted category such as "none" earns the points of a gap.
    """

    closed_below: bool
    rows_of_codes: Mapping[float | None, str | None]
    words_are_gaps: bool = True


@dataclass
class Characteristic:
    """`specials` are OptBinning's rows for special codes, which do not say what the codes are."""

    name: str
    library: Library
    ranges: list[tuple[Range, Row]] = field(default_factory=list)
    codes: dict[float, Row] = field(default_factory=dict)
    levels: dict[str, Row] = field(default_factory=dict)
    words: dict[str, Row] = field(default_factory=dict)  # `MISSING` and `ANY_OTHER`
    specials: dict[str, float] = field(default_factory=dict)

    def binned(self, feature: Feature, choices: Choices) -> Binned:
        gap = self._points_of(bin_text.MISSING)
        if not self.ranges:
            return self._binned_levels(feature, choices, gap)
        (first, _), (last, _) = self.ranges[0], self.ranges[-1]
        cuts = [
            below(first.low) if first.holds_low is not False else first.low,
            *(_cut(*pair, choices.closed_below) for pair in pairwise(r for r, _ in self.ranges)),
            below(last.high) if last.holds_high is False else last.high,
        ]
        ranges = np.array([row.points for _, row in self.ranges])
        other = self._points_of(bin_text.ANY_OTHER)
        tails = [[other] * math.isfinite(end) for end in (first.low, last.high)]
        named = {code: choices.rows_of_codes.get(code) for code in feature.special_codes}
        codes = {code: self.specials[row] for code, row in named.items() if row in self.specials}
        codes |= {code: row.points for code, row in self.codes.items()}
        cuts = cuts[not tails[0] : len(cuts) - (not tails[1])]
        edges, places = with_codes(np.array(cuts), list(codes))
        ranges = np.concatenate([tails[0], ranges, tails[1]])
        points = np.array([*ranges, *codes.values(), gap])[places]
        return Binned(edges, points, ranges[~np.isnan(ranges)], first.low)

    def _binned_levels(self, feature: Feature, choices: Choices, gap: float) -> Binned:
        other = self._points_of(bin_text.ANY_OTHER)
        if self.library == "OptBinning":  # which scores a category that it never saw as a gap
            other = gap
        elif math.isnan(other) and not self.library and "other" in self.levels:
            other = self.levels["other"].points
        unlisted = self.specials.get(choices.rows_of_codes.get(None) or "", other)
        has_gap = bin_text.MISSING in self.words and not self.library and choices.words_are_gaps
        as_gap = MISSING_WORDS if has_gap else ()
        points = np.array([other, *(gap if k in as_gap else unlisted for k in feature.levels), gap])
        rows: dict[int, Row] = {}
        for level, row in self.levels.items():
            if (code := feature.code(level)) >= 0:
                self.add(rows, int(code) + 1, row)
            elif math.isnan(code) and math.isnan(gap):
                points[-1] = row.points
        points[list(rows)] = [row.points for row in rows.values()]
        return Binned(level_edges(len(feature.levels)), points, np.empty(0))

    def _points_of(self, word: str) -> float:
        return self.words[word].points if word in self.words else math.nan

    def add(self, rows: dict[Key, Row], key: Key, row: Row) -> None:
        if (earlier := rows.setdefault(key, row)).points != row.points:
            raise self.refusal("bins that overlap", [earlier, row], "Give each value one bin.")

    def refusal(self, fault: str, rows: Sequence[Row], remedy: str) -> DataError:
        found = " and ".join(f"{row.text[:60]!r} ({row.place})" for row in rows)
        return DataError(f"In the points table, {self.name[:60]!r} has {fault}: {found}. {remedy}")


def read_characteristic(
    name: str,
    rows: Sequence[Row],
    keys: Collection[str] | None,
    mark: DecimalMark,
    library: Library,
) -> Characteristic:
    """`keys` are the loans' values, if they have this column. Such a value is never a range."""
    found, parts = Characteristic(name, library), list[tuple[str, Row, Range | None]]()
    optbinning = library == "OptBinning"
    for row in rows:
        is_range = not optbinning and read_range(row.text, mark)  # [1, 2] is a list to OptBinning
        try:
            listed = None if is_range else bin_text.listed_levels(row.text)
        except (ValueError, SyntaxError):
            raise found.refusal("a list that is cut short", [row], "List every category.") from None
        for level in listed or ():
            found.add(found.levels, text_key(level[:MAX_TEXT_LENGTH]), row)
        for part in _parts(row.text, keys, mark, library) if listed is None else ():
            key, span = text_key(part), read_range(_CODE.sub("", part), mark)
            if key in bin_text.GAP_WORDS and (not optbinning or row is rows[-1]):
                found.add(found.words, bin_text.MISSING, row)
            elif key in bin_text.OTHER_WORDS and not optbinning:
                found.add(found.words, bin_text.ANY_OTHER, row)
            elif optbinning and (found.levels or not span):
                found.specials[part] = row.points
            else:
                parts.append((part, row, span))
    is_number = any(
        span and (keys is None or (span.low != span.high and text_key(part) not in keys))
        for part, _, span in parts
    )
    for part, row, span in parts:
        if found.levels or not is_number:
            found.add(found.levels, text_key(part[:MAX_TEXT_LENGTH]), row)
        elif span and _CODE.match(part):
            found.add(found.codes, span.low, row)
        elif span:
            found.ranges.append((span, row))
        elif text_key(part).startswith("special"):
            found.specials[part] = row.points
        else:
            raise found.refusal(
                "a bin that is no range",
                [row],
                "Write it as '< 25', '>= 25 and < 40', '[25, 40)', 'special code -9' or 'missing'.",
            )
    if found.ranges:
        _set_codes_apart(found)
        _check_ranges(found)
    return found


def _parts(
    text: str, keys: Collection[str] | None, mark: DecimalMark, library: Library
) -> Iterator[str]:
    if library == "scorecardpy" or bin_text.SCORECARDPY_JOIN in text:
        yield from text.split(bin_text.SCORECARDPY_JOIN)
    elif library or text_key(text) in (keys or ()) or read_range(text, mark):
        yield text
    else:
        yield from bin_text.joined_parts(text)


def _set_codes_apart(found: Characteristic) -> None:
    """A single number is a special code, unless it continues the ranges, as in 0, 1, 2 to 5."""
    found.ranges.sort(key=lambda pair: (pair[0].low, pair[0].high))
    spans, kept = [span for span, _ in found.ranges], list[int]()
    wide = [at for at, span in enumerate(spans) if not _is_single(span)] or [0]
    reach = (-math.inf, False)  # the highest end so far, and whether it is held
    for at, span in enumerate(spans):
        after = spans[min(at + 1, len(spans) - 1)]
        starts_next = after.low == span.low and after.holds_low and not _is_single(after)
        if not (_is_single(span) and (reach >= (span.low, True) or starts_next)):
            kept.append(at)
            reach = max(reach, (span.high, bool(span.holds_high)))
    for before, at in list(pairwise(kept)):
        if _gap(spans[before], spans[at]) > 0 and (at <= wide[0] or before >= wide[-1]):
            kept = [k for k in kept if (k >= at if at <= wide[0] else k <= before)]
    for at in sorted(set(range(len(spans))).difference(kept)):
        found.add(found.codes, spans[at].low, found.ranges[at][1])
    found.ranges = [found.ranges[at] for at in kept]


def _is_single(span: Range) -> bool:
    return span == (span.low, True, span.low, True)


def _check_ranges(found: Characteristic) -> None:
    for span, row in found.ranges:
        if not (span.low < span.high or (_is_single(span) and math.isfinite(span.low))):
            rounded = "OptBinning rounded its edges. Fit the card with show_digits=8."
            raise found.refusal(
                "an empty range", [row], rounded if found.library == "OptBinning" else "Correct it."
            )
    for (lower, first), (upper, second) in pairwise(found.ranges):
        if (gap := _gap(lower, upper)) < 0:
            raise found.refusal("bins that overlap", [first, second], "Give each value one bin.")
        if gap > 0:
            raise found.refusal("no bin between these", [first, second], "Add the missing bin.")


def _gap(lower: Range, upper: Range) -> int:
    """1 if values lie between the two, and -1 if they overlap. 24 leads to 25, and 0.29 to 0.3."""
    ends = (lower.holds_high, upper.holds_low)
    if lower.high >= upper.low:
        touch = lower.high == upper.low and ends != (True, True)
        return int(ends == (False, False)) if touch else -1
    high, low = (Decimal(repr(end)).normalize() for end in (lower.high, upper.low))
    step = Decimal(10) ** min(0, *(int(end.as_tuple().exponent) for end in (high, low)))
    return int(low - high != step or False in ends)


def _cut(lower: Range, upper: Range, closed_below: bool) -> float:
    if lower.high == upper.low and (lower.holds_high, upper.holds_low) != (None, None):
        closed_below = bool(upper.holds_low) or lower.holds_high is False
    return below(upper.low) if closed_below else lower.high
