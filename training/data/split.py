"""Divides a table into disjoint parts."""

from typing import NamedTuple

import numpy as np

from scarf_core.arrays import Floats, Ints

TEST_SHARE = 0.15
CERTIFICATION_SHARE = 0.25
# A horizon or repeated borrowers leave few independent rows, and then more of them certify.
WANTED_ROWS, LARGEST_SHARE = 2500, 0.45
IMPORTED_SHARE = 0.5  # a lender's own model needs rows only to tune


class Split(NamedTuple):
    """Row numbers. The fitting rows also tune: each is scored by members that never saw it."""

    fitting: Ints
    certification: Ints
    test: Ints


def split_rows(
    labels: Ints,
    dates: Floats | None,
    seed: int,
    certifying: bool,
    groups: Ints | None = None,
    matured: bool = False,
    least_share: float = CERTIFICATION_SHARE,
) -> Split:
    """Stratified by class. With dates, the test part is the latest loans, oldest first.

    If all the loans have `matured`, the latest certify instead, and those before them test.
    Without limits, nothing is set aside to certify, and the model learns from those rows too.
    A borrower is in one part, and outside the fitting part has one random loan.
    """
    rng = np.random.default_rng([seed, 1])
    if groups is None:
        share = _share(WANTED_ROWS / len(labels)) if matured else CERTIFICATION_SHARE
        return _split(labels, dates, rng, max(share, least_share) * certifying, matured)
    shuffled = rng.permutation(len(labels))
    chosen = shuffled[np.unique(groups[shuffled], return_index=True)[1]]
    # The fitting part keeps every loan of its borrowers, so more borrowers can certify.
    share = _share(max(CERTIFICATION_SHARE * len(labels), WANTED_ROWS) / len(chosen))
    share = max(share, least_share) * certifying
    parts = _split(labels[chosen], None if dates is None else dates[chosen], rng, share, matured)
    fitting = shuffled[np.isin(groups[shuffled], groups[chosen[parts.fitting]])]
    return Split(fitting, chosen[parts.certification], chosen[parts.test])


def folds_of(labels: Ints, count: int, groups: Ints | None = None) -> Ints:
    """Each class is dealt round the folds, so a rare one is in all. A borrower stays in one."""
    if groups is not None:
        _, first, members = np.unique(groups, return_index=True, return_inverse=True)
        return np.asarray(folds_of(labels[first], count)[members])
    return np.argsort(np.argsort(labels, kind="stable")) % count


def _share(wanted: float) -> float:
    return min(max(wanted, CERTIFICATION_SHARE), LARGEST_SHARE)


def _split(
    labels: Ints, dates: Floats | None, rng: np.random.Generator, share: float, matured: bool
) -> Split:
    order = _stratified_order(labels, rng)
    if dates is not None:
        order = order[np.argsort(np.nan_to_num(dates[order], nan=-np.inf), kind="stable")]
    held, tested = round(share * len(order)), round(TEST_SHARE * len(order))
    if matured:
        fitting, test, certification = np.split(order, len(order) - np.array([held + tested, held]))
    else:
        earlier, test = np.split(order, [len(order) - tested])
        earlier = earlier[_stratified_order(labels[earlier], rng)]
        fitting, certification = np.split(earlier, [len(earlier) - held])
    return Split(rng.permutation(fitting), certification, test)


def _stratified_order(labels: Ints, rng: np.random.Generator) -> Ints:
    """A random order in which every run of rows has the classes in proportion."""
    places = np.empty(len(labels))
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        places[members] = (rng.permutation(len(members)) + rng.random()) / len(members)
    return np.argsort(places, kind="stable")
