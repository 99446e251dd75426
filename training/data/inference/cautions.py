"""Features that a lender should think twice about."""

import re

import numpy as np

from training.data.inference.features import CodedColumn
from training.data.inference.kinds import names_a_date
from training.data.loan_table import Ints
from training.data.names import name_words, names_money

_TRAITS = frozenset(
    {"sex", "gender", "male", "female", "age", "birth", "dob", "race", "ethnicity", "ethnic"}
    | {"marital", "marriage", "married", "religion", "religious", "nationality", "foreign"}
    | {"citizenship", "citizen", "disability", "disabled", "pregnant", "pregnancy", "maritalstatus"}
)
_THINGS_WITH_AN_AGE = frozenset(
    {"account", "loan", "credit", "file", "trade", "vehicle", "car", "property", "business"}
)
_POSTAL = frozenset({"zip", "zipcode", "postcode", "postal", "postalcode", "plz", "cep", "pincode"})
# The United States', whole or masked, Britain's, Canada's, and the forms with a hyphen or letters.
_POSTCODE = re.compile(
    r"\d{5}(-\d{3,4})?|\d{3}xx|[a-z]{1,2}\d[a-z\d]? ?\d[a-z]{2}|[a-z]\d[a-z] ?\d[a-z]\d"
    r"|\d\d-\d{3}|\d{3}-\d{4}|\d{4} ?[a-z]{2}"
)
_FEWEST_POSTCODES = 10
_SAMPLE_ROWS = 50_000
_BINS = 32


def trait_warnings(column: CodedColumn) -> list[str]:
    name = column.feature.name
    words = set(name_words(name))
    if _TRAITS & (words - {"age"} if words & _THINGS_WITH_AN_AGE else words):
        why = f"The name of the feature {name!r} suggests a protected trait."
    elif words & _POSTAL or {"post", "code"} <= words or _holds_postcodes(column):
        why = (
            f"The feature {name!r} looks like a postcode, which can stand in for a protected trait."
        )
    else:
        return []
    return [f"{why} Use --protected to keep it for audit only."]


def date_warnings(column: CodedColumn) -> list[str]:
    """A model that learns when loans were made meets only later dates in service."""
    name = column.feature.name
    if not names_a_date(name) or column.feature.is_flag:
        return []
    return [
        f"The feature {name!r} is named like a date, but its cells were not read as dates. "
        "If they are, write them as year-month-day, or --drop it."
    ]


def _holds_postcodes(column: CodedColumn) -> bool:
    if levels := column.feature.levels:
        fitting = sum(_POSTCODE.fullmatch(level) is not None for level in levels)
        return fitting >= max(_FEWEST_POSTCODES, 0.9 * len(levels))
    # Five digits that recur and are not round, unlike an amount's.
    values = column.values[:_SAMPLE_ROWS]
    found, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(found) < _FEWEST_POSTCODES or found[0] < 501 or found[-1] > 99_999 or (found % 1).any():
        return False
    is_crowded = counts.sum() > 2 * len(found) and found[-1] - found[0] > 3 * len(found)
    is_like = np.mean(found >= 10_000) > 0.85 and np.mean(found % 5 == 0) < 0.5
    return bool(is_crowded and is_like and not names_money(column.feature.name))


def outcome_warnings(column: CodedColumn, labels: Ints) -> list[str]:
    name, warnings = column.feature.name, list[str]()
    step = 1 + len(labels) // _SAMPLE_ROWS
    values, labels = column.values[::step], labels[::step]
    missing = np.isnan(values)
    if missing.all():
        return warnings
    if column.feature.kind == "number":
        bins = min(_BINS, 1 + len(values) // 15)
        edges = np.quantile(values[~missing], np.linspace(0, 1, bins + 1), method="lower")
        groups = np.searchsorted(np.union1d(edges, [0.0]), values) + 1
    else:
        groups = np.nan_to_num(values).astype(np.int64) + 1
    by_absence = _gives_away(missing.astype(np.int64), labels)
    if by_absence or _gives_away(np.where(missing, 0, groups), labels):
        how = " by whether it is missing" if by_absence else ""
        warnings.append(
            f"Column {name!r} gives away the outcome{how}. "
            "If it is not known when the loan is decided, --drop it."
        )
    return warnings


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
