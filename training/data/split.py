"""Divides a table into disjoint parts."""

from typing import NamedTuple

import numpy as np

from scarf_core.arrays import Floats, Ints

TEST_SHARE = 0.15
CERTIFICATION_SHARE = 0.25


class Split(NamedTuple):
    """Row numbers. The fitting rows also tune: each is scored by members that never saw it."""

    fitting: Ints
    certification: Ints
    test: Ints


def split_rows(labels: Ints, dates: Floats | None, seed: int, certifying: bool) -> Split:
    """Stratified by class. With dates, the test part is the latest loans.

    The test part does not depend on `certifying`. Without limits, nothing is set aside to
    certify, and the model learns from those rows too.
    """
    rng = np.random.default_rng([seed, 1])
    order = _stratified_order(labels, rng)
    if dates is not None:
        order = order[np.argsort(np.nan_to_num(dates[order], nan=-np.inf), kind="stable")]
    earlier, test = np.split(order, [len(order) - round(TEST_SHARE * len(order))])
    earlier = earlier[_stratified_order(labels[earlier], rng)]
    held = round(CERTIFICATION_SHARE * len(order)) if certifying else 0
    fitting, certification = np.split(earlier, [len(earlier) - held])
    return Split(rng.permutation(fitting), certification, test)


def _stratified_order(labels: Ints, rng: np.random.Generator) -> Ints:
    """A random order in which every stretch has the classes in proportion."""
    places = np.empty(len(labels))
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        places[members] = (rng.permutation(len(members)) + rng.random()) / len(members)
    return np.argsort(places, kind="stable")
