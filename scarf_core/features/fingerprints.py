"""Recognises rows that were used before, or twice: a certificate needs independent ones."""

import numpy as np

from scarf_core.arrays import Bools, Floats, Hashes, Ints
from scarf_core.schema import UNSEEN, Schema

RAREST_CELLS = 4
TWIN_CHANCE = 1e-3
HARMLESS_COPIES = 0.01


def model_part(schema: Schema, rows: Floats) -> Floats:
    """Coded rows without what only rules read, so that a loan hashes alike under any rules."""
    inputs = rows[:, : len(schema.model_inputs)]
    if not any(feature.rule_levels for feature in schema.features):
        return inputs
    return np.maximum(inputs, [UNSEEN if f.rule_levels else -np.inf for f in schema.model_inputs])


def row_hashes(rows: Floats) -> Hashes:
    """A 64-bit hash of each coded row. Versions store these, so the recipe must never change."""
    # Adding zero folds -0.0 into 0.0, and every NaN is given the same bits.
    cells = np.where(np.isnan(rows), np.inf, rows + 0.0).view(np.uint64)
    hashes = np.zeros(len(rows), np.uint64)
    for column in cells.T:
        hashes = (hashes ^ column) + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            hashes = (hashes ^ (hashes >> np.uint64(shift))) * np.uint64(factor)
        hashes ^= hashes >> np.uint64(31)
    return hashes


def distinctive(rows: Floats, among: int) -> Bools:
    """Which rows are too particular to equal one of `among` other loans by chance.

    Equal rows are usually one loan twice, but thin files and coarse tables have distinct
    loans that are equal.
    Only a row's few rarest cells count, since its common ones tend to come together.
    """
    rarest = np.ones((len(rows), RAREST_CELLS + 1), np.float32)
    for column in rows.T:
        _, inverse, counts = np.unique(column, return_inverse=True, return_counts=True)
        rarest[:, -1] = counts[inverse] / len(rows)
        rarest.sort(axis=1)
    return np.asarray(rarest[:, :-1].prod(axis=1) * among < TWIN_CHANCE)


def copies(rows: Floats, labels: Ints) -> Bools:
    """Rows that repeat an earlier loan, outcome and all, if there are enough of them to matter."""
    repeats = np.ones(len(rows), np.bool_)
    repeats[np.unique(row_hashes(rows) + labels.astype(np.uint64), return_index=True)[1]] = False
    if repeats.sum() > HARMLESS_COPIES * len(rows):
        repeats &= distinctive(rows, len(rows))
    return repeats & bool(repeats.sum() > HARMLESS_COPIES * len(rows))


def seen_before(rows: Floats, seen: Hashes) -> Bools:
    """Which rows to treat as already used, given the hashes of those that were.

    Dropping every match would drop all new applicants of a common profile, and bias the rest. So
    matches that may be chance are dropped at random, as often as distinctive rows are matched.
    """
    hashes = row_hashes(rows)
    matches = np.isin(hashes, seen)
    if not matches.any():
        return matches
    _, inverse, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    sure = distinctive(rows, max(len(rows), len(seen)))
    alone = counts[inverse] == 1
    if np.mean(~alone) <= HARMLESS_COPIES:  # twins are rare in this table, whatever its cells
        sure |= alone
    old_share = matches[sure].mean() if sure.any() else 0.0
    chance = old_share * (~sure).sum() / max((matches & ~sure).sum(), 1)
    return np.asarray(matches & (sure | (np.random.default_rng(0).random(len(rows)) < chance)))
