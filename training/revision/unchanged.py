"""Refuses a setting that would need a new model, unless the parent has it already."""

import hashlib
import os
from collections.abc import Callable, Iterable
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import orjson

from model_store import Version
from scarf_core.errors import SettingsError
from scarf_core.schema import BAD, GOOD, Feature, Schema
from scarf_core.spelling import find_column, listed
from training.config import Config
from training.data import ColumnRules
from training.data.inference.gap_words import given_words
from training.data.names import NameIndex
from training.data.rules import EVERY_COLUMN
from training.revision.texts import TEXTS
from training.settings import LinearSettings, Settings

POLICY = ("rules", "required", "open_columns", "cutoffs", "costs", "limits", "brake")
# They say how to read a file, or name one whose part in training is over.
_READING = ("decimal", "day_first", "sheet", "encoding", "no_header", "applications")
_SERVICING = ("servicing", "loan_id")
_FREE = {*POLICY, *TEXTS, *_READING, *_SERVICING, "loss_given_default", "promote"}


def check_same_model(parent: Version, config: Config) -> None:
    """So the file that trained a version can revise it too."""
    asked = {key: value for key, value in config.given.items() if key not in _FREE}
    of_settings = asked.keys() & {field.name for field in fields(Settings)}
    of_columns = {key: value for key, value in asked.items() if key not in of_settings}
    holds = _column_checks(parent, ColumnRules(**{"target": "", **of_columns}))
    changed = [key for key in of_settings if not _was_trained_with(parent, config, key)]
    if changed := sorted([*changed, *(key for key in of_columns if not holds[key]())]):
        raise SettingsError(
            f"{parent.name} was trained with another {listed(changed, 20)}, and a revision keeps "
            "its model. Use `scarf train` for that change, or take it out of the file."
        )


def _was_trained_with(parent: Version, config: Config, key: str) -> bool:
    first, *_ = parent.validation.get("lineage") or [parent.summary.describe()]
    usual = asdict(Settings(linear=LinearSettings()))
    stored, given = first["provenance"]["settings"].get(key), config.given[key]
    if isinstance(usual[key], dict):
        stored = usual[key] | (stored or {})
        return all(getattr(given, name) == stored[name] for name in config.written[key])
    as_json = orjson.loads(orjson.dumps([given, usual[key] if stored is None else stored]))
    return bool(as_json[0] == as_json[1])


def _column_checks(parent: Version, rules: ColumnRules) -> dict[str, Callable[[], bool]]:
    """A version stores what its table's columns were taken for, and not what was said of them."""
    schema, index = parent.model.schema, NameIndex(parent.model.schema.columns)
    features = {feature.name: feature for feature in schema.features}
    imported = parent.validation.get("imported") or {}

    def named(patterns: Iterable[str], key: str) -> set[str]:
        return {name for pattern in patterns for name in index.matching(pattern, key)}

    def is_column(key: str) -> Callable[[], bool]:
        return lambda: index.find(getattr(rules, key)) == getattr(schema, key) is not None

    def is_unseen(key: str) -> Callable[[], bool]:
        return lambda: index.find(getattr(rules, key)) not in features

    def of_features(key: str) -> list[tuple[Feature, Any]]:
        given = {index.find(name) or name: value for name, value in getattr(rules, key).items()}
        found = ((f, given.get(name, given.get(EVERY_COLUMN))) for name, f in features.items())
        return [(feature, value) for feature, value in found if value is not None]

    def has_codes(feature: Feature, codes: Iterable[float]) -> bool:
        if feature.kind != "number" or feature.name in schema.formulas:
            return True
        stored = {*feature.special_codes}
        return {*codes} <= stored if imported else {*codes} == stored  # a model adds its own

    return {
        **{key: is_column(key) for key in ("target", "date", "amount", "group", "loss")},
        **{key: is_unseen(key) for key in ("incumbent", "model_score")},
        "bad": lambda: {*map(schema.class_index, rules.bads)} - {None} == {BAD},
        "good": lambda: {*map(schema.class_index, rules.goods)} - {None} == {GOOD},
        "classes": lambda: (
            [*map(schema.class_index, rules.classes)] == [*range(len(schema.classes))]
        ),
        "drop": lambda: (
            features.keys() & named(rules.drop, "drop") <= {*map(index.find, rules.features)}
        ),
        "features": lambda: features.keys() <= named(rules.features, "features"),
        "protected": lambda: named(rules.protected, "protected") <= {*schema.protected},
        "allow_traits": lambda: (
            named(rules.allow_traits, "allow_traits") == {*schema.allowed_traits}
        ),
        "kinds": lambda: bool(imported) or all(f.kind == kind for f, kind in of_features("kinds")),
        "special_codes": lambda: all(has_codes(*pair) for pair in of_features("special_codes")),
        "missing_words": lambda: given_words(rules) == {*schema.missing_words},
        "derived": lambda: all(_is_formula(schema, *pair) for pair in rules.derived.items()),
        "sources": lambda: (
            {index.find(name): path for name, path in rules.sources.items()} == dict(schema.sources)
        ),
        "extra_fields": lambda: rules.extra_fields == schema.extra_fields,
        "model": lambda: bool(imported) and _may_be_file(rules.model, imported["sha256"]),
        "fitted_until": lambda: str(rules.fitted_until) == imported.get("fitted_until"),
    }


def _may_be_file(path: Path | None, sha256: str) -> bool:
    """The model's file is not needed, but one that is there must not be taken for a new model."""
    if path is None or not (path.is_file() and os.access(path, os.R_OK)):
        return True
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == sha256


def _is_formula(schema: Schema, name: str, formula: str) -> bool:
    stored = schema.formulas.get(find_column(name, schema.formulas) or "", "")
    return "".join(formula.split()) == "".join(stored.split())
