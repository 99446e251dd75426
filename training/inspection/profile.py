"""A column's gaps, its typical values, and how well it predicts default by itself."""

from dataclasses import dataclass

import numpy as np

from scarf_core.arrays import Floats, Ints
from scarf_core.schema import Feature
from training.data.cells.column import Column

SAMPLE_ROWS, BINS, FOLDS, PRIOR_ROWS = 30_000, 10, 5, 20
COMMONEST = 3
LEAST_Z = 3
MOSTLY = 0.7  # of a column's strength, which its plain order must carry to give it a direction


@dataclass(frozen=True)
class Profile:
    """`typical` has a number's 5th, 50th and 95th percentiles, or the commonest categories.

    `auc` is that of the column alone. `direction` is riskier_when_higher, safer_when_higher or
    mixed, and a category has its `riskiest` level instead. Both are None where chance explains it.
    """

    missing: float
    typical: tuple[float | str, ...] = ()
    auc: float | None = None
    direction: str | None = None
    riskiest: str | None = None


def tally_of(column: Column, with_values: bool) -> Profile:
    """For a column that was not coded. Its values are optional, as they may be names or ids."""
    is_empty = column.matches("") if column.is_text else np.array(column.distinct.is_null())
    order = np.argsort(-column.counts, kind="stable")[:10] if with_values else ()
    typical = tuple(column.texts[at] for at in order if not is_empty[at])
    return Profile(float(column.counts[is_empty].sum() / len(column.index)), typical)


def profile_of(feature: Feature, values: Floats, labels: Ints | None) -> Profile:
    """`labels` are 1 for a default, or None if there are more than two classes."""
    missing = float(np.isnan(values).mean())
    rows = np.random.default_rng(0).choice(len(values), min(len(values), SAMPLE_ROWS), False)
    values, is_number = values[rows], feature.kind == "number"
    plain = ~np.isnan(values) & ~np.isin(values, feature.special_codes)
    typical: tuple[float | str, ...] = ()
    if is_number and plain.any():
        cuts = np.quantile(values[plain], np.linspace(0, 1, 2 * BINS + 1), method="lower")
        typical = tuple(cuts[[1, BINS, -2]].tolist())
        # A value on a cut has a bin to itself, or the 1s among many 0s could share the 0s' bin.
        edges = np.unique(cuts[2:-1:2])
        bins = np.searchsorted(edges, values) + np.searchsorted(edges, values, "right")
    else:
        bins = np.where(plain, values, 0).astype(np.int64)
        sizes = np.bincount(bins[plain], minlength=len(feature.levels))
        typical = tuple(feature.levels[at] for at in np.argsort(-sizes, kind="stable")[:COMMONEST])
    if labels is None:
        return Profile(missing, typical)
    labels = labels[rows]
    states = 1 + bins.max() + np.searchsorted(feature.special_codes, values)  # NaN comes last
    auc = _held_out_auc(np.where(plain, bins, states), labels)
    error = np.sqrt(sum(1 / max(count, 1) for count in np.bincount(labels, minlength=2)) / 12)
    if auc - 0.5 < LEAST_Z * error:
        return Profile(missing, typical, auc)
    if not is_number:
        risks = _risks(bins[plain], labels[plain], len(feature.levels))
        return Profile(missing, typical, auc, riskiest=feature.levels[risks.argmax()])
    rising = _auc(bins[plain], labels[plain]) - 0.5
    least = max(MOSTLY * (_held_out_auc(bins[plain], labels[plain]) - 0.5), LEAST_Z * error)
    direction = "riskier_when_higher" if rising > 0 else "safer_when_higher"
    return Profile(missing, typical, auc, direction if abs(rising) >= least else "mixed")


def _held_out_auc(bins: Ints, labels: Ints) -> float:
    """Each row is ranked by its bin's bad rate among other rows, so that many bins gain nothing."""
    folds, count, found = np.arange(len(bins)) % FOLDS, bins.max(initial=0) + 1, []
    for held in (folds == fold for fold in range(FOLDS)):
        ranks = np.unique(_risks(bins[~held], labels[~held], count), return_inverse=True)[1]
        found.append(_auc(ranks[bins[held]], labels[held]))
    return max(0.5, float(np.mean(found)))


def _risks(bins: Ints, labels: Ints, count: int) -> Floats:
    prior = PRIOR_ROWS * labels.sum() / max(len(labels), 1)
    bad, rows = np.bincount(bins, labels, count), np.bincount(bins, None, count)
    return np.asarray((bad + prior) / (rows + PRIOR_ROWS))


def _auc(ranks: Ints, labels: Ints) -> float:
    bad, good = np.bincount(ranks, labels), np.bincount(ranks, 1 - labels)
    pairs = bad.sum() * good.sum()
    return float((bad * (good.cumsum() - good / 2)).sum() / pairs) if pairs else 0.5
