"""The lender's columns, and how an application's values become a coded row.

A coded row holds one float64 for each of `Schema.inputs`: a number as it is, a category as the
index of its level, and NaN for a gap. A category that is no level is `UNSEEN`, or less if a rule
names it, or `SEEN` if training had it and kept only its digest.
"""

import hashlib
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from scarf_core.errors import FeatureError
from scarf_core.sources import Sources, path_text
from scarf_core.spelling import TRUTHS, float32_forms, label_key, suggestion, text_key

UNSEEN, SEEN = -1.0, -0.5
GOOD, BAD = 0, 1  # class indices of a two-class model, and those of approve and decline
MAX_TEXT_LENGTH = 1000
DecimalMark = Literal[".", ","]
ExtraFields = Literal["refuse", "ignore"]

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

    Rules fail closed by what training had: the `digests` of categories that may be personal, the
    `known_numbers` of a column of numeric codes, and the `span` of a number that the model does not
    read. A derived feature with a `span` must also be defined, and not a division by zero.
    `doubtful_codes` are the special codes that were guessed, and might be amounts.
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
    digests: tuple[str, ...] = ()
    known_numbers: tuple[float, ...] = ()
    span: tuple[float, float] | None = None
    doubtful_codes: tuple[float, ...] = field(default=(), compare=False)

    @cached_property
    def _level_codes(self) -> dict[str, float]:
        codes = {level: float(index) for index, level in enumerate(self.levels)}
        codes |= {level: UNSEEN - place for place, level in enumerate(self.rule_levels, 1)}
        others = dict.fromkeys(("", *self.missing_markers), math.nan)
        for level, code in codes.items():
            if not level.isascii():  # release 1.1 kept invisible characters
                others.setdefault(text_key(level), code)
            if self.is_flag and level in TRUTHS:
                others |= {word: code for word, truth in TRUTHS.items() if truth == TRUTHS[level]}
            if len(level) == self.digits and level.isdigit():  # spreadsheets drop the zeros
                others[level.lstrip("0") or "0"] = code
        return others | codes

    @cached_property
    def _digests(self) -> frozenset[str]:
        return frozenset(self.digests)

    @cached_property
    def code_forms(self) -> dict[float, float]:
        return float32_forms(self.special_codes)

    def digest(self, key: str) -> str:
        padded = key.zfill(self.digits) if key.isdigit() else key
        return hashlib.blake2b(padded.encode(errors="replace"), digest_size=8).hexdigest()

    def _category(self, value: str | float | bool) -> float:
        code = self._level_codes.get(key := text_key(value), UNSEEN)
        return (
            SEEN if code == UNSEEN and self.digests and self.digest(key) in self._digests else code
        )

    def knows(self, word: str) -> bool:
        """Whether training or a rule has this category."""
        return self.kind == "category" and (code := self._category(word)) == code != UNSEEN

    def code(self, value: object) -> float:
        """The coded form of one JSON value."""
        if value is None:
            return math.nan
        if isinstance(value, str) and len(value) > MAX_TEXT_LENGTH:
            raise self._refusal(f"text of over {MAX_TEXT_LENGTH} characters")
        if self.kind == "category" and isinstance(value, str | bool):
            return self._category(value)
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
        return number if self.kind == "number" else self._category(value)

    def _finite(self, value: str | float) -> float:
        try:
            number = float(value)
        except (OverflowError, ValueError):
            number = math.inf
        if not math.isfinite(number):
            raise self._refusal("a number that is not finite")
        return self.code_forms.get(number, number)

    def _refusal(self, arrived: str) -> FeatureError:
        expected = "a finite number" if self.kind == "number" else "a category, as text or a code"
        return FeatureError(
            self.name,
            f"Feature {self.name!r} got {arrived}. Send {expected}, or null if it is missing.",
        )


@dataclass(frozen=True)
class Derived:
    name: str
    formula: str


@dataclass(frozen=True)
class Schema:
    """What a model reads and predicts.

    `classes` are the labels as the table spelt them, (good, bad) when there are two. `amount`
    names the number that per-loan costs scale with; it need not be a feature. `ignored` and
    `protected` columns are accepted, and the model never sees them. Among them, `date`, `group` and
    `loss` name those that held the loans' date, their borrower and what they lost, and
    `rule_inputs` are those that only rules and formulas read. `allowed_traits` are the columns that
    the lender allowed as features, although they may look like protected traits.

    Each of the `derived` fields is among the inputs, and follows those that it reads. `sources`
    pairs a column with its path in a nested application. Any value is expected in `open_columns`,
    which is None in versions that recorded no training values for their rules.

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
    derived: tuple[Derived, ...] = ()
    sources: tuple[tuple[str, str], ...] = ()
    extra_fields: ExtraFields = "refuse"
    open_columns: tuple[str, ...] | None = None
    missing_words: tuple[str, ...] = ()  # the lender's own, for columns that are no features

    @cached_property
    def inputs(self) -> tuple[Feature, ...]:
        """The columns of a coded row."""
        return (*self.model_inputs, *self.rule_inputs)

    @cached_property
    def model_inputs(self) -> tuple[Feature, ...]:
        """The features, then the amount if it is not among them."""
        if self.amount is None or any(f.name == self.amount for f in self.features):
            return self.features
        return (*self.features, Feature(self.amount, "number", missing_markers=self.missing_words))

    @cached_property
    def positions(self) -> dict[str, int]:
        return {feature.name: position for position, feature in enumerate(self.inputs)}

    @cached_property
    def formulas(self) -> dict[str, str]:
        return {field.name: field.formula for field in self.derived}

    @cached_property
    def sent(self) -> dict[str, Feature]:
        """The inputs that callers send, which are all but the derived ones."""
        return {f.name: f for f in self.inputs if f.name not in self.formulas}

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """Every name that an application may hold, and those of the derived fields."""
        return tuple(dict.fromkeys((*self.positions, *self.protected, *self.ignored, self.target)))

    @cached_property
    def nesting(self) -> Sources:
        return Sources(dict(self.sources), [n for n in self.columns if n not in self.formulas])

    def is_closed(self, feature: Feature) -> bool:
        """Whether a value that training never had is unknown to a rule."""
        if self.open_columns is None or feature.name in self.open_columns:
            return False
        return bool(feature.levels or feature.digests or feature.known_numbers)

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

    def flatten(self, document: dict[str, Any]) -> dict[str, Any]:
        """An application's values by column, without the extra fields that are to be ignored."""
        values, is_strict = document, self.extra_fields == "refuse"
        if self.sources and self.nesting.is_nested(document):
            values, extras = self.nesting.gather(document)
            for path in extras:
                # An input that is only at the top is misplaced, and is no extra field.
                is_input = len(path) == 1 and path[0] in self.positions and path[0] not in values
                if is_strict or is_input:
                    raise self._stray(path_text(path), is_nested=True)
        elif not (is_strict or self._named.issuperset(document)):
            values = {name: value for name, value in document.items() if name in self._named}
        # An object that shares the name of a column which nothing reads holds only extra fields.
        if not is_strict and (
            branches := {n for n in self._unread if type(values.get(n)) in (dict, list)}
        ):
            return {name: value for name, value in values.items() if name not in branches}
        return values

    def place_in(self, document: Mapping[str, Any], column: str) -> str:
        """Where a caller put a column, for a message."""
        return (
            dict(self.sources).get(column, column) if self.nesting.is_nested(document) else column
        )

    def code_row(self, values: Mapping[str, Any]) -> list[float]:
        """The coded row of flat values, with gaps for the derived fields.

        Raises `FeatureError` for a wrong name or kind.
        """
        sent, positions, numbers = self.sent, self.positions, self._number_positions
        row = [math.nan] * len(positions)
        for name, value in values.items():
            position = numbers.get(name)
            # The usual case, checked in place because a call for each value doubles the time.
            # Larger numbers take the general path: Python is slow to compare floats with big ints.
            if position is not None and type(value) in _NUMBERS and -(10**14) < value < 10**14:
                row[position] = float(value)
            elif (feature := sent.get(name)) is not None:
                row[positions[name]] = feature.code(value)
            elif name not in self._named or name in self.formulas:
                raise self._stray(name)
        return row

    def _stray(self, name: str, is_nested: bool = False) -> FeatureError:
        name, paths = name[:100], dict(self.sources) if is_nested else {}
        if name in self.formulas:
            return FeatureError(name, f"{name!r} is derived, and is worked out here. Leave it out.")
        if name in paths:
            return FeatureError(name, f"In a nested application, send {name!r} at {paths[name]}.")
        hint = suggestion(name, (paths.get(column, column) for column in self.sent))
        return FeatureError(name, f"The model has no feature {name!r}.{hint}")

    @cached_property
    def _number_positions(self) -> dict[str, int]:
        plain = (n for n, f in self.sent.items() if f.kind == "number" and not f.code_forms)
        return {name: self.positions[name] for name in plain}

    @cached_property
    def _named(self) -> frozenset[str]:
        return frozenset(self.columns)

    @cached_property
    def _unread(self) -> frozenset[str]:
        return self._named.difference(self.positions)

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
