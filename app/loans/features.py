"""A stored application's features, as any version reads them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from scarf_core.errors import FeatureError
from scarf_core.metrics.comparison import Coded
from scarf_core.schema import Feature, Schema

Features = Mapping[str, Any]


def code_features(schema: Schema, features: Features) -> list[float]:
    """Ignores the columns that this version does not read, since another may have decided.

    A value of the wrong kind raises `FeatureError`.
    """
    read = schema.positions
    return schema.code_row({name: value for name, value in features.items() if name in read})


def code_applications(schema: Schema, applications: Sequence[Features]) -> Coded:
    rows = np.full((len(applications), len(schema.inputs)), np.nan)
    readable = np.ones(len(rows), np.bool_)
    for row, features in enumerate(applications):
        try:
            rows[row] = code_features(schema, features)
        except FeatureError:
            readable[row] = False
    return Coded(rows, readable)


def amount_feature(schema: Schema | None, column: str | None = None) -> Feature | None:
    """The version's own if it reads the column, since that knows how its callers write numbers."""
    if not (column := column or (schema.amount if schema else None)):
        return None
    inputs = schema.inputs if schema else ()
    found = (feature for feature in inputs if (feature.name, feature.kind) == (column, "number"))
    return next(found, Feature(column, "number"))


def amount_of(amount: Feature | None, features: Features | None) -> float:
    """NaN if it is erased, missing or not a number."""
    try:
        return amount.code(features.get(amount.name)) if amount and features else math.nan
    except FeatureError:
        return math.nan
