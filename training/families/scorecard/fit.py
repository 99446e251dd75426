"""A points table from the fitting rows. Each row tunes by a card fitted on the other folds."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scarf_core.arrays import Floats, Ints
from scarf_core.errors import DataError, SettingsError
from scarf_core.families.base import Prediction
from scarf_core.families.scorecard import Scorecard
from scarf_core.features.bins import Bins
from scarf_core.schema import BAD
from training.data.split import folds_of
from training.families.base import FittedFamily, FittingRows, Progress, silent
from training.families.scorecard.fine_bins import FineBins, fine_bins
from training.families.scorecard.shapes import Shape, fit_intercept, fit_shapes
from training.settings import ScorecardSettings, Settings

STEP = "Fitting the scorecard"
FOLDS = 5
# Two bins stay apart if merging them would add this to the deviance: in all, and for each row.
LEAST_LOSS, LEAST_LOSS_A_ROW = 0.03, 5e-6
FEATURE_BINS = 5  # a feature must be worth as much as this many bins, or it earns no points


def fit(data: FittingRows, settings: Settings, progress: Progress = silent) -> FittedFamily:
    if not data.schema.is_binary:
        raise SettingsError(
            f"A scorecard needs two classes, and the target has {data.class_count}. "
            "Name the bad outcomes with --bad, or use another family."
        )
    fine = [fine_bins(f, data.rows[:, at]) for at, f in enumerate(data.schema.features)]
    bins = Bins.join([feature.edges for feature in fine])
    binned, bad = bins.of(data.rows), (data.labels == BAD).astype(float)
    fold_of, raw = folds_of(data.labels, FOLDS, data.groups), np.empty((len(bad), 2))
    if len(folds := np.unique(fold_of).tolist()) < 2:
        raise DataError("A scorecard needs more fitting rows. Use --family forest.")
    for fold in folds:
        progress(STEP, fold, len(folds) + 1)
        held = fold_of == fold
        card = _card(fine, binned[~held], bad[~held], settings.scorecard, data.sampling)
        raw[held] = card.predict(binned[held]).raw
    card = _card(fine, binned, bad, settings.scorecard, data.sampling)
    progress(STEP, len(folds) + 1, len(folds) + 1)
    spreads = card.earned(binned).std(axis=0)
    prediction, shares = Prediction(raw, np.zeros(len(raw))), spreads / (spreads.sum() or 1.0)
    return FittedFamily(card, np.arange(len(raw)), prediction, {}, shares, bins)


def _card(
    fine: Sequence[FineBins], binned: Floats, bad: Floats, scale: ScorecardSettings, sampling: float
) -> Scorecard:
    """In whole points, where 0 is a feature's average. The scale's odds are those of the book."""
    cells = [feature.cells[binned[:, at].astype(int)] for at, feature in enumerate(fine)]
    slope, least = -math.log(2) / scale.points_to_double, LEAST_LOSS + LEAST_LOSS_A_ROW * len(bad)
    effects = fit_shapes(
        fine, cells, bad, lambda shape: np.rint(_merged(shape, scale.bins, least) / slope) * slope
    )
    points = [
        np.rint(found / slope)[feature.cells] + 0.0  # never -0
        for feature, found in zip(fine, effects, strict=True)
    ]
    at_zero = -math.log(scale.odds * sampling) - slope * scale.points
    card = Scorecard.join(points, 0.0, slope, at_zero)
    intercept = fit_intercept(slope * card.totals(binned), bad)
    return replace(card, base=float(round((intercept - at_zero) / slope)))


def _merged(shape: Shape, most: int, least: float) -> Floats:
    """Each cell's effect, once neighbouring ranges or categories of like risk have been merged."""
    effects, weights, ranges = shape.effects.copy(), shape.weights, len(shape.bins.places)
    order = np.arange(ranges) if ranges else np.argsort(effects[:-1], kind="stable")
    effects[order] = _pooled(effects[order], weights[order] + 1e-6, most, least)
    effects[ranges:] *= weights[ranges:] > 0  # what was never seen is taken for average
    return effects if weights @ effects**2 >= FEATURE_BINS * least else np.zeros(len(effects))


def _pooled(effects: Floats, weights: Floats, most: int, least: float) -> Floats:
    """Merges the most alike neighbours in turn. Means of neighbours keep any declared direction."""
    starts: Ints = np.arange(len(effects))
    while True:
        sizes = np.add.reduceat(weights, starts)
        means = np.add.reduceat(weights * effects, starts) / sizes
        losses = np.diff(means) ** 2 / (1 / sizes[1:] + 1 / sizes[:-1])
        if len(starts) <= most and losses.min(initial=least) >= least:
            return np.asarray(means.repeat(np.diff(starts, append=len(effects))))
        starts = np.delete(starts, losses.argmin() + 1)
