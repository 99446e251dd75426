"""How well the model's features tell each protected group, and which of them carry it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.families.scorecard import Scorecard
from scarf_core.metrics.diagnostics import FEWEST_ROWS, auc_interval
from scarf_core.metrics.fairness import NOT_GIVEN, POOLED, UNKNOWN, group, shown_groups
from scarf_core.model import Model
from scarf_core.schema import Feature
from training.data import LoanTable

SAMPLE_ROWS, BINS, PRIOR_ROWS, PASSES = 16_000, 10, 10, 3
MOST_FITTED, MOST_NAMED = 20, 5  # features, for one group
LEAST_Z = 3  # of a feature's tie to a group, for it to be fitted
PROXY_AUC = 0.7  # groups whose credit scores differ by half a standard deviation give about 0.64
CARRIER_AUC = 0.55


def find_proxies(model: Model, table: LoanTable, seed: int) -> list[dict[str, Any]]:
    """An additive model of each group is fitted on half of a sample, and measured on the rest."""
    if not table.protected:
        return []
    rng, size = np.random.default_rng([seed, 10]), len(table.labels)
    sample = rng.permutation(size)[:SAMPLE_ROWS]
    # A borrower's loans stay together, or the fit could know a group by its members.
    borrowers = sample if table.groups is None else table.groups[sample]
    fitting = (rng.random(borrowers.max() + 1) < 0.5)[borrowers]
    card = model.family
    bins = {
        feature.name: _binned(feature, table.rows[sample, at])
        for at, feature in enumerate(model.schema.features)
        if not isinstance(card, Scorecard) or card.points_of(at).any()
    }
    return [
        _study(column, values[sample], bins, fitting) for column, values in table.protected.items()
    ]


def is_proxy(found: dict[str, Any]) -> bool:
    return bool(found["auc"] and found["auc"]["low"] > PROXY_AUC)


def _binned(feature: Feature, values: Floats) -> Ints:
    """Each category, special code and gap has a bin of its own, and so has a value on a cut."""
    plain = ~np.isnan(values) & ~np.isin(values, feature.special_codes)
    plain &= feature.kind == "number"
    bins = np.zeros(len(values), np.int64)
    if len(numbers := values[plain]):
        cuts = np.unique(np.sort(numbers)[np.arange(1, BINS) * len(numbers) // BINS])
        bins[plain] = cuts.searchsorted(numbers) + cuts.searchsorted(numbers, "right")
    bins[~plain] = bins.max() + 1 + np.unique(values[~plain], return_inverse=True)[1]
    return bins


def _study(
    column: str, values: NDArray[Any], bins: dict[str, Ints], fitting: Bools
) -> dict[str, Any]:
    """Of the group that is told from the rest most surely."""
    given = group(column, values).members != NOT_GIVEN
    fit, held = np.flatnonzero(given & fitting), np.flatnonzero(given & ~fitting)
    known, unseen = ({name: b[rows] for name, b in bins.items()} for rows in (fit, held))
    sizes = {name: np.bincount(b, minlength=bins[name].max() + 1) for name, b in known.items()}
    tried = []
    for label, inside in shown_groups(column, values, np.ones(len(values), np.int64))[1]:
        fewest = min(side[rows].sum() for side in (inside, ~inside) for rows in (fit, held))
        if label not in (POOLED, UNKNOWN) and fewest >= FEWEST_ROWS:
            alone, together = _fit(known, sizes, inside[fit])
            scores = sum((e[unseen[name]] for name, e in together.items()), np.zeros(len(held)))
            tried.append((auc_interval(scores, inside[held]), label, inside[held], alone))
    found = {"column": column, "rows": len(held), "group": None, "auc": None, "carriers": []}
    if not tried:
        return found
    auc, label, hits, alone = max(tried, key=lambda one: one[0]["low"])
    singles = {name: auc_interval(effects[unseen[name]], hits) for name, effects in alone.items()}
    carriers = [
        {"feature": name, "auc": singles[name]}
        for name in sorted(singles, key=lambda name: -singles[name]["estimate"])[:MOST_NAMED]
        if singles[name]["low"] > CARRIER_AUC
    ]
    return found | {"group": label, "auc": auc, "carriers": carriers}


def _fit(
    bins: dict[str, Ints], sizes: dict[str, Ints], inside: Bools
) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """The effects of the telling features' bins, alone and together (ridge, by backfitting)."""
    residuals, strengths, alone = (inside - inside.mean()) / inside.std(), {}, {}
    for name, counts in sizes.items():
        sums = np.bincount(bins[name], residuals, len(counts))
        chi_square, freedom = (
            (sums**2 / counts.clip(1)).sum(),
            max(int(np.count_nonzero(counts)) - 1, 1),
        )
        if (strength := (chi_square - freedom) / np.sqrt(2 * freedom)) > LEAST_Z:
            strengths[name], alone[name] = strength, sums / (counts + PRIOR_ROWS)
    names = sorted(strengths, key=lambda name: -strengths[name])[:MOST_FITTED]
    together: dict[str, Floats] = {name: np.zeros(len(sizes[name])) for name in names}
    for name in names * PASSES:
        residuals += together[name][bins[name]]
        sums = np.bincount(bins[name], residuals, len(sizes[name]))
        together[name] = sums / (sizes[name] + PRIOR_ROWS)
        residuals -= together[name][bins[name]]
    return {name: alone[name] for name in names}, together
