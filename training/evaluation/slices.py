"""Finds a code, range, category or gap in which nearly every loan ends alike.

Such a slice is a leak though its column's AUC is low. An honest slice can be as pure, as the top
band of a good score is, so a slice counts only if nothing else explains it: neither the trend of
the neighbouring values, nor the other features.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri, pdtr

from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.schema import BAD, GOOD, Feature
from scarf_core.spelling import listed
from training.data import LoanTable

MOST_ROWS, MOST_FITTING_ROWS = 200_000, 20_000
SMALLEST = 0.01  # of the rows
# Honest tables have small slices that are all bad, such as everyone with many delinquencies.
SMALLEST_BAD, SHARE_OF_DEFAULTS = 0.05, 0.2
MARGIN = 20  # how many times rarer than expected the other outcome must be
SEARCH_MARGIN = EDGE_MARGIN = 8
CHANCE, EDGE_CHANCE = 1e-3, 1e-4
NEIGHBOURS, FEWEST_PLACES = 200, 3  # the exceptions and the values from which a trend is judged
NEWTON_STEPS = 15
FEWEST_EXPECTED = 5  # a level with fewer exceptions to expect is often pure by luck
RUNS_PER_COLUMN, MOST_FITS = 3, 20


class LeakingSlice(NamedTuple):
    column: str
    text: str


class _Slice(NamedTuple):
    condition: str
    members: Bools
    is_range: bool = False


def leaking_slices(table: LoanTable) -> list[LeakingSlice]:
    """At most one for each feature, and none for one that gives the outcome away as a whole."""
    if not table.schema.is_binary:
        return []
    features, chosen = table.schema.features, _independent_rows(table)
    rows, labels = table.rows[chosen, : len(features)], table.labels[chosen]
    if len(np.unique(labels)) < 2:
        return []
    smallest_bad = np.clip(SHARE_OF_DEFAULTS * np.mean(labels == BAD), SMALLEST, SMALLEST_BAD)
    candidates = []
    for outcome, share in ((GOOD, SMALLEST), (BAD, smallest_bad)):
        exceptions = labels != outcome
        # A run without exceptions can start after any exception, in any column.
        chance = CHANCE / (exceptions.sum() * len(features))
        for at, feature in enumerate(features):
            if feature.name not in table.giveaways:
                candidates += [
                    (at, outcome, chance, found)
                    for found in _slices(feature, rows[:, at], exceptions)
                    if found.members.mean() >= share and _is_pure(exceptions, found.members, chance)
                ]
    candidates.sort(key=lambda candidate: -candidate[-1].members.sum())
    leaks: dict[int, LeakingSlice] = {}
    for at, outcome, chance, (condition, members, is_range) in candidates[:MOST_FITS]:
        if at not in leaks:
            exceptions = labels != outcome
            # A range is judged by its neighbours' values too. Any other slice has none.
            others = rows if is_range else np.where(np.arange(len(features)) == at, 0, rows)
            expected = _predicted(features, others, exceptions, members)
            size, seen = int(members.sum()), int(exceptions[members].sum())
            if _falls_short(seen, expected, MARGIN, chance):
                name = features[at].name
                ending = "defaulted" if outcome == GOOD else "did not default"
                leaks[at] = LeakingSlice(
                    name,
                    f"Of the {size:,} loans where {name!r} is {condition}, "
                    f"{seen:,} {ending}, though the other features predict {expected:,.0f}.",
                )
    return list(leaks.values())


def _independent_rows(table: LoanTable) -> Ints:
    """One loan for each borrower, since a borrower's loans end alike without any leak."""
    order = np.random.default_rng(0).permutation(len(table.labels))
    if table.groups is not None:
        order = order[np.sort(np.unique(table.groups[order], return_index=True)[1])]
    return order[:MOST_ROWS]


def _falls_short(seen: float, expected: float, margin: float, chance: float) -> bool:
    """One stray is allowed beyond the margin, since a small slice has no room for it."""
    return bool((seen - 1) * margin <= expected and pdtr(seen, expected) < chance)


def _is_pure(exceptions: Bools, members: Bools, chance: float) -> bool:
    """A quick test against the rest of the table, so that few slices need a model."""
    expected = members.sum() * exceptions[~members].sum() / max(1, np.sum(~members))
    return _falls_short(exceptions[members].sum(), expected, SEARCH_MARGIN, chance)


def _slices(feature: Feature, values: Floats, exceptions: Bools) -> Iterator[_Slice]:
    gaps = np.isnan(values)
    yield _Slice("missing", gaps)
    yield _Slice("not missing", ~gaps)
    if feature.kind == "category":
        yield from _categories(feature, values, exceptions)
        return
    codes = [*feature.special_codes, *_outlying(values[~gaps])]
    for code in dict.fromkeys(codes):
        yield _Slice(f"{code:.15g}", values == code)
    ordinary = ~gaps & ~np.isin(values, feature.special_codes)
    distinct, places = np.unique(values[ordinary], return_inverse=True)
    for first, last in _abrupt_runs(places, exceptions[ordinary], exceptions.mean()):
        low, high = distinct[first], distinct[last]
        # Rounded, so that an edge is no applicant's exact figure.
        ends = (f"{float(f'{end:.4g}'):.15g}" for end in (low, high))
        condition = f"{low:.15g}" if low == high else "from about {} to {}".format(*ends)
        yield _Slice(condition, ordinary & (values >= low) & (values <= high), is_range=True)


def _outlying(numbers: Floats) -> list[float]:
    """A lowest or highest value so far from the rest that it continues no trend, as 9999 is."""
    distinct = np.unique(numbers).tolist()
    if len(distinct) < 4:
        return []
    spread = distinct[-2] - distinct[1]
    ends = ((distinct[0], distinct[1]), (distinct[-1], distinct[-2]))
    return [end for end, neighbour in ends if abs(end - neighbour) > spread]


def _categories(feature: Feature, values: Floats, exceptions: Bools) -> Iterator[_Slice]:
    """Levels stand in order of risk, so that the safest of many grades has neighbours too."""
    known = values >= 0
    codes, rate = values[known].astype(np.int64), exceptions.mean()
    sizes = np.bincount(codes)
    rates = np.bincount(codes, exceptions[known]) / np.maximum(sizes, 1)
    is_large = sizes * rate >= FEWEST_EXPECTED
    order = np.lexsort((-sizes, rates, ~is_large))
    places = np.minimum(np.argsort(order), is_large.sum())[codes]  # small levels are pooled, last
    for first, last in _abrupt_runs(places, exceptions[known], rate):
        if last < is_large.sum():
            levels = order[first : last + 1]
            names = listed([feature.levels[level] for level in levels])
            yield _Slice("one of " * (len(levels) > 1) + names, np.isin(values, levels))


def _abrupt_runs(places: Ints, exceptions: Bools, rate: float) -> Iterator[tuple[int, int]]:
    """The first and last place of each run that has few exceptions, and ends in a cliff."""
    if not len(places):
        return
    sizes, counts = np.bincount(places), np.bincount(places, exceptions).astype(float)
    gains = sizes * rate / SEARCH_MARGIN - counts
    for _ in range(RUNS_PER_COLUMN):
        totals = np.append(0, gains.cumsum())
        stop = int(np.argmax(totals - np.minimum.accumulate(totals)))
        if not stop:
            return
        start = int(np.argmin(totals[:stop]))
        gains[start:stop] = -len(places)  # no later run crosses this one
        if sizes[start:stop].sum() * rate < FEWEST_EXPECTED:
            return
        run, size = np.arange(start, stop), sizes[start:stop].sum()
        # A side with few rows, or with one value, shows no trend.
        enough = min(size, (len(places) - size) / 2)
        sides = (np.arange(start)[::-1], np.arange(stop, len(sizes)))
        trends = [side for side in sides if len(side) > 1 and sizes[side].sum() >= enough]
        if not trends or _is_cliff(run, trends, sizes, counts):
            yield start, stop - 1


def _is_cliff(run: Ints, sides: list[Ints], sizes: Ints, counts: Floats) -> bool:
    """Whether a smooth curve through the run and its neighbours leaves the run far too pure."""
    near = run
    for side in sides:
        reach = max(
            np.searchsorted(sizes[side].cumsum(), sizes[run].sum()),
            np.searchsorted(counts[side].cumsum(), NEIGHBOURS),
        )
        near = np.append(near, side[: max(reach + 1, FEWEST_PLACES)])
    ranks = ndtri((sizes.cumsum() - sizes / 2)[near] / sizes.sum())
    expected = sizes[near] * _logistic_curve(ranks, sizes[near], counts[near])
    return _falls_short(counts[run].sum(), expected[: len(run)].sum(), EDGE_MARGIN, EDGE_CHANCE)


def _logistic_curve(x: Floats, sizes: Ints, counts: Floats) -> Floats:
    """By Newton's method. Where the outcomes are separable, it ends on a step."""
    terms = np.column_stack([np.ones(len(x)), (x - x.mean()) / x.std()])
    weights = np.zeros(2)
    for _ in range(NEWTON_STEPS):
        rates = expit(terms @ weights)
        curvature = terms.T @ (terms * (sizes * rates * (1 - rates))[:, None]) + 1e-3 * np.eye(2)
        weights += np.linalg.solve(curvature, terms.T @ (counts - sizes * rates))
    return np.asarray(expit(terms @ weights))


def _predicted(
    features: tuple[Feature, ...], others: Floats, exceptions: Bools, members: Bools
) -> float:
    """The exceptions in a slice, by a model of the other features that is fitted outside it."""
    import lightgbm  # slow to import, and `scarf inspect` seldom needs it

    outside = np.flatnonzero(~members)[:MOST_FITTING_ROWS]
    data = lightgbm.Dataset(
        others[outside],
        exceptions[outside].astype(float),
        categorical_feature=[at for at, f in enumerate(features) if f.kind == "category"],
    )
    choices = {"objective": "binary", "num_leaves": 6, "lambda_l2": 5, "learning_rate": 0.15}
    booster = lightgbm.train(choices | {"num_threads": 1, "verbosity": -1}, data, 80)
    return float(np.sum(booster.predict(others[members], num_threads=1)))
