"""From coded rows to the scaled columns that a model family sees."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.arrays.checks import require, require_array, require_within
from scarf_core.arrays.compiler import kernel
from scarf_core.features.bins import Bins

# What a cell turned out to be. The first two carry a value.
ORDINARY, OUT_OF_RANGE, MISSING, SPECIAL_CODE, UNSEEN_LEVEL = range(5)
States = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class Encoder:
    """Gives each feature one main column of unit variance, followed by flag columns.

    Feature f's main column interpolates `knot_scores` over `knots`, in the slice from
    `knot_starts[f]`: normal scores of ranks for a number, and for a category the standardised
    risk of each level. A cell with no value takes `fills[f]` and raises a flag: `gap_columns[f]`
    (1 if missing, -1 if an unseen level), or the column of its special code.

    With `bins`, each feature has one more column, after the flags, which holds its bin's number.
    """

    is_category: Bools
    knots: Floats
    knot_scores: Floats
    knot_starts: Ints
    fills: Floats
    gap_columns: Ints  # -1 for a feature without one
    codes: Floats
    code_columns: Ints
    code_starts: Ints
    lowest: Floats  # the familiar range of every input, a per-loan amount included
    highest: Floats
    column_features: Ints  # the feature behind each encoded column
    bins: Bins | None = None

    def __post_init__(self) -> None:
        require_array("is_category", self.is_category, np.bool_, None)
        require_array("column_features", self.column_features, np.int64, None)
        features = self.feature_count
        require_array("knots", self.knots, np.float64, None)
        require_array("knot_scores", self.knot_scores, np.float64, len(self.knots))
        require_array("fills", self.fills, np.float64, features)
        require_array("gap_columns", self.gap_columns, np.int64, features)
        require_array("codes", self.codes, np.float64, None)
        require_array("code_columns", self.code_columns, np.int64, len(self.codes))
        require_array("lowest", self.lowest, np.float64, None)
        require_array("highest", self.highest, np.float64, len(self.lowest))
        require_within("a scaled value", self.knot_scores, self.fills)
        require(0 < features <= min(self.width, len(self.lowest)), "too few encoded columns")
        for starts, values, least in (
            (self.knot_starts, self.knots, 1),
            (self.code_starts, self.codes, 0),
        ):
            require_array("starts", starts, np.int64, features + 1)
            ordered = starts.min() == 0 and (np.diff(starts) >= least).all()
            require(ordered and starts[-1] == len(values), "slices are out of order")
        flags = np.concatenate([self.gap_columns[self.gap_columns != -1], self.code_columns])
        require(((flags >= features) & (flags < self.flags_end)).all(), "a flag has no column")
        require(self.flags_end >= features, "too few encoded columns")
        require(not self.bins or len(self.bins.counts) == features, "the bins have other features")
        owners = self.column_features
        require(((owners >= 0) & (owners < features)).all(), "a column has no feature")

    @property
    def feature_count(self) -> int:
        return len(self.is_category)

    @property
    def width(self) -> int:
        return len(self.column_features)

    @property
    def flags_end(self) -> int:
        """The flags are the columns from `feature_count` up to this one."""
        return self.width - (self.feature_count if self.bins else 0)

    def with_bins(self, bins: Bins) -> "Encoder":
        owners = np.append(self.column_features[: self.flags_end], np.arange(self.feature_count))
        return replace(self, column_features=owners, bins=bins)

    def encode(self, rows: Floats) -> tuple[Floats, States]:
        """Encoded columns (n, width) and cell states (n, inputs) of coded rows.

        The last columns of a row, which only rules read, go no further than here.
        """
        require(rows.ndim == 2 and rows.shape[1] >= len(self.lowest), "rows of the wrong width")
        rows = np.require(rows, np.float64, ("C", "W"))
        encoded, states = _encode(
            rows,
            self.width,
            self.is_category,
            self.knots,
            self.knot_scores,
            self.knot_starts,
            self.fills,
            self.gap_columns,
            self.codes,
            self.code_columns,
            self.code_starts,
            self.lowest,
            self.highest,
        )
        if self.bins:
            self.bins.fill(rows, encoded)
        return encoded, states

    def knots_of(self, feature: int) -> tuple[Floats, Floats]:
        """One feature's values and their scaled scores."""
        part = slice(self.knot_starts[feature], self.knot_starts[feature + 1])
        return self.knots[part], self.knot_scores[part]


@kernel
def _interpolate(value: float, knots: Floats, scores: Floats, low: int, high: int) -> float:
    if value <= knots[low]:
        return float(scores[low])
    if value >= knots[high]:
        return float(scores[high])
    while high - low > 1:
        middle = (low + high) >> 1
        below = knots[middle] <= value
        low = middle if below else low
        high = high if below else middle
    share = (value - knots[low]) / (knots[high] - knots[low])
    return float(scores[low] + share * (scores[high] - scores[low]))


@kernel
def _encode(
    rows: Floats,
    width: int,
    is_category: Bools,
    knots: Floats,
    knot_scores: Floats,
    knot_starts: Ints,
    fills: Floats,
    gap_columns: Ints,
    codes: Floats,
    code_columns: Ints,
    code_starts: Ints,
    lowest: Floats,
    highest: Floats,
) -> tuple[Floats, States]:
    encoded = np.zeros((len(rows), width))
    states = np.zeros((len(rows), len(lowest)), np.uint8)
    for row in range(len(rows)):
        for feature in range(len(lowest)):
            value = rows[row, feature]
            state = ORDINARY
            if np.isnan(value):
                state = MISSING
            elif value < lowest[feature] or value > highest[feature]:
                state = OUT_OF_RANGE
            if feature < len(is_category):
                if is_category[feature] and state == OUT_OF_RANGE:
                    state = UNSEEN_LEVEL
                for code in range(code_starts[feature], code_starts[feature + 1]):
                    if value == codes[code]:
                        state = SPECIAL_CODE
                        encoded[row, code_columns[code]] = 1.0
                if state <= OUT_OF_RANGE:
                    first, last = knot_starts[feature], knot_starts[feature + 1] - 1
                    encoded[row, feature] = _interpolate(value, knots, knot_scores, first, last)
                else:
                    encoded[row, feature] = fills[feature]
                    if state != SPECIAL_CODE and gap_columns[feature] >= 0:
                        encoded[row, gap_columns[feature]] = 1.0 if state == MISSING else -1.0
            states[row, feature] = state
    return encoded, states
