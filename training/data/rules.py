"""What the user says about a table's columns, and the error that asks for more."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import date as day
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, cast, get_args

from scarf_core.errors import DataError, SettingsError
from scarf_core.rules.formulas import in_working_order
from scarf_core.schema import DecimalMark, Derived, ExtraFields
from scarf_core.sources import Sources
from training.data.files.source import Layout
from training.data.names import NameIndex

Kind = Literal["number", "category", "date"]
EVERY_COLUMN = "*"


class OpenQuestionError(DataError):
    """A choice that the cells leave open. Training stops, and `scarf inspect` takes `guess`."""

    def __init__(self, message: str, column: str = "", **guess: Any) -> None:
        super().__init__(message)
        self.column, self.guess = column, guess


@dataclass(frozen=True)
class ColumnRules:
    """Whatever is left unsaid is inferred from the cells.

    `date` orders the loans. `amount` is the number that per-loan costs scale with. Two `classes`
    are (good, bad). `bad` and `good` take a label or several, and with both, rows of other labels
    are left out. With `infer` off, every column is a feature and every label a class.

    Only `features` may be features, if any are named. They and `drop` take patterns with `*`.
    `group` names the borrower, and `loss` the money that a loan lost. `applications` is a file of
    recent ones, which shows what is known when a loan is decided. `for_rules` are the columns that
    the credit policy names, which are kept for it even if the model never sees them.
    `incumbent` is the old score or decision, which the model is compared with. `servicing` is a
    file of the loans' days past due, in which each is named as in the column `loan_id`.

    A column that looks like a protected trait is protected unless `allow_traits` names it. The
    paper's preset and study turn `protect_traits` off.

    `derived` has the formula of each field that is worked out from others, and `sources` the path
    of each column in a nested request. Rules expect any value in `open_columns`.

    `model` is the file of the lender's own model, and `model_score` the column of the scores that
    it gave. It was fitted on no loan that was made after `fitted_until`. `model_levels` has each of
    its features, with the categories that it names.
    """

    target: str
    _: KW_ONLY
    bad: str | tuple[str, ...] | None = None
    good: str | tuple[str, ...] | None = None
    drop: tuple[str, ...] = ()
    protected: tuple[str, ...] = ()
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    special_codes: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    date: str | None = None
    amount: str | None = field(default=None, metadata={"section": "costs"})
    decimal: DecimalMark | None = None
    day_first: bool | None = None
    sheet: str | None = None
    classes: tuple[str, ...] = ()
    min_rows: int = 100
    min_class_rows: int = 10
    infer: bool = True
    features: tuple[str, ...] = ()
    group: str | None = None
    loss: str | None = field(default=None, metadata={"section": "costs"})
    applications: Path | None = None
    encoding: str | None = None
    no_header: bool = False
    for_rules: tuple[str, ...] = ()
    incumbent: str | None = None
    allow_traits: tuple[str, ...] = ()
    protect_traits: bool = True
    missing_words: tuple[str, ...] = ()
    derived: Mapping[str, str] = field(default_factory=dict)
    sources: Mapping[str, str] = field(default_factory=dict)
    extra_fields: ExtraFields = "refuse"
    open_columns: tuple[str, ...] = ()
    servicing: Path | None = None
    loan_id: str | None = None
    model: Path | None = None
    model_score: str | None = None
    fitted_until: day | None = None
    model_levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_decimal(self.decimal)
        check_encoding(self.encoding)
        _ = self.derived_fields
        if self.extra_fields not in get_args(ExtraFields):
            raise SettingsError("extra_fields is either 'refuse' or 'ignore'.")
        for name, kind in self.kinds.items():
            if kind not in get_args(Kind):
                raise SettingsError(
                    f"[kinds] gives {name!r} the kind {kind!r}. Use number, category or date."
                )

    @property
    def bads(self) -> tuple[str, ...]:
        return _several(self.bad)

    @property
    def goods(self) -> tuple[str, ...]:
        return _several(self.good)

    @cached_property
    def derived_fields(self) -> tuple[Derived, ...]:
        return in_working_order(self.derived)

    @property
    def layout(self) -> Layout:
        return Layout(self.sheet, self.encoding, self.no_header, missing_words=self.missing_words)

    def spelt_as(self, names: Sequence[str]) -> "ColumnRules":
        """The same rules, with every column named as the table names it."""
        for name in filter(NameIndex(names).find, self.derived):
            raise SettingsError(
                f"[derived] names {name!r}, which is already a column of the table. Give the field "
                "another name, or take the column out of the table."
            )
        index = NameIndex([*names, *self.derived])
        find = index.require
        target = find(self.target, "--target")

        def matching(patterns: tuple[str, ...], flag: str) -> tuple[str, ...]:
            # A pattern may cover the target by the way.
            found = (
                name
                for pattern in patterns
                for name in index.matching(pattern, flag)
                if name != target or index.find(pattern)
            )
            return tuple(dict.fromkeys(found))

        drop, features = matching(self.drop, "--drop"), matching(self.features, "--feature")
        # A column that is named exactly is not caught by the other flag's pattern.
        kept = {*map(index.find, self.features)} - {*map(index.find, self.drop)}
        rules = replace(
            self,
            target=target,
            drop=tuple(name for name in drop if name not in kept),
            features=features or ((target,) if self.features else ()),
            group=None if self.group is None else find(self.group, "--group"),
            loss=None if self.loss is None else find(self.loss, "the costs' loss"),
            incumbent=None if self.incumbent is None else find(self.incumbent, "--incumbent"),
            model_score=self.model_score and find(self.model_score, "--model-score"),
            loan_id=None if self.loan_id is None else find(self.loan_id, "--loan-id"),
            protected=tuple(dict.fromkeys(find(name, "--protected") for name in self.protected)),
            allow_traits=tuple(
                dict.fromkeys(find(name, "--allow-trait") for name in self.allow_traits)
            ),
            kinds={find(name, "[kinds]"): kind for name, kind in self.kinds.items()},
            special_codes={
                name if name == EVERY_COLUMN else find(name, "[special_codes]"): codes
                for name, codes in self.special_codes.items()
            },
            date=None if self.date is None else find(self.date, "--date"),
            amount=None if self.amount is None else find(self.amount, "the costs' amount"),
            sources={find(name, "[sources]"): path for name, path in self.sources.items()},
            open_columns=matching(self.open_columns, "--open-column"),
        )
        if len(rules.sources) < len(self.sources):
            spellings = [find(name, "[sources]") for name in self.sources]
            twice = max(spellings, key=spellings.count)
            raise SettingsError(f"[sources] gives {twice!r} two paths. Keep one.")
        Sources(rules.sources, names)
        rules._refuse_clashes()
        return rules

    def _refuse_clashes(self) -> None:
        unlike_target = (*self.drop, *self.protected, self.date, self.amount, self.group, self.loss)
        if self.model_score in (self.target, self.date or self.target, *self.derived):
            raise SettingsError(
                "--model-score needs a column of its own, with your model's scores."
            )
        if self.target in unlike_target:
            raise SettingsError(
                f"{self.target!r} is the target, so it cannot also be dropped, protected, "
                "the date, the amount, the group or the loss."
            )
        as_read = (self.target, self.date, self.group, self.loss, self.incumbent)
        for name in self.derived.keys() & {
            *as_read,
            *self.kinds,
            *self.special_codes,
            *self.sources,
        }:
            raise SettingsError(
                f"{name!r} is a derived field, so it cannot be the target, the date, the group, "
                "the loss or the incumbent, nor have a kind, special codes or a source."
            )
        if both := [name for name in self.allow_traits if name in self.protected]:
            raise SettingsError(
                f"{both[0]!r} is both protected and allowed as a trait. To make it a feature, take "
                "it out of --protected, or out of `protected` in the configuration."
            )
        if self.group is not None and self.group in (self.date, self.amount, self.loss):
            raise SettingsError(
                f"{self.group!r} is the date, the amount or the loss, so it cannot also be the "
                "group. Give --group the column that tells borrowers apart."
            )
        others = (self.target, *self.protected, self.date, self.amount, self.group, self.loss)
        if self.incumbent is not None and self.incumbent in others:
            raise SettingsError(
                f"{self.incumbent!r} is the incumbent, so it cannot also be the target, protected, "
                "the date, the amount, the group or the loss."
            )
        roles = (self.target, self.date, self.amount, self.loss, self.incumbent, *self.derived)
        if self.loan_id is not None and self.loan_id in roles:
            raise SettingsError(
                f"{self.loan_id!r} is the loans' id, so it cannot also be the target, the date, "
                "the amount, the loss, the incumbent or a derived field."
            )
        if self.loss is not None and self.amount in (None, self.loss):
            raise SettingsError("The costs' loss needs their amount, in a column of its own.")
        if self.amount is not None and (
            self.amount in (*self.protected, self.date)
            or self.kinds.get(self.amount, "number") != "number"
        ):
            raise SettingsError(
                f"{self.amount!r} is the costs' amount, so it must be a number column "
                "that is neither protected nor the date."
            )


def check_decimal(decimal: str | None) -> DecimalMark | None:
    if decimal not in (None, *get_args(DecimalMark)):
        raise SettingsError(f"--decimal got {decimal!r}. Use '.' or ','.")
    return cast(DecimalMark | None, decimal)


def check_encoding(encoding: str | None) -> None:
    try:
        "a".encode("ascii" if encoding is None else encoding)
    except (LookupError, ValueError):
        raise SettingsError(
            f"--encoding got {encoding!r:.50}, which is not the name of one. Use a name such as "
            "utf-8, cp1252, cp1251, gbk or shift_jis."
        ) from None


def _several(labels: str | tuple[str, ...] | None) -> tuple[str, ...]:
    if isinstance(labels, tuple | list):
        return tuple(labels)
    return () if labels is None else (labels,)
