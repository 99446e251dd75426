"""Scored loans with outcomes, pooled into cells so that a version can keep them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from scarf_core import causes
from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.arrays.checks import require, require_array, require_within
from scarf_core.assessment import RawScores, calibrated_scores
from scarf_core.certification.betting import CAP_QUANTILE
from scarf_core.decision import apply_policy
from scarf_core.model import Model
from scarf_core.policy.calibration import finite_log_odds
from scarf_core.schema import BAD, GOOD

SMALLEST_CELL = 10
MOST_CUTS = 11  # so about 2,000 cells, however many loans there are
MOST_LOANS = 10**8
AMOUNT_WEIGHT = 0.3  # of a log amount, against the log odds, in choosing where to cut
_KEPT_APART = causes.DECLINED_BY_RULE | causes.STOPPED_BY_ANCESTOR


class ScoredLoans(NamedTuple):
    """`labels` is None for applications that have no outcome, and `losses` where none are known."""

    scores: RawScores
    labels: Ints | None
    losses: Floats | None


@dataclass(frozen=True, eq=False)
class PooledScores:
    """Each cell's mean scores, and for each class its count and its mean share of money lost."""

    means: RawScores
    counts: Ints
    loss_shares: Floats | None = None

    def __post_init__(self) -> None:
        self.means.check()
        require_array("counts", self.counts, np.int64, *self.means.raw.shape)
        require_within("a count", self.counts, low=0, high=MOST_LOANS)
        require(0 < self.counts.sum() <= MOST_LOANS, "bad counts")
        if self.loss_shares is not None:
            require_array("loss_shares", self.loss_shares, np.float64, *self.counts.shape)
            require_within("a loss", self.loss_shares, low=0)

    @classmethod
    def of(cls, model: Model, scores: RawScores, labels: Ints, losses: Floats | None) -> Self:
        """The loans of a cell are alike in risk and amount, and the model decides them alike."""
        # The cap on amounts is left out of the gate, since another policy may have none.
        stopped = scores.gate & ~(_KEPT_APART | causes.RISK_LIMIT) != 0
        gate = scores.gate & _KEPT_APART | np.where(stopped, causes.UNUSUAL_INPUT, 0)
        cap = np.quantile(scores.amounts, CAP_QUANTILE, method="higher")
        over_cap = scores.amounts > (model.layer.amount_cap or cap)
        risks, sides = _risks_and_sides(model, scores)
        places = np.column_stack([finite_log_odds(risks), AMOUNT_WEIGHT * np.log1p(scores.amounts)])
        # Too few large loans would share a cell whatever their risks.
        if model.layer.amount_cap or over_cap.sum() >= 5 * SMALLEST_CELL:
            sides.insert(0, over_cap)
        cells = [
            cell
            for bits in np.unique(gate)
            for cell in _cells(np.flatnonzero(gate == bits), places, sides, MOST_CUTS)
        ]

        def means(values: Floats) -> Floats:
            # A small cell takes the means of all rows, so that it reveals no applicant.
            pools = (values[cell] if len(cell) >= SMALLEST_CELL else values for cell in cells)
            return np.array([pool.mean(axis=0) for pool in pools])

        worst = None if scores.worst_raw is None else means(scores.worst_raw)
        gates = gate[[cell[0] for cell in cells]]
        pooled = RawScores(
            means(scores.raw), means(scores.amounts), means(scores.severity), gates, worst
        )
        classes = scores.raw.shape[1]
        counts = np.array([np.bincount(labels[cell], minlength=classes) for cell in cells])
        if losses is None:
            return cls(pooled, counts)
        lost = np.array([np.bincount(labels[cell], losses[cell], classes) for cell in cells])
        lent = counts * pooled.amounts[:, None]
        # Rounded, so that a cell's only default does not show its exact loss.
        return cls(pooled, counts, np.round(lost / np.where(lent > 0, lent, np.inf), 2))

    def loans(self) -> ScoredLoans:
        """One row for each loan, with the means of its cell."""
        places = np.arange(self.counts.size).repeat(self.counts.ravel())
        cell, labels = np.divmod(places, self.counts.shape[1])
        order = np.random.default_rng(0).permutation(len(cell))  # so that ties are not by outcome
        cell, labels = cell[order], labels[order]
        rows = self.means.take(cell)
        shares = self.loss_shares
        return ScoredLoans(
            rows, labels, None if shares is None else shares[cell, labels] * rows.amounts
        )


@dataclass(frozen=True, eq=False)
class HeldOutScores:
    """What `scarf whatif` needs of a training table. No certification row is among them.

    Policies are planned on `tuning`, which was scored out of fold, and measured on `test`.
    `certification_rows` is how many rows would test a limit, and the rest is as in `Terms`.
    """

    tuning: PooledScores
    test: PooledScores
    certification_rows: int
    sampling: float = 1.0
    independent_share: float = 1.0

    def __post_init__(self) -> None:
        require(0 <= self.certification_rows <= MOST_LOANS, "too many certification rows")
        require_within("a share", self.sampling, self.independent_share, low=1e-12, high=1e12)


def _risks_and_sides(model: Model, scores: RawScores) -> tuple[Floats, list[Bools]]:
    """The probabilities in which a cell's loans should be close, and the splits to make first."""
    calibrated = calibrated_scores(model, scores)
    actions = apply_policy(model.layer.policy, calibrated).actions
    if model.schema.is_binary:
        worst = scores.raw if scores.worst_raw is None else scores.worst_raw
        risks = np.column_stack([scores.raw[:, BAD], worst[:, BAD]])
        return risks, [actions == GOOD, actions == BAD]
    probabilities, costs = calibrated.expected
    cheapest, classes = costs[:, :-1].argmin(axis=1), probabilities.shape[1]
    sides = [*(cheapest == label for label in range(classes)), actions == classes]
    # Cases with different second choices are kept apart, since their mean is unlike any of them.
    second = probabilities.argsort(axis=1)[:, -2]
    sides += [second == label for label in range(classes)]
    return probabilities.max(axis=1, keepdims=True), sides


def _cells(rows: Ints, places: Floats, sides: list[Bools], cuts: int) -> Iterator[Ints]:
    """Cuts along each of `sides`, then at the median of the widest of `places` (Mondrian)."""
    for at, side in enumerate(sides):
        halves = rows[side[rows]], rows[~side[rows]]
        if min(map(len, halves)) >= SMALLEST_CELL:
            for half in halves:
                fewer = round(np.log2(len(rows) / len(half)))
                yield from _cells(half, places, sides[at + 1 :], cuts - fewer)
            return
    if cuts <= 0 or len(rows) < 2 * SMALLEST_CELL:
        yield rows
        return
    widest = places[rows].std(axis=0).argmax()
    for half in np.array_split(rows[np.argsort(places[rows, widest], kind="stable")], 2):
        yield from _cells(half, places, [], cuts - 1)
