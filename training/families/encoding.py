"""Learns the encoder from the fitting rows."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from scarf_core.arrays import Floats, Ints
from scarf_core.features.encoding import Encoder
from scarf_core.schema import Feature, Schema
from training.data.familiar import WIDEST, familiar_range

MOST_KNOTS = 1000
PRIOR_ROWS = 20  # pulls a rare level's risk toward the average
ROWS_PER_LEVEL = 200  # with fewer, a level's risk gives away its own rows' labels
FEW_LEVELS = 12
FOLDS = 5


class _Scale(NamedTuple):
    knots: Floats
    scores: Floats
    fill: float


def fit_encoder(schema: Schema, rows: Floats, labels: Ints) -> Encoder:
    count = len(schema.features)
    truths = np.eye(len(schema.classes))[labels]
    scales, ranges = [], []
    for position, feature in enumerate(schema.model_inputs):
        column = rows[:, position]
        if feature.kind == "category":
            scales.append(_risk_scale(feature, column, truths))
            ranges.append((0.0, len(feature.levels) - 1.0))
        else:
            amounts = column[~np.isnan(column) & ~np.isin(column, feature.special_codes)]
            amounts = amounts.clip(-WIDEST, WIDEST) if len(amounts) else np.zeros(1)
            scales.append(_rank_scale(amounts))
            ranges.append(familiar_range(amounts))
    scales = scales[:count]
    code_counts = [len(feature.special_codes) for feature in schema.features]
    features = np.arange(count)
    return Encoder(
        is_category=np.array([feature.kind == "category" for feature in schema.features]),
        knots=np.concatenate([scale.knots for scale in scales]),
        knot_scores=np.concatenate([scale.scores for scale in scales]),
        knot_starts=np.cumsum([0, *(len(scale.knots) for scale in scales)]),
        fills=np.array([scale.fill for scale in scales]),
        gap_columns=count + features,
        codes=np.array([code for f in schema.features for code in f.special_codes], float),
        code_columns=2 * count + np.arange(sum(code_counts)),
        code_starts=np.cumsum([0, *code_counts]),
        lowest=np.array([low for low, _ in ranges]),
        highest=np.array([high for _, high in ranges]),
        column_features=np.concatenate([features, features, np.repeat(features, code_counts)]),
    )


def encode_for_fitting(
    schema: Schema, encoder: Encoder, rows: Floats, labels: Ints, groups: Ints | None
) -> Floats:
    """Encoded rows, in which a category of many levels takes its risks from the other folds."""
    encoded, _ = encoder.encode(rows)
    truths = np.eye(len(schema.classes))[labels]
    folds = (np.arange(len(rows)) if groups is None else groups) % FOLDS
    for position, feature in enumerate(schema.features):
        if len(feature.levels) <= max(FEW_LEVELS, len(rows) / ROWS_PER_LEVEL):
            continue
        column = rows[:, position]
        for fold in range(FOLDS):
            scale = _risk_scale(feature, np.where(folds == fold, np.nan, column), truths)
            held = (folds == fold) & (column >= 0)
            encoded[held, position] = scale.scores[column[held].astype(int)]
    return encoded


def _rank_scale(amounts: Floats) -> _Scale:
    """Normal scores of mid-ranks, at unit variance."""
    values, counts = np.unique(amounts, return_counts=True)
    scores = _standardised(ndtri((np.cumsum(counts) - counts / 2) / len(amounts)), counts)
    fill = float(scores[np.searchsorted(np.cumsum(counts), len(amounts) / 2)])
    if len(values) > MOST_KNOTS:
        wanted = np.searchsorted(scores, np.linspace(scores[0], scores[-1], MOST_KNOTS))
        # A common value, such as a zero balance, keeps its own score and its neighbours theirs.
        common = np.flatnonzero(counts > len(amounts) / 200)
        kept = np.concatenate([wanted, common - 1, common, common + 1]).clip(0, len(values) - 1)
        values, scores = values[np.unique(kept)], scores[np.unique(kept)]
    return _Scale(values, scores, fill)


def _risk_scale(feature: Feature, column: Floats, truths: Floats) -> _Scale:
    """Levels by their smoothed risk or, for more classes, along their main axis of difference."""
    levels, known = max(len(feature.levels), 1), column >= 0
    codes = column[known].astype(int)
    counts = np.bincount(codes, minlength=levels)
    centred = truths[known] - truths.mean(axis=0)
    sums = np.column_stack([np.bincount(codes, truth, levels) for truth in centred.T])
    profiles = sums / (counts + PRIOR_ROWS)[:, None]
    axis = np.linalg.eigh(profiles.T @ (profiles * counts[:, None]))[1][:, -1]
    axis *= np.sign(axis @ np.arange(len(axis))) or 1.0
    # Levels of equal risk stay apart, since they may matter together with another feature.
    risks = profiles @ axis + 1e-6 * np.arange(levels) / levels
    return _Scale(np.arange(levels, dtype=float), _standardised(risks, counts), 0.0)


def _standardised(scores: Floats, counts: Ints) -> Floats:
    if np.count_nonzero(counts) < 2:
        return np.zeros(len(scores))
    centred = scores - np.average(scores, weights=counts)
    return np.asarray(centred / np.sqrt(np.average(centred**2, weights=counts)))
