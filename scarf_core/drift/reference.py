"""What ordinary traffic looks like, as aggregates of the rows that a certificate rests on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.arrays.checks import require, require_array, require_within
from scarf_core.assessment import Assessment, RawScores, calibrated_scores
from scarf_core.causes import RISK_LIMIT
from scarf_core.decision import apply_policy
from scarf_core.features.encoding import MISSING, OUT_OF_RANGE, SPECIAL_CODE, UNSEEN_LEVEL
from scarf_core.features.severity import MAHALANOBIS
from scarf_core.model import Model
from scarf_core.schema import BAD

VALUE_BINS = 10  # and one more, for special codes
KEPT_SCORES = 5000


@dataclass(frozen=True, eq=False)
class DriftReference:
    """`edges` and `counts` have a row for each feature, and a last one for the model's score.

    `scores` lets the referral rate be worked out for whichever policy a descendant has. They
    cannot show what other rules would do, so where those have changed, `knows_rules` is false.
    """

    rows: int
    edges: Floats
    counts: Ints
    means: Floats
    missing_rates: Floats
    unseen_rates: Floats
    far_share: float
    scores: RawScores
    knows_rules: bool = True

    def __post_init__(self) -> None:
        require_array("means", self.means, np.float64, None)
        features = len(self.means)
        require_array("edges", self.edges, np.float64, features + 1, VALUE_BINS - 1)
        require_array("counts", self.counts, np.int64, features + 1, VALUE_BINS + 1)
        require_array("missing_rates", self.missing_rates, np.float64, features)
        require_array("unseen_rates", self.unseen_rates, np.float64, features)
        require(self.rows > 0 and len(self.scores.raw), "the drift reference is empty")
        require_within("a mean or a count of rows", self.means, self.rows)
        require_within("a count", self.counts, low=0)
        rates = self.missing_rates, self.unseen_rates, self.far_share
        require_within("a rate", *rates, low=0, high=1 + 1e-9)
        self.scores.check()

    @classmethod
    def fit(cls, model: Model, rows: Assessment) -> Self:
        values, states = columns_of(model, rows)
        observed = states <= OUT_OF_RANGE
        edges = np.array(
            [_edges(column[seen]) for column, seen in zip(values.T, observed.T, strict=True)]
        )
        means = (values * observed).sum(axis=0) / np.maximum(observed.sum(axis=0), 1)
        unseen = (states == UNSEEN_LEVEL).mean(axis=0)
        for feature in np.flatnonzero(model.encoder.is_category):
            # Good and Turing: new levels turn up about as often as levels seen only once.
            counts = np.unique(values[observed[:, feature], feature], return_counts=True)[1]
            unseen[feature] += (counts == 1).sum() / len(rows)
        return cls(
            rows=len(rows),
            edges=edges,
            counts=bin_counts(edges, values, states),
            means=means[:-1],
            missing_rates=(states[:, :-1] == MISSING).mean(axis=0),
            unseen_rates=unseen[:-1],
            far_share=float(far_out(model, rows).mean()),
            # Without the cap on amounts, which a descendant may not have.
            scores=replace(rows.raw_scores, gate=rows.gate & ~RISK_LIMIT).take(slice(KEPT_SCORES)),
        )

    def expected_referral_rate(self, model: Model) -> float:
        return float(np.mean(self.referred(model, self.scores)))

    def referred(self, model: Model, scores: RawScores) -> Bools:
        """Which rows the model refers, as far as this reference can be compared."""
        comparable = calibrated_scores(
            model, scores if self.knows_rules else scores.without_rules()
        )
        return np.asarray(apply_policy(model.layer.policy, comparable).causes != 0)


def columns_of(model: Model, rows: Assessment) -> tuple[Floats, Ints]:
    """Each feature's main column and the model's score, with the state of each cell."""
    features = model.encoder.feature_count
    states = np.column_stack([rows.states[:, :features], np.zeros(len(rows), np.int64)])
    return np.column_stack([rows.encoded[:, :features], score_of(model, rows.raw)]), states


def score_of(model: Model, raw: Floats) -> Floats:
    return raw[:, BAD] if model.schema.is_binary else raw.max(axis=1)


def far_out(model: Model, rows: Assessment) -> Bools:
    """Rows past the gate's distance or range, whether or not the model has a gate."""
    distant = rows.severity.parts[:, MAHALANOBIS] > model.severity.distance_limit
    return np.asarray(distant | (rows.states == OUT_OF_RANGE).any(axis=1))


def bin_counts(edges: Floats, values: Floats, states: Ints) -> Ints:
    """Gaps and unseen levels are not counted: they have alarms of their own."""
    counts = np.zeros((len(edges), VALUE_BINS + 1), np.int64)
    for column, (cells, state) in enumerate(zip(values.T, states.T, strict=True)):
        bins = np.searchsorted(edges[column], cells[state <= OUT_OF_RANGE])
        counts[column, :VALUE_BINS] = np.bincount(bins, minlength=VALUE_BINS)
        counts[column, VALUE_BINS] = (state == SPECIAL_CODE).sum()
    return counts


def _edges(values: Floats) -> Floats:
    """The gaps between distinct values that lie nearest to the deciles. Some may repeat."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 2:
        return np.full(VALUE_BINS - 1, distinct.sum())
    shares = np.cumsum(counts)[:-1] / len(values)
    nearest = np.array([np.abs(shares - k / VALUE_BINS).argmin() for k in range(1, VALUE_BINS)])
    return np.asarray((distinct[nearest] + distinct[nearest + 1]) / 2)
