"""Features that a lender should think twice about."""

import shlex

import numpy as np

from scarf_core.arrays import Ints
from scarf_core.trait_words import POSTCODE
from scarf_core.traits import FEWEST_POSTCODES
from training.data.inference.features import CodedColumn
from training.data.inference.kinds import names_a_date
from training.data.names import names_money

_SAMPLE_ROWS = 50_000
_BINS = 32


def trait_warning(name: str, trait: str, is_protected: bool) -> str:
    what = f"Column {name!r} looks like {trait}, " + (
        "which can stand in for a protected trait" if trait == POSTCODE else "a protected trait"
    )
    if not is_protected:
        return f"{what}. The paper's method keeps it, so do not lend on the result."
    return (
        f"{what}, so the model never sees it. If it is something else, or the law lets you use "
        f"it, give --allow-trait {shlex.quote(name)}."
    )


def postcode_warnings(column: CodedColumn) -> list[str]:
    """Five bare digits could also be a branch or an industry, so they are only pointed out."""
    if not _holds_five_digit_codes(column):
        return []
    return [
        f"The feature {column.feature.name!r} holds codes of five digits. If they are postcodes, "
        "which can stand in for a protected trait, give it to --protected."
    ]


def date_warnings(column: CodedColumn) -> list[str]:
    """A model that learns when loans were made meets only later dates in service."""
    name = column.feature.name
    if not names_a_date(name) or column.feature.is_flag:
        return []
    return [
        f"The feature {name!r} is named like a date, but its cells were not read as dates. "
        "If they are, write them as year-month-day, or --drop it."
    ]


def _holds_five_digit_codes(column: CodedColumn) -> bool:
    if levels := column.feature.levels:
        fitting = sum(len(level) == 5 and level.isdigit() for level in levels)
        return fitting >= max(FEWEST_POSTCODES, 0.9 * len(levels))
    # Five digits that recur and are not round, unlike an amount's.
    values = column.values[:_SAMPLE_ROWS]
    found, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(found) < FEWEST_POSTCODES or found[0] < 501 or found[-1] > 99_999 or (found % 1).any():
        return False
    is_crowded = counts.sum() > 2 * len(found) and found[-1] - found[0] > 3 * len(found)
    is_like = np.mean(found >= 10_000) > 0.85 and np.mean(found % 5 == 0) < 0.5
    return bool(is_crowded and is_like and not names_money(column.feature.name))


def outcome_warnings(column: CodedColumn, labels: Ints) -> list[str]:
    step = 1 + len(labels) // _SAMPLE_ROWS
    values, labels = column.values[::step], labels[::step]
    missing = np.isnan(values)
    if missing.all():
        return []
    if column.feature.kind == "number":
        bins = min(_BINS, 1 + len(values) // 15)
        edges = np.quantile(values[~missing], np.linspace(0, 1, bins + 1), method="lower")
        groups = np.searchsorted(np.union1d(edges, [0.0]), values) + 1
    else:
        groups = np.nan_to_num(values).astype(np.int64) + 1
    by_absence = _gives_away(missing.astype(np.int64), labels)
    if not (by_absence or _gives_away(np.where(missing, 0, groups), labels)):
        return []
    how = " by whether it is missing" if by_absence else ""
    return [
        f"Column {column.feature.name!r} gives away the outcome{how}. "
        "If it is not known when the loan is decided, --drop it."
    ]


def _gives_away(groups: Ints, labels: Ints) -> bool:
    """Whether the groups explain nearly every outcome, or isolate much of the rarer of two."""
    classes = labels.max() + 1
    table = np.bincount(groups * classes + labels, minlength=(groups.max() + 1) * classes)
    table = table.reshape(-1, classes)
    table = table[table.any(axis=1)]
    sizes, totals, rows = table.sum(axis=1), table.sum(axis=0), len(labels)
    if np.count_nonzero(totals) < 2 or rows <= len(table):
        return False
    # Gini impurity per degree of freedom, so that many small groups do not look pure by chance.
    within = (sizes - (table**2).sum(axis=1) / sizes).sum() / (rows - len(table))
    overall = (rows - (totals**2).sum() / rows) / (rows - 1)
    rare = totals.argmin()
    isolated = table[(table[:, rare] == sizes) & (sizes >= 10), rare].sum()
    is_partial_leak = classes == 2 and isolated >= max(30, 0.4 * totals[rare])
    return bool(within < 0.15 * overall or is_partial_leak)
