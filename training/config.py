"""The TOML configuration, and how flags override it."""

import tomllib
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from scarf_core.certification.limits import Limits
from scarf_core.costs import Cost
from scarf_core.errors import SettingsError
from scarf_core.families.linear import Link
from scarf_core.reasons.reference import ReasonGroup
from scarf_core.schema import nearest_name
from training.settings import (
    Columns,
    CostSettings,
    FamilyName,
    ForestSettings,
    LinearSettings,
    Margin,
    Settings,
    Splits,
    Surrogate,
)
from training.tables import ColumnRules

LARGEST_FILE = 2**20


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


Number = Annotated[float, BeforeValidator(_not_boolean)]
Whole = Annotated[int, BeforeValidator(_not_boolean)]
Label = Annotated[str, BeforeValidator(lambda v: str(v) if isinstance(v, int | float) else v)]
Names = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class _Cost(_Section):
    fixed: Number = 0.0
    share: Number = 0.0

    def build(self) -> Cost:
        return Cost(self.fixed, self.share)


AnyCost = Annotated[_Cost, BeforeValidator(lambda v: v if isinstance(v, dict) else {"fixed": v})]


class _Costs(_Section):
    bad_approval: AnyCost | None = None
    good_decline: AnyCost | None = None
    review: AnyCost | None = None
    matrix: list[list[AnyCost]] | None = None
    amount: str | None = None

    def build(self) -> CostSettings:
        named = (self.bad_approval, self.good_decline, self.review)
        bad, good, review = (cost.build() if cost else None for cost in named)
        rows = [tuple(cost.build() for cost in row) for row in self.matrix or ()]
        return CostSettings(bad, good, review, None if self.matrix is None else tuple(rows))


class _Limits(_Section):
    max_error: Number | None = None
    max_bad_rate: Number | None = None
    max_good_decline_rate: Number | None = None
    max_referral_rate: Number | None = None
    confidence: Number | None = None


class _Forest(_Section):
    leaf_size: Whole | None = None
    columns: Columns | None = None
    nudge: Number | None = None
    masked_share: Number | None = None
    splits: Splits | None = None
    split_share: Number | None = None
    surrogate: Surrogate | None = None
    probe_step: Number | None = None
    probe_share: Number | None = None


class _Linear(_Section):
    link: Link | None = None
    margin: Margin | None = None
    rho: Number | None = None
    mu: Number | None = None
    beta: Number | None = None
    bias_limit: Number | None = None


class _Reason(_Section):
    features: Names = ()
    text: str | None = Field(None, min_length=1)


class Config(_Section):
    """The keys of the file. Those left out take the defaults of `Settings` and `ColumnRules`."""

    target: str | None = None
    bad: Label | None = None
    classes: tuple[Label, ...] = ()
    drop: Names = ()
    protected: Names = ()
    date: str | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    sheet: Label | None = None
    kinds: dict[str, Literal["number", "category", "date"]] = {}
    special_codes: dict[str, tuple[Number, ...]] = {}
    family: FamilyName | None = None
    robust_budget: Number | None = None
    robust_features: Names = ()
    preset: Literal["paper"] | None = None
    trees: Whole | None = None
    seed: Whole | None = None
    promote: bool = False
    costs: _Costs = _Costs()
    limits: _Limits = _Limits()
    forest: _Forest = _Forest()
    linear: _Linear = _Linear()
    reasons: dict[str, _Reason] = {}

    def rules(self) -> ColumnRules:
        if self.target is None:
            raise SettingsError("Name the column that holds the outcome with --target COLUMN.")
        return ColumnRules(**self._given(ColumnRules), amount=self.costs.amount)

    def settings(self) -> Settings:
        linear = self.linear.model_dump(exclude_none=True)
        sections: dict[str, Any] = {
            "costs": self.costs.build(),
            "limits": Limits(**self.limits.model_dump(exclude_none=True)),
            "forest": ForestSettings(**self.forest.model_dump(exclude_none=True)),
            "linear": LinearSettings(**linear) if linear else None,
            "reasons": tuple(
                ReasonGroup(code, reason.features or (code,), reason.text)
                for code, reason in self.reasons.items()
            ),
        }
        return Settings(**self._given(Settings) | sections)

    def _given(self, kind: type) -> dict[str, Any]:
        return self.model_dump(include={field.name for field in fields(kind)}, exclude_none=True)


def load_config(path: Path | None, flags: Mapping[str, object]) -> Config:
    """`flags` maps keys such as `costs.review` to values. None means that a flag was not given."""
    values = _read(path) if path else {}
    for key, value in flags.items():
        section, _, name = key.rpartition(".")
        table = values.setdefault(section, {}) if section else values
        if value is not None and isinstance(table, dict):
            table[name] = value
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        raise SettingsError(_explain(error.errors()[0], path)) from None


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
        if len(content) > LARGEST_FILE:
            raise SettingsError(f"{path} is over 1 MiB, too large for a configuration.")
        wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))
        text = content.decode("utf-16" if wide else "utf-8-sig")
        return tomllib.loads("\n".join(text.replace("\r\n", "\n").split("\r")))
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{path} is not valid TOML: {error}.") from None


def _explain(problem: Mapping[str, Any], path: Path | None) -> str:
    key = ".".join(str(part) for part in problem["loc"])
    if problem["type"] != "extra_forbidden":
        return f"The setting {key} is wrong. {problem['msg'].removeprefix('Value error, ')}."
    sections: dict[str, type[_Section]] = {
        "costs": _Costs,
        "limits": _Limits,
        "forest": _Forest,
        "linear": _Linear,
        "reasons.CODE": _Reason,
    }
    known = {name: name for name in (*Config.model_fields, *_Cost.model_fields)} | {
        name: f"{name} under [{section}]"
        for section, model in sections.items()
        for name in model.model_fields
    }
    nearest = known[nearest_name(str(problem["loc"][-1]), known) or ""]
    return f"{path} has the unknown key {key!r}. Did you mean {nearest}?"
