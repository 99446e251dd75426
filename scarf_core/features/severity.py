"""How unlike the tuning rows an application is, and the gate that refers the strangest."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from scarf_core import causes
from scarf_core.arrays import Floats, Ints
from scarf_core.arrays.checks import require, require_array, require_within
from scarf_core.arrays.compiler import kernel
from scarf_core.features.distance import Ellipsoid
from scarf_core.features.encoding import MISSING, OUT_OF_RANGE, UNSEEN_LEVEL, States

PARTS = ("missing_fraction", "mahalanobis", "tree_disagreement")
MISSING_FRACTION, MAHALANOBIS, DISAGREEMENT = range(3)

GATE_QUANTILE = 0.99
TOLERATED_MISSING = 0.5
RARELY = 0.02  # a feature that training lacked less often has unfamiliar gaps
LEAST_GAP_LIMIT, MOST_GAP_LIMIT = 0.5, 0.75  # shares of the model
SCATTERED_GAPS, SCATTERED_QUANTILE = 0.2, 0.98
UNSEEN_LEVEL_WEIGHT = 3.0  # in standard deviations of a part
LEAST_MISSING_SPREAD = 0.1  # for tables with no gaps, where one gap should not outweigh all else
FOLDS = 5


class Severity(NamedTuple):
    """Per row: the `PARTS`, their standardised sum, its rank from 0 to 1, and the gate's causes."""

    parts: Floats
    total: Floats
    rank: Floats
    gate: Ints


@dataclass(frozen=True, eq=False)
class SeverityReference:
    """`gap_weights` has each feature's share of the model, or 0 if training often lacked it."""

    ellipsoid: Ellipsoid
    part_means: Floats
    part_spreads: Floats
    totals: Floats  # evenly spaced quantiles of the tuning rows' standardised sums
    distance_limit: float
    missing_limit: float
    gated: bool = True
    gap_weights: Floats | None = None
    gap_limit: float = LEAST_GAP_LIMIT

    def __post_init__(self) -> None:
        require_array("part_means", self.part_means, np.float64, len(PARTS))
        require_array("part_spreads", self.part_spreads, np.float64, len(PARTS))
        require_array("totals", self.totals, np.float64, None)
        require(len(self.totals), "no severity reference")
        require_within("a mean severity", self.part_means)
        require_within("a spread of severity", self.part_spreads, low=1e-9)
        require_array("gap_weights", self._gap_weights, np.float64, len(self.ellipsoid.centre))
        require_within("a gap's weight", self._gap_weights, low=0, high=1 + 1e-9)

    @cached_property
    def _gap_weights(self) -> Floats:
        return (
            np.zeros(len(self.ellipsoid.centre)) if self.gap_weights is None else self.gap_weights
        )

    @classmethod
    def fit(
        cls,
        encoded: Floats,
        states: States,
        disagreement: Floats,
        features: int,
        gated: bool,
        importance: Floats | None = None,
    ) -> Self:
        """Distances are cross-fitted, since rows lie closer to an ellipsoid drawn round them."""
        folds = np.arange(len(encoded)) % FOLDS
        distances = np.empty(len(encoded))
        for fold in range(FOLDS):
            held = folds == fold
            others = Ellipsoid.fit(encoded[~held], states[~held], features)
            distances[held] = others.distances(encoded[held], states[held])
        gaps = states[:, :features] == MISSING
        missing = gaps.mean(axis=1)
        parts = np.column_stack([missing, distances, disagreement])
        means = parts.mean(axis=0)
        spreads = np.maximum(parts.std(axis=0), [LEAST_MISSING_SPREAD, 1e-3, 1e-6])
        totals = ((parts - means) / spreads).sum(axis=1)
        usual_missing = max(TOLERATED_MISSING, float(np.quantile(missing, 0.998)))
        weights = None if importance is None else importance * (gaps.mean(axis=0) < RARELY)
        return cls(
            ellipsoid=Ellipsoid.fit(encoded, states, features),
            part_means=means,
            part_spreads=spreads,
            totals=np.quantile(totals, np.linspace(0, 1, min(len(totals), 2000))),
            # The slack lets in rows tied with the quantile, whose distance varies between folds.
            distance_limit=float(np.quantile(distances, GATE_QUANTILE, method="higher")) * 1.005,
            missing_limit=min(usual_missing, 1 - 0.5 / features),
            gated=gated,
            gap_weights=weights,
            gap_limit=LEAST_GAP_LIMIT if weights is None else _gap_limit(weights),
        )

    def measure(self, encoded: Floats, states: States, disagreement: Floats) -> Severity:
        return Severity(
            *_measure(
                states,
                len(self.ellipsoid.centre),
                self.ellipsoid.distances(encoded, states),
                disagreement,
                self.part_means,
                self.part_spreads,
                self.totals,
                self.distance_limit,
                self.missing_limit,
                self.gated,
                self._gap_weights,
                self.gap_limit,
            )
        )


def _gap_limit(weights: Floats) -> float:
    """Half of the model, or more where gaps scattered at random would often take that much."""
    gaps = np.random.default_rng(0).random((2000, len(weights))) < SCATTERED_GAPS
    usual = np.quantile((gaps * weights).sum(axis=1), SCATTERED_QUANTILE)
    return float(np.clip(usual, LEAST_GAP_LIMIT, MOST_GAP_LIMIT))


@kernel
def _measure(
    states: States,
    features: int,
    distances: Floats,
    disagreement: Floats,
    means: Floats,
    spreads: Floats,
    reference: Floats,
    distance_limit: float,
    missing_limit: float,
    gated: bool,
    gap_weights: Floats,
    gap_limit: float,
) -> tuple[Floats, Floats, Floats, Ints]:
    rows = len(states)
    parts, totals, ranks = np.empty((rows, 3)), np.zeros(rows), np.ones(rows)
    gate = np.zeros(rows, np.int64)
    for row in range(rows):
        missing, unseen, found, lost = 0, 0, 0, 0.0
        for feature in range(states.shape[1]):
            state = states[row, feature]
            if state == MISSING and feature < features:
                missing += 1
                lost += gap_weights[feature]
            elif state == UNSEEN_LEVEL:
                unseen += 1
            elif state == OUT_OF_RANGE:
                found |= causes.OUT_OF_RANGE
        parts[row, MISSING_FRACTION] = missing / features
        parts[row, MAHALANOBIS] = distances[row]
        parts[row, DISAGREEMENT] = disagreement[row]
        totals[row] = UNSEEN_LEVEL_WEIGHT * unseen
        for part in range(3):
            totals[row] += (parts[row, part] - means[part]) / spreads[part]
        if not found:
            ranks[row] = np.searchsorted(reference, totals[row]) / len(reference)
        if missing / features > missing_limit:
            found |= causes.TOO_MANY_MISSING
        elif (missing + unseen) / features > missing_limit:
            found |= causes.UNUSUAL_INPUT
        if lost > gap_limit:
            found |= causes.UNFAMILIAR_GAPS
        if distances[row] > distance_limit:
            found |= causes.UNUSUAL_INPUT
        gate[row] = found if gated or missing == features else 0
    return parts, totals, ranks, gate
