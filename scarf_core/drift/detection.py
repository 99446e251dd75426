"""Compares a window of applications with the reference.

An alarm needs a change that is both large enough to matter and too large to be chance.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.decision import Decisions
from scarf_core.drift.reference import DriftReference, bin_counts, columns_of, far_out, score_of
from scarf_core.families.base import BaggedFamily
from scarf_core.features.encoding import MISSING, OUT_OF_RANGE, UNSEEN_LEVEL
from scarf_core.model import Model

ALARM_KINDS = ("mahalanobis", "missingness", "psi", "unseen_category", "abstention")

LEAST_ROWS = 100
CHANCE = 1e-5  # small, because every feature is tested at every look
MEAN_SHIFT = 0.25  # in Mahalanobis units
FAR_SHARE_RISE = 0.04
MISSING_RATE_CHANGE = 0.05
PSI = 0.2
UNSEEN_RATE_RISE = 0.02
ABSTENTION_CHANGE = 0.05
MOST_BLAMED = 8
OUT_OF_BAG_SHARES = (0.37, 0.45, 0.55, 0.7, 0.85)  # of the trees: 1/e, and more on large tables


@dataclass(frozen=True)
class Alarm:
    """`features` are those behind it, the worst first."""

    firing: bool
    features: tuple[str, ...] = ()


@dataclass(frozen=True)
class FeatureDrift:
    psi: float
    missing_rate: float
    expected_missing_rate: float
    unseen_rate: float


@dataclass(frozen=True)
class Drift:
    """`abstention_rate` is that of this model on the window, whatever the stop switch did."""

    rows: int
    alarms: dict[str, Alarm]
    features: dict[str, FeatureDrift]
    mean_shift: float
    far_share: float
    expected_far_share: float
    probability_psi: float
    abstention_rate: float
    expected_abstention_rate: float

    @property
    def firing(self) -> list[str]:
        return [kind for kind, alarm in self.alarms.items() if alarm.firing]


def detect_drift(
    model: Model, reference: DriftReference, window: Decisions, chance: float = CHANCE
) -> Drift:
    """Any number of rows will do, none included. Under `LEAST_ROWS`, nothing fires."""
    assessment, names = window.assessment, [feature.name for feature in model.schema.features]
    rows = len(assessment)
    values, states = columns_of(model, assessment)

    def share(hits: Bools) -> Floats:
        return np.asarray(hits.sum(axis=0) / max(rows, 1))

    def changed(
        rate: Floats, usual: Floats | float, size: float, of: int = reference.rows
    ) -> Bools:
        return np.asarray(
            (abs(rate - usual) >= size) & (rate_chance(rate, usual, rows, of) < chance)
        )

    def alarm(firing: object, blame: Floats | None = None) -> Alarm:
        if rows < LEAST_ROWS or not firing:
            return Alarm(False)
        if blame is None:
            return Alarm(True)
        order = np.argsort(-blame, kind="stable")
        return Alarm(True, tuple(names[feature] for feature in order if blame[feature] > 0))

    missing, unseen = share(states[:, :-1] == MISSING), share(states[:, :-1] == UNSEEN_LEVEL)
    gappy = changed(missing, reference.missing_rates, MISSING_RATE_CHANGE)
    novel = changed(unseen, reference.unseen_rates, UNSEEN_RATE_RISE)
    novel &= unseen > reference.unseen_rates
    counts = bin_counts(reference.edges, values, states)
    counts[-1:] = _closest_scores(model, reference, assessment.encoded, counts[-1:])
    psi, psi_chance = _stability(reference.counts, counts)
    unstable = (psi >= PSI) & (psi_chance < chance)

    offsets = np.where(states[:, :-1] <= OUT_OF_RANGE, values[:, :-1] - reference.means, 0.0)
    precision = model.severity.ellipsoid.precision
    shift, shift_chance = _mean_shift(offsets, precision, reference.rows)
    shift_is_real = shift >= MEAN_SHIFT and shift_chance < chance
    is_far = far_out(model, assessment)
    far = share(is_far)
    scattered = far > reference.far_share and changed(far, reference.far_share, FAR_SHARE_RISE)
    blame = share(states[:, :-1] == OUT_OF_RANGE)
    if shift_is_real:
        blame = blame + offsets.mean(axis=0) ** 2
    elif scattered:
        pulls = (offsets[is_far] * (offsets[is_far] @ precision)).sum(axis=0)
        blame = blame + far * pulls / max(pulls.sum(), 1e-12)

    referred = share(reference.referred(model, assessment.raw_scores))
    expected = reference.expected_referral_rate(model)
    swung = changed(referred, expected, ABSTENTION_CHANGE, len(reference.scores.raw))
    alarms = (
        alarm(shift_is_real or scattered, _leading(blame)),
        alarm(gappy.any(), gappy * abs(missing - reference.missing_rates)),
        alarm(unstable.any(), (unstable * psi)[:-1]),
        alarm(novel.any(), novel * unseen),
        alarm(swung),
    )
    figures = np.column_stack([psi[:-1], missing, reference.missing_rates, unseen]).tolist()
    return Drift(
        rows=rows,
        alarms=dict(zip(ALARM_KINDS, alarms, strict=True)),
        features={name: FeatureDrift(*row) for name, row in zip(names, figures, strict=True)},
        mean_shift=shift,
        far_share=float(far),
        expected_far_share=reference.far_share,
        probability_psi=float(psi[-1]),
        abstention_rate=float(referred),
        expected_abstention_rate=expected,
    )


def _closest_scores(model: Model, reference: DriftReference, encoded: Floats, served: Ints) -> Ints:
    """The counts of the window's scores, at the level of noise that is most like the reference's.

    A trained forest's reference holds out-of-bag scores, which are noisier than served ones. No
    version records by how much, and a recalibrated one may hold either kind.
    """

    def psi(counts: Ints) -> float:
        return float(_stability(reference.counts[-1:], counts)[0][0])

    closest = served
    for share in OUT_OF_BAG_SHARES:
        if psi(closest) < PSI / 2 or not isinstance(model.family, BaggedFamily):
            break
        scores = score_of(model, model.family.thinned(encoded, share))[:, None]
        counts = bin_counts(reference.edges[-1:], scores, np.zeros(scores.shape, np.int64))
        closest = min(closest, counts, key=psi)
    return closest


def _stability(usual: Ints, recent: Ints) -> tuple[Floats, Floats]:
    """Each column's population stability index, and the chance of one so large."""
    sizes, usual_sizes = recent.sum(axis=1), usual.sum(axis=1)
    used = (usual + recent) > 0
    # Half a row keeps an empty bin finite. The window borrows its padding from the reference.
    before = (usual + 0.5) / (usual_sizes + 0.5 * used.sum(axis=1) + 1e-12)[:, None]
    after = (recent + 2 * before) / (sizes + 2)[:, None]
    psi = (used * (after - before) * np.log(after / before)).sum(axis=1)
    chance = chi_square_chance(psi * effective_rows(sizes, usual_sizes), used.sum(axis=1) - 1)
    return psi, chance


def _mean_shift(offsets: Floats, precision: Floats, reference_rows: int) -> tuple[float, float]:
    """How far the window's mean has moved beyond what chance gives, and the chance of such a move.

    Chance is judged from the window's own spread, which gaps can widen.
    """
    if len(offsets) < 2:
        return 0.0, 1.0
    mean = offsets.mean(axis=0)
    spread = precision @ np.atleast_2d(np.cov(offsets, rowvar=False))
    by_chance = max(float(spread.trace() / effective_rows(len(offsets), reference_rows)), 1e-12)
    freedom = spread.trace() ** 2 / max((spread * spread.T).sum(), 1e-12)
    squared = float(mean @ precision @ mean)
    shift = max(squared - by_chance, 0.0) ** 0.5
    chance = chi_square_chance(max(freedom, 1) * squared / by_chance, freedom)
    return shift, float(chance)


def _leading(blame: Floats) -> Floats:
    """Sets the blame to 0 for all but the few features that carry most of it."""
    least = max(blame.max() / 5, np.sort(blame)[-MOST_BLAMED:][0])
    return np.where(blame >= least, blame, 0.0)


def effective_rows(window: ArrayLike, reference: ArrayLike) -> Floats:
    """The window's effective size in rows, given that the reference is a sample too."""
    return np.asarray(1 / (1 / np.maximum(window, 1e-9) + 1 / np.maximum(reference, 1e-9)))


def rate_chance(observed: ArrayLike, expected: ArrayLike, rows: int, reference_rows: int) -> Floats:
    """The chance of a rate this far from the expected one."""
    floor = 1 / (reference_rows + 2)
    seen, usual = np.clip(observed, 1e-12, 1 - 1e-12), np.clip(expected, floor, 1 - floor)
    divergence = seen * np.log(seen / usual) + (1 - seen) * np.log((1 - seen) / (1 - usual))
    return np.asarray(np.exp(-effective_rows(rows, reference_rows) * divergence))


def chi_square_chance(statistic: ArrayLike, freedom: ArrayLike) -> Floats:
    """The chance of a chi-square variable this large."""
    degrees = np.maximum(freedom, 1.0)
    ratio = np.maximum(np.divide(statistic, degrees), 1.0)
    return np.asarray(np.exp(-degrees / 2 * (ratio - 1 - np.log(ratio))))
