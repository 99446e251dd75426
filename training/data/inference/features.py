"""One training column as a `Feature` and its coded values."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from scarf_core.arrays import Floats
from scarf_core.errors import DataError, SettingsError
from scarf_core.formats import share_in_words
from scarf_core.schema import MAX_TEXT_LENGTH, UNSEEN, Feature
from scarf_core.spelling import listed, text_key
from training.data.cells.column import Column, Places
from training.data.cells.numbers import (
    AMBIGUITY,
    OTHER_MARK,
    DecimalEvidence,
    NumberCells,
    read_numbers,
)
from training.data.cells.units import MIXED_UNITS, are_few, in_other_units
from training.data.inference.gap_words import gap_words, given_words
from training.data.inference.kinds import (
    FEW_VALUES,
    holds_truths,
    one_spelling_each,
    padded_length,
    words_for_missing,
)
from training.data.inference.special_codes import find_special_codes
from training.data.rules import EVERY_COLUMN, ColumnRules, OpenQuestionError

_KINDS = "If that is wrong, give it a kind in [kinds]."


@dataclass(frozen=True)
class CodedColumn:
    feature: Feature
    values: Floats
    warnings: list[str] = field(default_factory=list)
    gap_words: Collection[str] = ()  # those that its cells held

    @property
    def detail(self) -> str:
        feature = self.feature
        parts = [f"{len(feature.levels):,} levels"] if feature.kind == "category" else []
        if feature.special_codes:
            parts.append("special codes " + ", ".join(f"{c:.15g}" for c in feature.special_codes))
        if missing := np.isnan(self.values).mean():
            written = f" ({listed(sorted(self.gap_words))})" if self.gap_words else ""
            parts.append(f"{share_in_words(missing)} missing{written}")
        return "; ".join(parts)


def code_numbers(
    column: Column,
    cells: NumberCells,
    rules: ColumnRules,
    decimals: DecimalEvidence,
    places: Places,
) -> CodedColumn:
    name, warnings = column.name, []
    if is_flag := holds_truths(column):
        cells = cells.with_truths(column)
    if words := words_for_missing(column, cells):
        cells = read_numbers(column, words)
        warnings.append(f"In the number column {name!r}, {listed(words)} was read as missing.")
    unreadable = cells.unreadable[column.index]
    if unreadable.sum() > column.counts[cells.readable].sum():
        raise DataError(
            f"Column {name!r} must hold numbers, but most of it is text or not finite: "
            f"{places.describe(unreadable)}. Correct it, or name another column."
        )
    warnings += _stray_unit_warnings(column, cells, places)
    if unreadable.any():
        warnings.append(
            f"The number column {name!r} has {unreadable.sum():,} cell(s) with no finite number, "
            f"read as missing: {places.describe(unreadable)}."
        )
    if (mark := decimals.mark(name, cells)) is None:
        where = places.describe(cells.ambiguous[column.index])
        raise OpenQuestionError(f"Column {name!r}, {where}, has {AMBIGUITY}", name, decimal=".")
    if rules.decimal and cells.contradict(mark):
        where = places.describe(cells.ambiguous[column.index])
        raise DataError(f"Column {name!r}, {where}, has {OTHER_MARK}")
    if cells.ambiguous.any() and decimals.contradicts(name, mark):
        warnings.append(
            f"The cells mostly show another decimal mark than the {mark!r} that was given, "
            f"which was used for {name!r}, {places.describe(cells.ambiguous[column.index])}."
        )
    if name not in rules.kinds and padded_length(column):
        warnings.append(f"Column {name!r} is padded with zeros, and was read as amounts. {_KINDS}")
    if (odd := in_other_units(column, cells)).any():
        found = f"Column {name!r}, {places.describe(odd[column.index])}, has {MIXED_UNITS}"
        if not are_few(column, cells, odd):
            raise DataError(f"{found} Or leave it out with --drop.")
        warnings.append(f"{found} Those cells were read as missing.")
        cells = replace(cells, with_percent=cells.with_percent & ~odd)
    warnings += unit_warnings(name, cells)
    values = np.where(odd, np.nan, cells.values(mark))[column.index]
    given = rules.special_codes.get(name, rules.special_codes.get(EVERY_COLUMN))
    codes = find_special_codes(values) if given is None else tuple(sorted({*map(float, given)}))
    feature = Feature(
        name,
        "number",
        special_codes=codes,
        missing_markers=tuple(sorted(cells.markers | given_words(rules))),
        is_flag=is_flag,
        decimal=decimals.to_remember(name, cells),
        unit="%" if cells.with_percent.any() else cells.unit,
        mostly_over_one=bool(np.sum(abs(values) > 1) > np.sum(abs(values) > 0) / 2),
    )
    return CodedColumn(feature, values, warnings, cells.markers)


def code_losses(
    column: Column,
    cells: NumberCells,
    rules: ColumnRules,
    decimals: DecimalEvidence,
    places: Places,
) -> Floats:
    """A cell that cannot be read is refused, since a loss taken for 0 would flatter the book."""
    if (unreadable := cells.unreadable[column.index]).any():
        raise DataError(
            f"The loss column {column.name!r} has something other than a number: "
            f"{places.describe(unreadable)}. Write what was lost, or leave the cell empty."
        )
    if (odd := in_other_units(column, cells)[column.index]).any():
        raise DataError(
            f"The loss column {column.name!r}, {places.describe(odd)}, has {MIXED_UNITS}"
        )
    return code_numbers(column, cells, rules, decimals, places).values


def unit_warnings(name: str, cells: NumberCells) -> list[str]:
    if cells.with_percent.any():
        is_mixed = (cells.readable & ~cells.with_percent & (cells.by_point != 0)).any()
        others = " Its numbers without a percent sign were read as they stand." * bool(is_mixed)
        return [f"Column {name!r} holds percentages, read so that 5% is 5 and not 0.05.{others}"]
    if cells.unit:
        return [f"The unit after each number in {name!r} was ignored."]
    return []


def _stray_unit_warnings(column: Column, cells: NumberCells, places: Places) -> list[str]:
    if cells.unit or not cells.with_unit.any():
        return []
    return [
        f"Column {column.name!r} has a unit after only some of its numbers, or several units, so "
        f"those were not read as numbers: {places.describe(cells.with_unit[column.index])}. "
        "Write them all in one unit."
    ]


def code_categories(
    column: Column,
    cells: NumberCells,
    rules: ColumnRules,
    places: Places,
    among_numbers: Collection[str] = (),
) -> CodedColumn:
    """`among_numbers` are the words with which the table's number columns write a gap."""
    name, warnings = column.name, []
    if rules.special_codes.get(name):
        raise SettingsError(
            f"[special_codes] names {name!r}, which holds categories. Only numbers have codes."
        )
    too_long = np.array([len(text) > MAX_TEXT_LENGTH for text in column.texts])
    keys = ["" if long else key for key, long in zip(column.keys, too_long, strict=True)]
    if is_flag := holds_truths(column):
        keys = one_spelling_each(keys, column.counts.tolist())
    named = set(map(text_key, rules.model_levels.get(name, ())))
    gaps = (gap_words(name, set(keys), is_flag, among_numbers) - named) | given_words(rules)
    levels = tuple(sorted(set(keys) - {"", *gaps}))
    codes = {level: float(position) for position, level in enumerate(levels)}
    if too_long.any():
        warnings.append(
            f"Column {name!r} has text of over {MAX_TEXT_LENGTH} characters, read as missing: "
            f"{places.describe(too_long[column.index])}."
        )
    digits = padded_length(column)
    if name not in rules.kinds:
        warnings += _category_doubts(column, cells, digits, places)
    slips = np.array([key[-1:] in (".", ",", ";") and key[:-1] in codes for key in keys])
    if slips.any():
        warnings.append(
            f"Column {name!r} has categories that differ from another only by a final stop or "
            f"comma, and were kept apart: {places.describe(slips[column.index])}."
        )
    values = np.array([codes.get(key, np.nan) for key in keys])[column.index]
    feature = Feature(
        name,
        "category",
        levels,
        missing_markers=tuple(sorted(gaps)),
        is_flag=is_flag,
        digits=digits,
    )
    if unseen := sorted(key for key in named if feature.code(key[:MAX_TEXT_LENGTH]) == UNSEEN):
        feature = replace(feature, levels=(*levels, *unseen))
    return CodedColumn(feature, values, warnings, gaps.intersection(keys))


def _category_doubts(column: Column, cells: NumberCells, digits: int, places: Places) -> list[str]:
    """Warnings for a column of categories that was nearly read as numbers or dates."""
    name, numbers = column.name, cells.readable | cells.with_unit
    if numbers.sum() > FEW_VALUES and cells.unreadable.any():
        strays = min(cells.readable, cells.unreadable, key=lambda mask: column.counts[mask].sum())
        return _stray_unit_warnings(column, cells, places) or [
            f"Column {name!r} mixes numbers with text, so it was not read as numbers: "
            f"{places.describe(strays[column.index])}. Correct it, or set it in [kinds]."
        ]
    if digits and numbers.sum() > FEW_VALUES:
        return [f"Column {name!r} is padded with zeros, and was read as codes. {_KINDS}"]
    if column.is_text and 3 < len(column.distinct) < len(column.index) / 2:
        with_year = column.matches(r"(.{0,11}\D)?(19|20)\d\d(\D.{0,11})?") & ~cells.readable
        if column.counts[with_year].sum() > 0.8 * column.counts[~cells.missing].sum():
            return [
                f"Column {name!r} seems to hold dates in a form that is not read, and was taken "
                "for categories. Write them as year-month-day, or --drop it."
            ]
    return []
