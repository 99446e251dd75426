"""The directions that a lender declares for risk, which the fitted model must keep."""

from dataclasses import replace
from typing import Literal

import numpy as np

from scarf_core.arrays import Floats
from scarf_core.errors import SettingsError
from scarf_core.rules.slopes import DOWN, EITHER, UP, slopes
from scarf_core.schema import Schema
from training.data.names import NameIndex
from training.settings import Settings

_KEYS: dict[Literal[-1, 1], str] = {-1: "safer_when_higher", 1: "riskier_when_higher"}


def with_directions(schema: Schema, settings: Settings) -> Schema:
    if not (settings.safer_when_higher or settings.riskier_when_higher):
        return schema
    if not schema.is_binary:
        raise SettingsError("A direction is one of default risk, so it needs two classes.")
    features = {feature.name: feature for feature in schema.features}
    index = NameIndex(dict.fromkeys([*features, *schema.ignored, *schema.protected]))
    for direction, key in _KEYS.items():
        for name in (index.require(given, key) for given in getattr(settings, key)):
            if name not in features or features[name].kind != "number":
                found = (
                    "holds categories, which have no order" if name in features else "is set aside"
                )
                raise SettingsError(
                    f"{key} names {name!r}, which {found}. Only a feature that is a number can "
                    "have a direction. `scarf inspect` shows each column's role and kind."
                )
            if features[name].direction == -direction:
                raise SettingsError(
                    f"{name!r} is in both safer_when_higher and riskier_when_higher. Choose one."
                )
            features[name] = replace(features[name], direction=direction)
    return replace(schema, features=tuple(features.values()))


def check_derived_directions(schema: Schema, rows: Floats) -> None:
    """Refuses a direction that a derived feature could break.

    A column with no negative amount in training is taken to have none, since the gate refers one.
    """
    if not schema.derived:
        return
    never_negative = {
        feature.name
        for feature, column in zip(schema.inputs, rows.T, strict=True)
        if np.isin(column[column < 0], feature.special_codes).all()
    }.difference(schema.open_columns or ())
    for given in schema.features:
        moves = slopes(schema, given.name, never_negative) if given.direction else {}
        for derived in schema.features:
            move = moves.get(derived.name, 0)
            needed: Literal[-1, 1] = 1 if (move == UP) == (given.direction == 1) else -1
            if given.direction and move and (move == EITHER or derived.direction != needed):
                way = {UP: "rises", DOWN: "falls", EITHER: "may move either way"}[move]
                remedy = "Drop" if move == EITHER else f"Put it in {_KEYS[needed]}, or drop"
                raise SettingsError(
                    f"{_KEYS[given.direction]} names {given.name!r}, and the derived feature "
                    f"{derived.name!r} could break that, since it {way} as {given.name!r} rises. "
                    f"{remedy} it, or remove the direction of {given.name!r}."
                )
