"""The target column: which labels are classes, which is bad, and which rows have no use."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from scarf_core.arrays import Ints
from scarf_core.errors import DataError
from scarf_core.formats import share
from scarf_core.labels import NOT_BOOKED
from scarf_core.schema import BAD, GOOD
from scarf_core.spelling import (
    MISSING_WORDS,
    TRUTHS,
    are_truths,
    label_key,
    listed,
    name_words,
    text_key,
)
from training.data.cells.column import Column, Places
from training.data.cells.number_text import parse_number
from training.data.inference.kinds import holds_truths, one_spelling_each
from training.data.limits import MAX_CLASSES
from training.data.rules import ColumnRules, OpenQuestionError

LEFT_OUT = -1
_GOOD_AND_BAD = (
    ("good", "bad"),
    *(
        (no, yes)
        for no in TRUTHS
        for yes in TRUTHS
        if TRUTHS[yes] > TRUTHS[no] and are_truths([no, yes])
    ),
)
_SLIPS = 4  # rows
_MOST_STRAYS = 0.1  # of the rarer class
_RESERVED = ("refer", NOT_BOOKED)
_GOOD_NEWS = frozenset({"good", "approved", "accepted", "repaid", "paid", "creditworthy"})


@dataclass(frozen=True)
class Labels:
    """`indices` has each row's class, or `LEFT_OUT`. The rest are as `Schema` has them."""

    classes: tuple[str, ...]
    indices: Ints
    detail: str
    warnings: list[str]
    synonyms: tuple[tuple[str, ...], ...]
    undecided: tuple[str, ...]


def read_labels(column: Column, rules: ColumnRules, places: Places) -> Labels:
    cells = [label_key(text) for text in column.texts]
    named = [label_key(label) for label in (*rules.classes, *rules.bads, *rules.goods)]
    if rules.infer and holds_truths(column):
        # A spelling that the user named outweighs the commonest.
        weights = [*column.counts.tolist(), *[len(column.index)] * len(named)]
        cells = one_spelling_each([*cells, *named], weights)[: len(cells)]
    counts: Counter[str] = Counter()
    for key, count in zip(cells, column.counts.tolist(), strict=True):
        counts[key] += count
    no_label = _gaps(counts, rules) - set(named)
    counts = Counter({key: count for key, count in counts.items() if key not in no_label})
    members = _members(counts, rules)
    keys = [labels[0] for labels in members]
    sizes = Counter({labels[0]: sum(counts[key] for key in labels) for labels in members})
    _check_classes(keys, sizes, rules)
    positions = {key: position for position, labels in enumerate(members) for key in labels}
    indices = np.array([positions.get(key, LEFT_OUT) for key in cells], np.int64)[column.index]
    classes = tuple(map(str, rules.classes)) or _spellings(column, cells, keys)

    warnings = []
    unlabelled = np.array([key in no_label for key in cells])[column.index]
    if unlabelled.any():
        warnings.append(
            f"Left out {unlabelled.sum():,} row(s) with no label in {column.name!r}: "
            f"{places.describe(unlabelled)}."
        )
    is_defined = bool(rules.bads and rules.goods)
    if strays := [key for key, _ in counts.most_common() if key not in positions]:
        stray = (indices == LEFT_OUT) & ~unlabelled
        if rules.infer and len(keys) == 2 and not (is_defined or rules.classes):
            _check_strays(strays, counts, members, rules.target)
        how = "name it with --bad or --good" if len(keys) == 2 else "list it under `classes`"
        warnings.append(
            f"Left out {stray.sum():,} row(s) whose label in {column.name!r} is {listed(strays)}: "
            f"{places.describe(stray)}. To keep a label, {how}."
        )
    if rules.infer and not named:
        warnings += _doubts(column.name, keys, sizes)
    if len(keys) == 2:
        good, bad = (listed([classes[at], *members[at][1:]]) for at in (GOOD, BAD))
        detail = f"bad is {bad} ({share(sizes[keys[BAD]] / sizes.total())}), good is {good}"
    else:
        detail = f"{len(keys)} classes: {listed(classes)}"
    synonyms = tuple(tuple(labels[1:]) for labels in members) if len(positions) > len(keys) else ()
    # A label on only a few rows is more likely a typing mistake than a status.
    undecided = sorted(key for key in strays[:MAX_CLASSES] if is_defined and counts[key] > _SLIPS)
    return Labels(classes, indices, detail, warnings, synonyms, tuple(undecided))


def _gaps(counts: Counter[str], rules: ColumnRules) -> set[str]:
    """A word such as "-" or "none" is a label where there would otherwise be only one."""
    if not rules.infer:
        return {""}
    real = [key for key, count in counts.most_common() if key and count > _SLIPS]
    is_lone = len(set(real) - MISSING_WORDS) == 1
    words = [key for key in real if key in MISSING_WORDS]
    return {"", *MISSING_WORDS} - set(words[:is_lone])


def _members(counts: Counter[str], rules: ColumnRules) -> list[list[str]]:
    """Each class's labels. The first gives it its name."""
    if rules.classes:
        return [[key] for key in _given_classes(counts, rules)]
    if not (rules.bads or rules.goods) or len(counts) < 2:
        return [[key] for key in _found_classes(counts, rules)]
    good, bad = named_labels(rules.goods, rules.bads, counts, rules.target)
    others = [key for key in _ranked(counts) if key not in (*good, *bad)]
    if not (good and bad):
        named, flag = ("bad", "good") if bad else ("good", "bad")
        if not others:
            raise DataError(f"--{named} names every label of {rules.target!r}, so none is {flag}.")
        if not _rest_are_strays([*good, *bad, others[0]], counts, rules):
            raise OpenQuestionError(
                f"Beside the {named} labels, {rules.target!r} has several others: "
                f"{listed(others)}. Name the {flag} ones with --{flag}, and the rest are left out.",
                rules.target,
                **{flag: tuple(others)},
            )
    return [good or others[:1], bad or others[:1]]


def named_labels(
    goods: Iterable[str | float | bool],
    bads: Iterable[str | float | bool],
    counts: Counter[str],
    target: str,
) -> tuple[list[str], list[str]]:
    """The keys of --good and --bad. A misspelt one would leave out its loans, so it is refused."""
    good, bad = ([*dict.fromkeys(map(label_key, labels))] for labels in (goods, bads))
    for flag, labels in (("--good", good), ("--bad", bad)):
        for key in labels:
            _require_label(key, counts, target, flag)
    if both := sorted(set(good) & set(bad)):
        raise DataError(f"--bad and --good both name {listed(both)}. Give each label to one.")
    return good, bad


def _ranked(counts: Counter[str]) -> list[str]:
    return sorted(counts, key=lambda key: (-counts[key], key))


def _given_classes(counts: Counter[str], rules: ColumnRules) -> list[str]:
    keys = [label_key(label) for label in rules.classes]
    if len(set(keys)) < len(keys):
        raise DataError("`classes` lists a label twice. Case and spacing do not tell labels apart.")
    for named, listed_as in ((rules.goods, keys[:-1]), (rules.bads, keys[1:])):
        if named and (len(keys) != 2 or [*map(label_key, named)] != listed_as):
            raise DataError("With --bad or --good, `classes` must be [good, bad], or be left out.")
    if not (rules.bads or rules.goods) and tuple(keys[::-1]) in _GOOD_AND_BAD:
        raise DataError(
            f"`classes` lists the good label first, so it would take {keys[1]!r} for a default. "
            "Swap the two, or confirm it with --bad."
        )
    for key in keys:
        _require_label(key, counts, rules.target, "`classes`")
    return keys


def _found_classes(counts: Counter[str], rules: ColumnRules) -> list[str]:
    if len(ranked := _ranked(counts)) < 2:
        return ranked
    for pair in _GOOD_AND_BAD:
        if all(key in counts for key in pair) and _rest_are_strays(list(pair), counts, rules):
            return list(pair)
    keys = ranked[:2] if _rest_are_strays(ranked[:2], counts, rules) else _several(counts, rules)
    if len(keys) == 2:
        _check_classes(keys, counts, rules)
        raise OpenQuestionError(
            f"The labels in {rules.target!r} are {listed(sorted(keys))}, which do not say which "
            "is a bad loan. Name it with --bad.",
            rules.target,
            bad=min(keys, key=counts.__getitem__),
        )
    return keys


def _rest_are_strays(pair: list[str], counts: Counter[str], rules: ColumnRules) -> bool:
    rest = [count for key, count in counts.items() if key not in pair]
    if not rest or not rules.infer:
        return not rest
    return max(rest) <= max(_SLIPS, 0.01 * counts.total()) and sum(rest) <= 0.05 * counts.total()


def _several(counts: Counter[str], rules: ColumnRules) -> list[str]:
    """The classes. Where the labels are numbers, a rare number is a class and a word is not."""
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


def _spellings(column: Column, cells: list[str], keys: list[str]) -> tuple[str, ...]:
    """Each class as the table most often spells it, but 1 for 1.0."""
    ranked = sorted(zip(column.counts.tolist(), column.texts, cells, strict=True))
    commonest = {key: " ".join(text.split()) for _, text, key in ranked if text_key(text) == key}
    is_plain = {key: key == key.upper() and key.isascii() for key in keys}
    return tuple(key if is_plain[key] else commonest.get(key, key) for key in keys)


def _doubts(target: str, keys: list[str], sizes: Counter[str]) -> list[str]:
    """Warnings about labels that the user has not named. It stops if they may be swapped."""
    if len(keys) > 2:
        return [
            f"The target {target!r} has {len(keys)} classes: {listed(keys)}. For good and bad "
            "loans only, name their labels with --good and --bad."
        ]
    good, bad = keys
    words, bad_rate = set(name_words(target)), sizes[bad] / sizes.total()
    is_good_news = bool(words & _GOOD_NEWS) and not words & {"not", "bad"}
    if bad == "bad" or not (is_good_news or bad_rate > 0.5):
        return []
    why = f"the column is named {target!r}"
    if bad_rate > 0.5:
        why = f"{share(bad_rate, 0)} of {target!r} has it"
    raise OpenQuestionError(
        f"The label {bad!r} usually means a bad loan, but {why}, so here it may mean one that was "
        f"repaid. Say which is bad with --bad {good} or --bad {bad}.",
        target,
        bad=good if bad_rate > 0.5 else bad,
    )


def _check_strays(
    strays: list[str], counts: Counter[str], members: list[list[str]], target: str
) -> None:
    """Rows with other labels are left out, and even a few could be a large share of defaults."""
    recurring = [key for key in strays if counts[key] > _SLIPS]
    rows = sum(counts[key] for key in recurring)
    if rows > _MOST_STRAYS * min(sum(counts[key] for key in labels) for labels in members):
        raise OpenQuestionError(
            f"{rows:,} rows of {target!r} have another label, {listed(recurring)}, and leaving "
            "them out could hide defaults. Name the labels of each class with --bad and --good. "
            "Only those that neither names are then left out.",
            target,
            good=tuple(members[GOOD]),
            bad=tuple(members[BAD]),
        )


def self_evident_bad(labels: Collection[str]) -> str | None:
    """Which of two labels means a default, where they say so themselves."""
    keys = {label_key(label) for label in labels}
    return next((bad for good, bad in _GOOD_AND_BAD if keys == {good, bad}), None)
