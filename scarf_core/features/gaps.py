"""Finds the gaps that training hardly saw, and the riskiest values that they might hide."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.arrays.checks import require, require_array, require_within
from scarf_core.arrays.compiler import kernel
from scarf_core.features.encoding import Encoder

MOST_TRIALS = 32  # for one row, however many gaps it has
BLOCK_ROWS = 128

# The bad class's raw score for each coded row.
Risk = Callable[[Floats], Floats]


@dataclass(frozen=True, eq=False)
class GapCheck:
    """A gap is a missing value, an unseen level or a special code: each hides a feature's value.

    It is unfamiliar where one of the encoded columns `flags` holds its entry of `signs`.
    `adverse` is each feature's coded value that is most often its riskiest, and `harms` the mean
    rise in log odds that it brings. For some applicants one of `other_values` is riskier still.
    These belong to `other_features`, and the likeliest to matter come first.

    A derived feature is unfamiliar too where a column behind it has a gap that training hardly saw,
    whatever its formula makes of that. Each row of `input_gaps` has the feature and that column's
    position, and `input_codes` has the coded value of the gap.
    """

    flags: Ints
    signs: Floats
    adverse: Floats
    harms: Floats
    other_features: Ints
    other_values: Floats
    input_gaps: Ints = field(default_factory=lambda: np.empty((0, 2), np.int64))
    input_codes: Floats = field(default_factory=lambda: np.empty(0))

    def __post_init__(self) -> None:
        require_array("flags", self.flags, np.int64, None)
        require_array("signs", self.signs, np.float64, len(self.flags))
        require_array("harms", self.harms, np.float64, None)
        require_array("other_features", self.other_features, np.int64, None)
        # A coded value is NaN where a familiar gap is the riskiest thing to have.
        require_array("adverse", np.nan_to_num(self.adverse), np.float64, len(self.harms))
        others = np.nan_to_num(self.other_values)
        require_array("other_values", others, np.float64, len(self.other_features))
        require_within("a gap's feature", self.other_features, low=0, high=len(self.harms) - 1)
        require_array("input_codes", np.nan_to_num(self.input_codes), np.float64, None)
        require_array("input_gaps", self.input_gaps, np.int64, len(self.input_codes), 2)
        require_within("a gap's feature", self.input_gaps[:, 0], low=0, high=len(self.harms) - 1)

    def check_fits(self, encoder: Encoder, inputs: int) -> None:
        require_within("a gap's column", self.input_gaps[:, 1], low=0, high=inputs - 1)
        require(len(self.adverse) == encoder.feature_count, "the gaps have other features")
        require_within(
            "a gap's flag", self.flags, low=len(self.adverse), high=encoder.flags_end - 1
        )

    def find(self, encoder: Encoder, rows: Floats, encoded: Floats) -> Bools | None:
        """Which cells (n, features) are unfamiliar gaps, or None if none is."""
        owners, features = encoder.column_features, len(self.adverse)
        cells, found = _flagged(encoded, self.flags, self.signs, owners, features)
        if len(self.input_codes):
            found |= _flag_readers(rows, self.input_gaps, self.input_codes, cells)
        return cells if found else None

    def at_worst(self, rows: Floats, cells: Bools, risk: Risk) -> tuple[Floats, Floats]:
        """The coded rows with the riskiest values found for their `cells`, and their risks."""
        blocks = (slice(first, first + BLOCK_ROWS) for first in range(0, len(rows), BLOCK_ROWS))
        filled, risks = zip(*(self._search(rows[b], cells[b], risk) for b in blocks), strict=True)
        return np.concatenate(filled), np.concatenate(risks)

    def _search(self, rows: Floats, cells: Bools, risk: Risk) -> tuple[Floats, Floats]:
        """Fill every gap with its adverse value, try the others singly, then join the worst."""
        filled = rows.copy()
        np.copyto(filled[:, : len(self.adverse)], self.adverse, where=cells)
        tried = cells[:, self.other_features]
        row, other = np.nonzero(tried & (tried.cumsum(axis=1) <= MOST_TRIALS))
        features, values = self.other_features[other], self.other_values[other]
        trials = filled[row]
        trials[np.arange(len(row)), features] = values
        highest, risks = np.split(risk(np.concatenate([filled, trials])), [len(rows)])
        worse = np.flatnonzero(risks > highest[row])
        joined, changed = filled.copy(), np.zeros(cells.shape, np.bool_)
        for at in worse[np.argsort(risks[worse], kind="stable")].tolist():
            filled[row[at]], highest[row[at]] = trials[at], risks[at]
            joined[row[at], features[at]], changed[row[at], features[at]] = values[at], True
        if len(several := np.flatnonzero(changed.sum(axis=1) > 1)):
            together = risk(joined[several])
            higher = together > highest[several]
            several = several[higher]
            filled[several], highest[several] = joined[several], together[higher]
        return filled, highest


@kernel
def _flagged(
    encoded: Floats, flags: Ints, signs: Floats, column_features: Ints, features: int
) -> tuple[Bools, bool]:
    cells, found = np.zeros((len(encoded), features), np.bool_), False
    for row in range(len(encoded)):
        for at in range(len(flags)):
            if encoded[row, flags[at]] == signs[at]:
                cells[row, column_features[flags[at]]], found = True, True
    return cells, found


@kernel
def _flag_readers(rows: Floats, gaps: Ints, codes: Floats, cells: Bools) -> bool:
    found = False
    for row in range(len(rows)):
        for at in range(len(codes)):
            value = rows[row, gaps[at, 1]]
            if value == codes[at] or (np.isnan(value) and np.isnan(codes[at])):
                cells[row, gaps[at, 0]] = found = True
    return found
