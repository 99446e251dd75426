"""The TOML file, whose keys are the fields of `ColumnRules` and `Settings`, and flags over it."""

import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields, is_dataclass, replace
from datetime import date, datetime
from functools import cache
from io import StringIO
from pathlib import Path
from types import UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NewType,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

from charset_normalizer import from_bytes
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    create_model,
)

from scarf_core.certification.limits import Limits
from scarf_core.costs import Cost
from scarf_core.errors import SettingsError
from scarf_core.grades import Grade
from scarf_core.model import ReasonGroup
from scarf_core.policy.cutoffs import Cutoffs
from scarf_core.rules.rulebook import CreditPolicy, Rule
from scarf_core.spelling import nearest_name
from training.cost_flags import COST_KEYS
from training.data import ColumnRules
from training.data.files.source import Layout
from training.data.files.target import no_target
from training.settings import Settings

LARGEST_FILE = 2**20
Table = TypeVar("Table", Limits, Cutoffs)
Label = NewType("Label", str)  # text that may be written as a number
_Labels = NewType("_Labels", tuple[Label, ...])  # one label, or a list
_FOR_PROGRAMS_ONLY = (
    "min_rows",
    "min_class_rows",
    "infer",
    "for_rules",
    "protect_traits",
    "model_levels",
)
# Keys that stand in the table of the settings that use them.
_SECTION_OF = {
    f.name: f.metadata["section"] for f in (*fields(ColumnRules), *fields(Settings)) if f.metadata
}
_ALSO_AT_THE_TOP = ("stress", "loss", "loss_given_default")


@dataclass(frozen=True)
class Config:
    """The settings that the file and the flags gave. The others take their defaults.

    `written` has the keys that each table of the file was given, such as those of `limits`.
    """

    given: dict[str, Any]
    written: dict[str, list[str]] = field(default_factory=dict)

    def over(self, section: str, earlier: Table) -> Table:
        """An earlier table of settings, with the keys that were given now."""
        changes = {key: getattr(self.given[section], key) for key in self.written.get(section, ())}
        return replace(earlier, **changes)

    def cutoffs_over(self, earlier: Cutoffs) -> Cutoffs:
        """An empty `[cutoffs]` removes them."""
        return Cutoffs() if self.written.get("cutoffs") == [] else self.over("cutoffs", earlier)

    @property
    def promote(self) -> bool:
        return bool(self.given.get("promote"))

    def rules(self, table: Path | None = None) -> ColumnRules:
        if "target" not in self.given:
            raise no_target(table, Layout.of(self.given))
        policy = CreditPolicy(**self._fields_of(CreditPolicy))
        return ColumnRules(
            **self._fields_of(ColumnRules),
            for_rules=policy.columns,
            protect_traits="preset" not in self.given,
        )

    def settings(self) -> Settings:
        return Settings(**self._fields_of(Settings))

    def _fields_of(self, kind: type) -> dict[str, Any]:
        return {f.name: self.given[f.name] for f in fields(kind) if f.name in self.given}


def load_config(path: Path | None, flags: Mapping[str, object]) -> Config:
    """`flags` are named like `cost_review` or like `costs.review`. None means not given."""
    values = read_toml(path) if path else {}
    at_the_top = {name: values.pop(name) for name in _ALSO_AT_THE_TOP if name in values}
    for flag, value in (*at_the_top.items(), *flags.items()):
        section, _, name = key_of(flag).rpartition(".")
        if value is not None:
            table = values.setdefault(section, {}) if section else values
            if isinstance(table, dict):
                table[name] = value
    _read_template(values.get("notice"), path.parent if path else Path())
    for name, section in _SECTION_OF.items():
        if isinstance(values.get(section), dict) and name in values[section]:
            values[f"{section}.{name}"] = values[section].pop(name)
    try:
        given = _given(_file_model().model_validate(values))
    except ValidationError as error:
        raise SettingsError(_explain(error.errors()[0], path)) from None
    written = {name: list(table) for name, table in values.items() if isinstance(table, dict)}
    return Config({key.rpartition(".")[2]: value for key, value in given.items()}, written)


def key_of(flag: str) -> str:
    if flag in COST_KEYS:
        return f"costs.{COST_KEYS[flag]}"
    if flag in _SECTION_OF:
        return f"{_SECTION_OF[flag]}.{flag}"
    if flag in get_type_hints(Cutoffs):
        return f"cutoffs.{flag}"
    return f"limits.{flag}" if flag in get_type_hints(Limits) else flag


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _year_month_day(value: object) -> object:
    """pydantic would take 20260331 for seconds since 1970."""
    if not re.match(r"\d{4}-\d\d-\d\d", str(value)):
        raise ValueError("Write the date as year-month-day, such as 2026-03-31")
    return value.date() if isinstance(value, datetime) else value


def _whole_rule(value: object) -> object:
    needed = "code", "when", "action", "text"
    # A key that is misspelt gets a better message further on.
    if isinstance(value, dict) and value.keys() - {"final"} < set(needed):
        absent = next(key for key in needed if key not in value)
        raise ValueError(f"A rule needs code, when, action and text, and this one has no {absent}")
    return asdict(value) if isinstance(value, Rule) else value


# How people may write each type, beyond what pydantic takes.
_SHORTHANDS: dict[Any, Callable[[Any], object]] = {
    float: _not_boolean,
    int: _not_boolean,
    Label: lambda value: str(value) if isinstance(value, int | float) else value,
    tuple[str, ...]: lambda value: [value] if isinstance(value, str) else value,
    date: _year_month_day,
    Rule: _whole_rule,
    tuple[Rule, ...]: _listed,
    tuple[Grade, ...]: _listed,
    Cost: lambda value: value if isinstance(value, dict) else {"fixed": value},
}


@dataclass(frozen=True)
class _Reason:
    """A `ReasonGroup` as it is written, under its code."""

    features: tuple[str, ...] = ()
    text: str | None = None


def _reason_groups(written: dict[str, _Reason]) -> tuple[ReasonGroup, ...]:
    if empty := [code for code, reason in written.items() if reason.text == ""]:
        raise ValueError(f"reasons.{empty[0]}.text cannot be empty")
    return tuple(ReasonGroup(code, r.features or (code,), r.text) for code, r in written.items())


@cache
def _file_model() -> type[BaseModel]:
    keys = {
        f"{_SECTION_OF[name]}.{name}" if name in _SECTION_OF else name: hint
        for name, hint in (get_type_hints(ColumnRules) | get_type_hints(Settings)).items()
        if name not in _FOR_PROGRAMS_ONLY
    }
    labels = {"bad": _Labels, "good": _Labels, "sheet": Label | None, "classes": tuple[Label, ...]}
    reasons = Annotated[dict[str, _Reason], AfterValidator(_reason_groups)]
    return _table(keys | labels | {"reasons": reasons, "promote": bool})


def _table(hints: dict[str, Any]) -> type[BaseModel]:
    keys: dict[str, Any] = {name: (_as_written(hint), None) for name, hint in hints.items()}
    return create_model("Table", __config__=ConfigDict(extra="forbid", allow_inf_nan=False), **keys)


def _as_written(hint: Any) -> Any:
    """A type that reads `hint` from TOML: each dataclass as a table, and with the shorthands."""
    if hint is _Labels:
        several = Annotated[_as_written(tuple[Label, ...]), BeforeValidator(_listed)]  # type: ignore[valid-type]
        return Annotated[
            several, AfterValidator(lambda labels: labels[0] if len(labels) == 1 else labels)
        ]
    written, origin = hint, get_origin(hint)
    if isinstance(hint, type) and is_dataclass(hint):
        written = Annotated[
            _table(get_type_hints(hint)), AfterValidator(lambda t: hint(**_given(t)))
        ]
    elif origin not in (None, Literal):
        written = (Union if origin is UnionType else origin)[*map(_as_written, get_args(hint))]
    return (
        Annotated[written, BeforeValidator(_SHORTHANDS[hint])] if hint in _SHORTHANDS else written
    )


def _given(table: BaseModel) -> dict[str, Any]:
    return {name: value for name, value in table if value is not None}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_read_text(path))
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{path} is not valid TOML: {error}.") from None


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > LARGEST_FILE:
        raise SettingsError(f"{path} is over 1 MiB, too large for a configuration.")
    if not (text := from_bytes(content, cp_isolation=["utf_8", "utf_16", "utf_32"]).best()):
        raise SettingsError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return StringIO(str(text), newline=None).read()  # with any line endings


def _read_template(notice: object, folder: Path) -> None:
    """Puts the file's text in place of its name, since that is what a version stores."""
    if isinstance(notice, dict) and "file" in notice:
        name = notice.pop("file")
        if "template" in notice or not (isinstance(name, str) and name.isprintable()):
            raise SettingsError("Give [notice] either the name of a file, or a template.")
        if not (text := _read_text(folder / name)):
            raise SettingsError(f"{folder / name} is empty. Write your notice in it.")
        notice["template"] = text


def _explain(problem: Mapping[str, Any], path: Path | None) -> str:
    key = ".".join(str(part) for part in problem["loc"])
    if problem["type"] != "extra_forbidden":
        return f"The setting {key} is wrong. {problem['msg'].removeprefix('Value error, ')}."
    known = dict(_known_keys())
    nearest = nearest_name(str(problem["loc"][-1]), known)
    advice = f"Did you mean {known[nearest]}?" if nearest else "Remove it, or correct its name."
    return f"{path} has the unknown key {key!r}. {advice}"


def _known_keys() -> Iterator[tuple[str, str]]:
    """Each key's name, and where to write it."""
    paths = [*_file_model().model_fields, *get_type_hints(Cost)]
    for section, hint in (get_type_hints(Settings) | {"reasons.CODE": _Reason}).items():
        for kind in filter(is_dataclass, (hint, *get_args(hint))):
            paths += [f"{section}.{key.name}" for key in fields(kind) if kind is not ReasonGroup]
    for section, _, name in (path.rpartition(".") for path in paths):
        yield name, f"{name} under [{section}]" if section else name
