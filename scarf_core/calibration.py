"""Maps a family's raw scores to probabilities."""

from dataclasses import dataclass

import numpy as np

from scarf_core.arrays import Floats, require, require_array
from scarf_core.schema import BAD, GOOD


@dataclass(frozen=True, eq=False)
class Calibrator:
    """Non-decreasing, piecewise-linear curves over shared knots, strictly between 0 and 1.

    Two classes have one curve, for the bad class. More have one each, and are normalised.
    """

    method: str
    knots: Floats
    curves: Floats

    def __post_init__(self) -> None:
        require_array("knots", self.knots, np.float64, None)
        require_array("curves", self.curves, np.float64, None, len(self.knots))
        require(self.curves.size and (np.diff(self.knots) > 0).all(), "knots are out of order")
        require(((self.curves > 0) & (self.curves < 1)).all(), "a probability is 0 or 1")
        require((np.diff(self.curves) >= 0).all(), "a calibration curve falls")

    @property
    def class_count(self) -> int:
        return max(2, len(self.curves))

    def apply(self, raw: Floats) -> Floats:
        """Probabilities (n, classes) from raw scores (n, classes)."""
        probabilities = np.empty(raw.shape)
        if len(self.curves) == 1:
            probabilities[:, BAD] = np.interp(raw[:, BAD], self.knots, self.curves[0])
            probabilities[:, GOOD] = 1.0 - probabilities[:, BAD]
            return probabilities
        total = np.zeros(len(raw))
        for label, curve in enumerate(self.curves):
            probabilities[:, label] = np.interp(raw[:, label], self.knots, curve)
            total += probabilities[:, label]
        return probabilities / total[:, None]
