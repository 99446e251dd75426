"""The target column: which labels are classes, which is bad, and which rows have no use."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from scarf_core.errors import DataError
from scarf_core.schema import text_key
from training.data.cells.column import Column, Places
from training.data.cells.number_text import MISSING_WORDS, parse_number
from training.data.limits import MAX_CLASSES
from training.data.loan_table import Ints
from training.data.names import listed, name_words
from training.data.rules import ColumnRules

LEFT_OUT = -1
_GOOD_AND_BAD = (("0", "1"), ("false", "true"), ("no", "yes"), ("good", "bad"), ("n", "y"))
_RESERVED = ("refer", "not_booked")
_GOOD_NEWS = frozenset({"good", "approved", "accepted", "repaid", "paid", "creditworthy"})


@dataclass(frozen=True)
class Labels:
    """`indices` has each row's class, or `LEFT_OUT`."""

    classes: tuple[str, ...]
    indices: Ints
    detail: str
    warnings: list[str]


def read_labels(column: Column, rules: ColumnRules, places: Places) -> Labels:
    named = {text_key(label) for label in (*rules.classes, rules.bad) if label is not None}
    no_label = ({"", *MISSING_WORDS} if rules.infer else {""}) - named
    counts: Counter[str] = Counter()
    for key, count in zip(column.keys, column.counts.tolist(), strict=True):
        if key not in no_label:
            counts[key] += count
    keys = _given_classes(counts, rules) if rules.classes else _found_classes(counts, rules)
    _check_classes(keys, counts, rules)
    positions = {key: position for position, key in enumerate(keys)}
    indices = np.array([positions.get(key, LEFT_OUT) for key in column.keys], np.int64)[
        column.index
    ]
    classes = tuple(map(str, rules.classes)) or _spellings(column, keys)

    warnings = []
    unlabelled = np.array([key in no_label for key in column.keys])[column.index]
    if unlabelled.any():
        warnings.append(
            f"Left out {unlabelled.sum():,} row(s) with no label in {column.name!r}: "
            f"{places.describe(unlabelled)}."
        )
    if strays := [key for key, _ in counts.most_common() if key not in positions]:
        stray = (indices == LEFT_OUT) & ~unlabelled
        warnings.append(
            f"Left out {stray.sum():,} row(s) whose label in {column.name!r} is {listed(strays)}: "
            f"{places.describe(stray)}. To keep a label, list it under `classes`."
        )
    if rules.infer and not named:
        warnings += _doubts(column.name, keys)
    if len(keys) == 2:
        share = counts[keys[1]] / (counts[keys[0]] + counts[keys[1]])
        detail = f"bad is {classes[1]!r} ({share:.1%}), good is {classes[0]!r}"
    else:
        detail = f"{len(keys)} classes: {listed(classes)}"
    return Labels(classes, indices, detail, warnings)


def _given_classes(counts: Counter[str], rules: ColumnRules) -> list[str]:
    keys = [text_key(label) for label in rules.classes]
    if len(set(keys)) < len(keys):
        raise DataError("`classes` lists a label twice. Case and spacing do not tell labels apart.")
    if rules.bad is not None and keys[1:] != [text_key(rules.bad)]:
        raise DataError("With --bad, `classes` must list two labels: the good one, then the bad.")
    if rules.bad is None and tuple(keys[::-1]) in _GOOD_AND_BAD:
        raise DataError(
            f"`classes` lists the good label first, so it would take {keys[1]!r} for a default. "
            "Swap the two, or confirm it with --bad."
        )
    for key in keys:
        _require_label(key, counts, rules.target, "`classes`")
    return keys


def _found_classes(counts: Counter[str], rules: ColumnRules) -> list[str]:
    ranked = sorted(counts, key=lambda key: (-counts[key], key))
    if len(ranked) < 2:
        return ranked
    if rules.bad is not None:
        bad = text_key(rules.bad)
        _require_label(bad, counts, rules.target, "--bad")
        others = [key for key in ranked if key != bad]
        if not _rest_are_strays([others[0], bad], counts, rules):
            raise DataError(
                f"--bad names one label, but {rules.target!r} has several others: "
                f"{listed(others)}. Relabel them as good or bad, or name the two to keep with "
                "`classes = [good, bad]`, or leave out --bad to learn every class."
            )
        return [others[0], bad]
    for pair in _GOOD_AND_BAD:
        if all(key in counts for key in pair) and _rest_are_strays(list(pair), counts, rules):
            return list(pair)
    keys = ranked[:2] if _rest_are_strays(ranked[:2], counts, rules) else _several(counts, rules)
    if len(keys) == 2:
        _check_classes(keys, counts, rules)
        raise DataError(
            f"The labels in {rules.target!r} are {listed(sorted(keys))}, which do not say which "
            "is a bad loan. Name it with --bad."
        )
    return keys


def _rest_are_strays(pair: list[str], counts: Counter[str], rules: ColumnRules) -> bool:
    rest = [count for key, count in counts.items() if key not in pair]
    if not rest or not rules.infer:
        return not rest
    return max(rest) <= max(4, 0.01 * counts.total()) and sum(rest) <= 0.05 * counts.total()


def _several(counts: Counter[str], rules: ColumnRules) -> list[str]:
    """On a scale of numbers a rare grade is a class and a rare word is a slip."""
    numbers = {
        key: n.by_point for key in counts if (n := parse_number(key)) and n.by_point is not None
    }
    is_scale = sum(counts[key] for key in numbers) >= 0.95 * counts.total()
    keys = list(counts)
    if rules.infer and len(keys) <= MAX_CLASSES:
        fewest = 3 if is_scale else 5
        keys = [key for key in (numbers if is_scale else keys) if counts[key] >= fewest] or keys
    return sorted(keys, key=lambda key: (numbers.get(key, np.inf), key))


def _require_label(key: str, counts: Counter[str], target: str, asked_by: str) -> None:
    if key not in counts:
        raise DataError(
            f"No row of {target!r} has the label {key!r}, named by {asked_by}. "
            f"Its labels are {listed([label for label, _ in counts.most_common()]) or 'all empty'}."
        )


def _check_classes(keys: list[str], counts: Counter[str], rules: ColumnRules) -> None:
    needed = (
        f"Training needs at least {rules.min_rows} labelled rows, "
        f"with {rules.min_class_rows} or more of each of two classes."
    )
    if len(keys) < 2:
        found = f"only one class, {listed(keys)}" if keys else "no labels"
        raise DataError(f"The target {rules.target!r} has {found}. {needed}")
    if len(keys) > MAX_CLASSES:
        raise DataError(
            f"The target {rules.target!r} has {len(keys):,} different values, and the limit is "
            f"{MAX_CLASSES} classes. Give --target the column of outcomes."
        )
    if reserved := [key for key in keys if key in _RESERVED]:
        raise DataError(
            f"The target {rules.target!r} has a class called {reserved[0]!r}, a word that the "
            "service uses itself. Rename it, or leave it out by listing the others as `classes`."
        )
    if (rows := sum(counts[key] for key in keys)) < rules.min_rows:
        raise DataError(f"The table has {rows} labelled row(s). {needed}")
    second = sorted(keys, key=counts.__getitem__)[-2]
    if counts[second] < rules.min_class_rows:
        raise DataError(f"Only {counts[second]} row(s) have the label {second!r}. {needed}")


def _spellings(column: Column, keys: list[str]) -> tuple[str, ...]:
    """Each class as the table most often spells it, but 1 for 1.0."""
    cells = sorted(zip(column.counts.tolist(), column.texts, column.keys, strict=True))
    commonest = {key: " ".join(text.split()) for _, text, key in cells}
    return tuple(key if key == key.upper() and key.isascii() else commonest[key] for key in keys)


def _doubts(target: str, keys: list[str]) -> list[str]:
    if len(keys) > 2:
        return [
            f"The target {target!r} has {len(keys)} classes: {listed(keys)}. For good and bad "
            "loans only, name the two labels with `classes = [good, bad]`."
        ]
    words = set(name_words(target))
    if keys[1] != "bad" and words & _GOOD_NEWS and not words & {"not", "bad"}:
        return [
            f"The label {keys[1]!r} was taken for a bad loan, but the name {target!r} suggests "
            f"the opposite. Say which is bad with --bad {keys[0]} or --bad {keys[1]}."
        ]
    return []


def self_evident_bad(labels: Collection[str]) -> str | None:
    """Which of two labels means a default, where they say so themselves."""
    keys = {text_key(label) for label in labels}
    return next((bad for good, bad in _GOOD_AND_BAD if keys == {good, bad}), None)
