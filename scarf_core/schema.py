"""The lender's columns, and how an application's values become a coded row.

A coded row holds one float64 for each of `Schema.inputs`: a number as it is, a category as the
index of its level (`UNSEEN` for any other, or less if a rule names it), and NaN for a gap.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from scarf_core.errors import FeatureError
from scarf_core.spelling import TRUTHS, label_key, suggestion, text_key

UNSEEN = -1.0
GOOD, BAD = 0, 1  # class indices of a two-class model, and those of approve and decline
MAX_TEXT_LENGTH = 1000
DecimalMark = Literal[".", ","]

_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
COMMA_NUMBER = re.compile(r"[+-]?([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d+)?", re.ASCII)
_JSON_KINDS = {bool: "a boolean", list: "a list", dict: "an object", str: "text"}
_NUMBERS = (int, float)


@dataclass(frozen=True)
class Feature:
    """One input column.

    `levels` and `missing_markers` are in `text_key` spelling. `special_codes` are numbers that
    stand for a state, not an amount. `missing_markers` are the words that meant "missing" in the
    training table. `direction` is 1 if the lender declared that risk never falls as the number
    rises, and -1 if it never rises. `rule_levels` are further categories, which only rules know.

    The rest is how that table wrote the column, and is absent from versions of release 1.0. A flag
    takes every spelling of true and false. `digits` is the length to which codes were padded with
    zeros, and `unit` the word or percent sign that followed the numbers. Percentages that
    were `mostly_over_one` can be told from fractions.
    """

    name: str
    kind: Literal["number", "category"]
    levels: tuple[str, ...] = ()
    special_codes: tuple[float, ...] = ()
    missing_markers: tuple[str, ...] = ()
    direction: Literal[-1, 0, 1] = 0
    is_flag: bool = False
    digits: int = 0
    decimal: DecimalMark | None = field(default=None, compare=False)
    unit: str | None = field(default=None, compare=False)
    mostly_over_one: bool = field(default=False, compare=False)
    rule_levels: tuple[str, ...] = ()

    @cached_property
    def _level_codes(self) -> dict[str, float]:
        codes = {level: float(index) for index, level in enumerate(self.levels)}
        codes |= {level: UNSEEN - place for place, level in enumerate(self.rule_levels, 1)}
        others = dict.fromkeys(("", *self.missing_markers), math.nan)
        for level, code in codes.items():
            if self.is_flag and level in TRUTHS:
                others |= {word: code for word, truth in TRUTHS.items() if truth == TRUTHS[level]}
            if len(level) == self.digits and level.isdigit():  # spreadsheets drop the zeros
                others[level.lstrip("0") or "0"] = code
        return others | codes

    def code(self, value: object) -> float:
        """The coded form of one JSON value."""
        if value is None:
            return math.nan
        if isinstance(value, str) and len(value) > MAX_TEXT_LENGTH:
            raise self._refusal(f"text of over {MAX_TEXT_LENGTH} characters")
        if self.kind == "category" and isinstance(value, str | bool):
            return self._level_codes.get(text_key(value), UNSEEN)
        if self.is_flag and isinstance(value, str | bool) and text_key(value) in TRUTHS:
            return float(TRUTHS[text_key(value)])
        if isinstance(value, str):
            if self.decimal == "," and COMMA_NUMBER.fullmatch(value.strip()):
                return self._finite(value.replace(".", "").replace(",", "."))
            if _PLAIN_NUMBER.fullmatch(value.strip()):
                return self._finite(value)
            if text_key(value) in self.missing_markers and text_key(value) != "nan":
                return math.nan
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise self._refusal(_JSON_KINDS.get(type(value), "another kind of value"))
        number = self._finite(value)
        return number if self.kind == "number" else self._level_codes.get(text_key(value), UNSEEN)

    def _finite(self, value: str | float) -> float:
        try:
            number = float(value)
        except (OverflowError, ValueError):
            number = math.inf
        if not math.isfinite(number):
            raise self._refusal("a number that is not finite")
        return number

    def _refusal(self, arrived: str) -> FeatureError:
        expected = "a finite number" if self.kind == "number" else "a category, as text or a code"
        return FeatureError(
            self.name,
            f"Feature {self.name!r} got {arrived}. Send {expected}, or null if it is missing.",
        )


@dataclass(frozen=True)
class Schema:
    """What a model reads and predicts.

    `classes` are the labels as the table spelt them, (good, bad) when there are two. `amount`
    names the number that per-loan costs scale with; it need not be a feature. `ignored` and
    `protected` columns are accepted, and the model never sees them. Among them, `date`, `group` and
    `loss` name those that held the loans' date, their borrower and what they lost, and
    `rule_inputs` are those that the credit policy reads. `allowed_traits` are the columns that the
    lender allowed as features, although they may look like protected traits.

    `synonyms` has each class's further labels, and `undecided` the labels that the lender's
    definition of default leaves out. `day_first` and `encoding` are how the table was read.
    """

    features: tuple[Feature, ...]
    target: str
    classes: tuple[str, ...]
    ignored: tuple[str, ...] = ()
    protected: tuple[str, ...] = ()
    amount: str | None = None
    date: str | None = None
    group: str | None = None
    loss: str | None = None
    synonyms: tuple[tuple[str, ...], ...] = ()
    undecided: tuple[str, ...] = ()
    day_first: bool | None = field(default=None, compare=False)
    encoding: str | None = field(default=None, compare=False)
    rule_inputs: tuple[Feature, ...] = ()
    allowed_traits: tuple[str, ...] = ()

    @cached_property
    def inputs(self) -> tuple[Feature, ...]:
        """The columns of a coded row."""
        return (*self.model_inputs, *self.rule_inputs)

    @cached_property
    def model_inputs(self) -> tuple[Feature, ...]:
        """The features, then the amount if it is not among them."""
        if self.amount is None or any(f.name == self.amount for f in self.features):
            return self.features
        return (*self.features, Feature(self.amount, "number"))

    @cached_property
    def positions(self) -> dict[str, int]:
        return {feature.name: position for position, feature in enumerate(self.inputs)}

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """Every name that an application may hold."""
        return tuple(dict.fromkeys((*self.positions, *self.protected, *self.ignored, self.target)))

    @property
    def is_binary(self) -> bool:
        return len(self.classes) == 2

    @cached_property
    def actions(self) -> tuple[str, ...]:
        """Decision names: one for each class, then `refer`."""
        return (*(("approve", "decline") if self.is_binary else self.classes), "refer")

    def class_index(self, label: str | float | bool) -> int | None:
        """Which class a label names, if any."""
        return self._class_indices.get(label_key(label))

    def has_classes_of(self, other: "Schema") -> bool:
        """Whether the other's labels name these classes, in the same order."""
        return list(map(self.class_index, other.classes)) == list(range(len(self.classes)))

    def is_undecided(self, label: str | float | bool) -> bool:
        return label_key(label) in self.undecided

    def code_row(self, values: Mapping[str, Any]) -> list[float]:
        """The coded row of one application. Raises `FeatureError` for a wrong name or kind."""
        inputs, positions, numbers = self.inputs, self.positions, self._number_positions
        row = [math.nan] * len(inputs)
        for name, value in values.items():
            position = numbers.get(name)
            # The usual case, checked in place because a call for each value doubles the time.
            # Larger numbers take the general path: Python is slow to compare floats with big ints.
            if position is not None and type(value) in _NUMBERS and -(10**14) < value < 10**14:
                row[position] = float(value)
            elif (position := positions.get(name)) is not None:
                row[position] = inputs[position].code(value)
            elif name not in self._unread:
                raise FeatureError(
                    name[:100],
                    f"The model has no feature {name[:100]!r}.{suggestion(name, positions)}",
                )
        return row

    @cached_property
    def _number_positions(self) -> dict[str, int]:
        return {f.name: at for at, f in enumerate(self.inputs) if f.kind == "number"}

    @cached_property
    def _unread(self) -> frozenset[str]:
        return frozenset((self.target, *self.ignored, *self.protected))

    @cached_property
    def _class_indices(self) -> dict[str, int]:
        indices = {label_key(label): index for index, label in enumerate(self.classes)}
        others = {key: at for at, keys in enumerate(self.synonyms[: len(indices)]) for key in keys}
        # Where true means repaid, a reporter's 1 may still mean a default, so it is not guessed.
        if [TRUTHS.get(key) for key in indices] == [False, True]:
            others = {
                w: int(truth) for w, truth in TRUTHS.items() if w not in self.undecided
            } | others
        return others | indices
