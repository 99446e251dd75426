"""Writes what was found as a configuration, for a person to correct."""

import json
import textwrap
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from itertools import starmap
from typing import Any

from scarf_core.schema import BAD, GOOD
from scarf_core.spelling import find_column, printable
from training.data.rules import EVERY_COLUMN
from training.inspection.survey import ON_DIRECTIONS, Survey, SurveyedColumn


def config_text(found: Survey, given: Mapping[str, Any] = {}) -> str:
    """Unedited, it gives the same model as the `given` settings do, or the same questions."""
    opening = _comment(
        f"How {found.table.source!r} was read. Correct what is wrong, and give this file to "
        "`scarf train` with --config. Costs and limits can go here too."
    )
    top = _joined(opening, *(write(found) for write in (_labels, _reading, _directions, _roles)))
    tables = _joined(_costs(found, given), _kinds(found), _codes(found), _application(found))
    written = tomllib.loads(f"{top}\n{tables}")
    carried = (_setting(key, value) for key, value in given.items() if key not in written)
    return _joined([top], carried, [tables]) + "\n"


def _joined(*parts: Iterable[str]) -> str:
    return "\n\n".join(text for part in parts if (text := "\n".join(part)))


def _labels(found: Survey) -> Iterator[str]:
    schema = found.table.schema
    target = next(column for column in found.columns if column.role == "target")
    yield from _doubts(target)
    yield _setting("target", schema.target)
    if found.rules.classes or not schema.is_binary:
        yield _setting("classes", schema.classes)
    if not schema.is_binary:
        return
    is_guessed = bool({"bad", "good"} & found.guesses.keys())
    if is_guessed:
        yield from _comment("A guess. Correct it, and remove each #.")
    for key, side in (("bad", BAD), ("good", GOOD)):
        labels = [schema.classes[side], *(schema.synonyms[side] if schema.synonyms else ())]
        # With both, a later file's new labels would be left out without being asked about.
        if key == "bad" or found.rules.goods or len(labels) > 1:
            yield _setting(key, labels, is_guessed and not getattr(found.rules, key))


def _reading(found: Survey) -> Iterator[str]:
    rules, schema, source = found.rules, found.table.schema, found.source
    marks = {feature.decimal for feature in schema.features if feature.decimal}
    settings = {
        "encoding": rules.encoding,  # one that was detected would garble a later export in UTF-8
        "sheet": source.sheet,
        "no_header": rules.no_header or None,
        "decimal": rules.decimal or (marks.pop() if len(marks) == 1 else None),
        "day_first": schema.day_first if rules.day_first is None else rules.day_first,
    }
    for warning in found.warnings:
        yield from _comment(warning)
    for key, value in settings.items():
        if key in found.guesses:
            yield from _comment("A guess, and training stops without it. Correct it, and remove #.")
            yield _setting(key, found.guesses[key], is_guessed=True)
        elif value is not None:
            yield _setting(key, value)


def _directions(found: Survey) -> Iterator[str]:
    if found.directions:
        yield from _comment(f"Suggested directions. {ON_DIRECTIONS} Then remove each #.")
    for key, names in found.directions.items():
        yield f"# {key} = ["
        yield from (f"#     {_value(name)}," for name in names)
        yield "# ]"


def _roles(found: Survey) -> Iterator[str]:
    rules, schema = found.rules, found.table.schema
    columns = {column.name: column for column in found.columns}
    named = {"date": schema.date, "group": schema.group, "incumbent": rules.incumbent}
    for key, name in named.items():
        if name is not None:
            yield from _doubts(columns[name])
            yield _setting(key, name)
    if rules.applications is not None:
        yield _setting("applications", str(rules.applications.absolute()))
    if rules.extra_fields != "refuse":
        yield _setting("extra_fields", rules.extra_fields)
    for key in ("missing_words", "open_columns"):
        if names := getattr(rules, key):
            yield _setting(key, names)
    yield from _comment("Kept for the fairness audit, and never seen by the model.")
    yield _setting("protected", schema.protected)
    yield from _comment(
        "To make a feature of a column that looks like a protected trait, move it to this list."
    )
    yield _setting("allow_traits", schema.allowed_traits)
    yield from _comment("Set aside. To use one, take it out of this list and give it a kind.")
    yield "drop = ["
    for name in schema.ignored:
        if name not in (schema.date, schema.group, schema.loss, rules.incumbent):
            yield from (f"    {line}" for line in _doubts(columns[name]))
            yield f"    {_value(name)},  # {printable(columns[name].detail)}"
    yield "]"


def _costs(found: Survey, given: Mapping[str, Any]) -> Iterator[str]:
    schema = found.table.schema
    if schema.amount is not None:
        named = {key: name for key in ("amount", "loss") if (name := getattr(schema, key))}
        yield "[costs]"
        yield from starmap(_setting, (given.get("costs", {}) | named).items())


def _kinds(found: Survey) -> Iterator[str]:
    schema = found.table.schema
    yield "[kinds]  # number or category"
    pinned = {found.rules.incumbent} & found.rules.kinds.keys()
    used = {*schema.positions, *schema.protected, *pinned}.difference(found.rules.derived)
    for column in found.columns:
        if column.kind and column.name in used and column.role != "date":
            yield from _doubts(column)
            yield _setting(column.name, column.kind)


def _codes(found: Survey) -> Iterator[str]:
    yield "[special_codes]  # numbers that stand for a state, such as -9 for no record"
    inputs = found.table.schema.inputs
    # A code that is written here is no longer a guess, and would hide its number from the rules.
    if any(feature.doubtful_codes for feature in inputs):
        yield from _comment(
            "Columns that are not listed are guessed. Confirm a guess by removing #."
        )
    else:
        yield _setting(EVERY_COLUMN, [])
    for feature in inputs:
        is_given = found.rules.special_codes.keys() & {feature.name, EVERY_COLUMN}
        if codes := feature.special_codes:
            whole = [int(c) if c.is_integer() and abs(c) < 2**53 else c for c in codes]
            yield _setting(feature.name, whole, is_guessed=bool(feature.doubtful_codes))
        elif is_given and feature.kind == "number" and feature.name not in found.rules.derived:
            yield _setting(feature.name, [])
    for name, declared in found.rules.special_codes.items():
        if name != EVERY_COLUMN and not find_column(name, found.table.schema.positions):
            yield _setting(name, declared)


def _application(found: Survey) -> Iterator[str]:
    for key in ("derived", "sources"):
        if table := getattr(found.rules, key):
            yield f"[{key}]"
            yield from starmap(_setting, table.items())


def _doubts(column: SurveyedColumn) -> Iterator[str]:
    for doubt in column.doubts:
        yield from _comment(f"Doubt: {doubt}")


def _comment(text: str) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(printable(text), 94)]


def _setting(key: str, value: Any, is_guessed: bool = False) -> str:
    name = key if key.isascii() and key.isidentifier() else _value(key)
    return f"{'# ' * is_guessed}{name} = {_value(value)}"


def _value(value: Any) -> str:
    """JSON's text, numbers and booleans are TOML's too, but for the delete character."""
    if isinstance(value, dict):
        return f"{{{', '.join(starmap(_setting, value.items()))}}}"
    if isinstance(value, list | tuple):
        if any(isinstance(item, dict) for item in value):
            return "[\n" + "".join(f"    {_value(item)},\n" for item in value) + "]"
        return f"[{', '.join(map(_value, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", "\\u007f")
