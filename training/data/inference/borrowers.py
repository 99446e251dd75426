"""The column that names the borrower, whether the user gave one or the table seems to hold one."""

from collections.abc import Iterable

import numpy as np

from scarf_core.arrays import Floats, Ints
from scarf_core.certification.certificate import Doubt
from scarf_core.errors import DataError
from scarf_core.formats import share
from scarf_core.spelling import MISSING_WORDS
from training.data.cells.column import Column
from training.data.names import names_a_serial, names_an_id, names_money

MOST_LOANS = 60  # of one borrower; a commoner value is a category or a placeholder
FEWEST_KEYS = 30
# Shares of the rows that must repeat a value, in a column that is named like a key and in another.
REPEATING_IF_NAMED, REPEATING = 0.05, 0.3
LEAST_AGREEMENT, LEAST_Z = 0.1, 4.0


def read_groups(column: Column) -> Ints:
    """Each loan's borrower, numbered from 0. A loan with none gets a borrower to itself."""
    keys = np.array(column.keys, dtype=object)
    blank = np.array([not key or key in MISSING_WORDS for key in keys], dtype=bool)[column.index]
    if blank.mean() > 0.5:
        raise DataError(
            f"The group column {column.name!r} is empty in {share(blank.mean(), 0)} of the rows, "
            "so it cannot keep a borrower's loans together. Fill it in, or name another with "
            "--group."
        )
    groups = np.unique(keys, return_inverse=True)[1][column.index]
    groups[blank] = len(keys) + np.arange(blank.sum())
    return np.unique(groups, return_inverse=True)[1]


def repeated_borrowers(
    columns: Iterable[Column], labels: Ints, groups: Ints | None
) -> dict[str, Doubt]:
    """The first column that looks like a borrower's key, if any, with its doubt.

    With `groups`, it looks at one loan of each, in case that column holds ids of loans.
    """
    if groups is not None:
        first = np.zeros(len(groups), np.bool_)
        first[np.unique(groups, return_index=True)[1]] = True
        columns, labels = (column.where(first) for column in columns), labels[first]
    for column in columns:
        if doubt := _repeating_key(column, labels):
            return {column.name: doubt}
    return {}


def _repeating_key(column: Column, labels: Ints) -> Doubt | None:
    """If the column looks like a key that repeats, and its rows' outcomes agree beyond chance."""
    name, counts = column.name, column.counts
    repeats = (counts > 1) & (counts <= MOST_LOANS)
    least = REPEATING_IF_NAMED if names_an_id(name) or names_a_serial(name) else REPEATING
    if repeats.sum() < FEWEST_KEYS or counts[repeats].sum() < least * len(labels):
        return None
    if names_money(name) and not names_an_id(name):
        return None
    ranks = _ranks(column)
    if ranks is None:
        return None
    rows = np.random.default_rng(0).permutation(np.flatnonzero(repeats[column.index]))
    rows = rows[np.argsort(ranks[column.index[rows]], kind="stable")]
    same = np.diff(column.index[rows]) == 0
    truths = np.eye(labels.max() + 1)[labels[rows]]
    truths -= truths.mean(axis=0)
    products = (truths[1:] * truths[:-1]).sum(axis=1) / max(truths.var(axis=0).sum(), 1e-12)
    # Neighbouring values of a measurement have similar outcomes too, unlike those of an id.
    within, between = products[same], products[~same]
    excess = within.mean() - between.mean()
    error = np.sqrt(within.var() / len(within) + max(between.var(), 1.0) / len(between))
    if excess < max(LEAST_AGREEMENT, LEAST_Z * error):
        return None
    return Doubt(
        "repeated_borrowers",
        f"{len(rows):,} rows share their {name!r} with another, and their outcomes agree more "
        f"than chance explains (correlation {min(within.mean(), 1):.2f}). If it names the "
        f"borrower, the model was tested on people it had learnt. Train with --group {name!r}.",
    )


def _ranks(column: Column) -> Ints | None:
    """The order of the distinct cells. None for numbers with fractions, which are no keys."""
    numbers: Floats = np.array([float(t) if _is_plain(t) else np.nan for t in column.keys])
    if np.isnan(numbers).mean() > 0.5:
        return np.argsort(np.argsort(np.array(column.keys, dtype=object), kind="stable"))
    if np.nanmax(numbers % 1) > 0:
        return None
    return np.argsort(np.argsort(numbers, kind="stable"))


def _is_plain(text: str) -> bool:
    return (
        len(text) < 30 and text.isascii() and text.removeprefix("-").replace(".", "", 1).isdigit()
    )
